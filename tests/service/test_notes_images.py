"""An image in the notes, from the report's folder to the signed report at another site."""

import base64
import io
import os

import pytest
from PIL import Image

from popassess.core.errors import InputError
from popassess.core.settings import Branding
from popassess.history import History
from popassess.history.exchange import export_archive, import_archive
from popassess.reports import summary_text
from popassess.reports.notes.images import MAX_IMAGES, read_images
from popassess.reports.notes.parse import parse_notes
from popassess.service import approval, signing, stored_reports
from popassess.service.publishing import publish
from tests.helpers.reports import html_for_pdf, series  # noqa: F401 (a fixture)

NOTES = "# Conclusions\n![The *mesh*](<Bilder/Größe 1.PNG>)\n# Internal\n![ours](private.png)"


def png(colour):
    Image.new("RGB", (4, 4), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def shows(document, colour):
    return base64.b64encode(png(colour)) in document


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))
    (tmp_path / "report/Bilder").mkdir(parents=True)
    (tmp_path / "report/Bilder/Größe 1.PNG").write_bytes(png("red"))
    (tmp_path / "report/private.png").write_bytes(png("black"))
    (tmp_path / "report/notes.md").write_text(NOTES)
    return tmp_path / "report"


def approve(history, name):
    report = signing.find_report(history, str(name), to_approve=True)
    return signing.approve_as_user(history, report, "Ada", acknowledge=False)


@pytest.mark.usefixtures("html_for_pdf")
def test_an_image_survives_approval_and_export_without_its_folder(folder, tmp_path):
    published = publish(series(2), folder, Branding())
    assert published.rendered.notices == ()
    assert 'alt="The mesh"' in published.rendered.html.read_text()
    folder.rename(tmp_path / "gone")
    with History.open() as history, History.open(f"sqlite:///{tmp_path}/other.sqlite") as other:
        approve(history, published.id)
        assert shows(stored_reports.report_pdf(history, published.id), "red")
        export_archive(history, [published.id], tmp_path / "out.zip")
        import_archive(other, tmp_path / "out.zip")
        assert list(other.reviews.images(published.id).values()) == [png("red")]
        approval.save_notes(other, published.id, f"# Summary\nNew.\n{NOTES}", author="grace", seen=1)
        assert shows(stored_reports.report_html(other, published.id), "red")


@pytest.mark.usefixtures("html_for_pdf")
def test_another_image_under_the_same_name_needs_a_new_approval(folder):
    key = publish(series(2), folder, Branding()).id
    with History.open() as history:
        approve(history, folder)
        publish(series(2), folder, Branding())
        assert history.entry(key).state == "approved"
        (folder / "Bilder/Größe 1.PNG").write_bytes(png("blue"))
        with pytest.raises(InputError, match="has changed since its report was rendered"):
            approve(history, folder)
        publish(series(2), folder, Branding())
        assert history.entry(key).state == "draft"
        approve(history, folder)
    assert shows((folder / "report-approved.pdf").read_bytes(), "blue")


@pytest.mark.usefixtures("html_for_pdf")
def test_the_portal_takes_an_image_from_the_folder_and_says_when_it_is_not_there(folder):
    key = publish(series(2), folder, Branding()).id
    (folder / "new.png").write_bytes(png("green"))
    with History.open() as history:
        approval.save_notes(history, key, "# Summary\n![](new.png) ![](lost.png)", author="grace", seen=1)
        assert shows(stored_reports.report_html(history, key), "green")
        (warning,) = approval.notes_warnings(history, key, history.get(key), history.reviews.notes(key))
    assert "`lost.png` is not shown" in warning.message


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("../outside.png", "outside"),
        ("%2E%2E/outside.png", "outside"),
        ("{outside}", "outside"),
        ("link.png", "outside"),
        ("https://example.org/a.png", "no such file"),
        ("pipe.png", "no such file"),
        ("a%00.png", "cannot be read"),
        ("notes.md", "not a whole PNG"),
        ("cut.png", "not a whole PNG"),
        ("large.png", "larger than 10 MB"),
    ],
)
def test_only_whole_images_inside_the_folder_are_read(folder, address, reason):
    outside = folder.parent / "outside.png"
    outside.write_bytes(png("red"))
    (folder / "link.png").symlink_to(outside)
    os.mkfifo(folder / "pipe.png")
    (folder / "cut.png").write_bytes(png("red")[:45])
    with (folder / "large.png").open("wb") as file:
        file.truncate(10**7 + 1)
    images, (notice,) = read_images(parse_notes(f"# Summary\n![]({address.format(outside=outside)})"), folder)
    assert images == {}
    assert reason in notice.message


def test_a_jpeg_is_shown_unless_it_is_cut_short(folder):
    Image.new("RGB", (64, 64), "red").save(folder / "whole.jpg")
    whole = (folder / "whole.jpg").read_bytes()
    (folder / "cut.jpg").write_bytes(whole[:-10])
    images, (notice,) = read_images(parse_notes("# Summary\n![](whole.jpg) ![](cut.jpg)"), folder)
    assert list(images.values()) == [whole]
    assert "`cut.jpg` is not shown" in notice.message


def test_the_number_of_images_is_limited(folder):
    for number in range(MAX_IMAGES + 1):
        (folder / f"{number}.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    text = "# Summary\n" + " ".join(f"![]({number}.svg)" for number in range(MAX_IMAGES + 1))
    images, (notice,) = read_images(parse_notes(text), folder)
    assert len(images) == MAX_IMAGES
    assert "at most 20" in notice.message


def test_the_mail_has_the_summary_without_its_image():
    assert summary_text(series(2), "# Summary\nGood. ![Mesh](mesh.png)").startswith("Good.\n")
