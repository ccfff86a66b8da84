"""A consultant's day, with only real parts: Prefect, Slurm, PostgreSQL, an SMTP server and Chromium."""

import io
import json

import httpx
import pytest
from pypdf import PdfReader

from popassess.history import History
from tests.helpers.browser import running_browser
from tests.helpers.cli import popassess
from tests.helpers.gated import GatedStudy
from tests.helpers.mail_server import PASSWORD, mail_server
from tests.helpers.service import running_service, wait_until
from tests.helpers.stores import postgresql, url

__all__ = ["mail_server", "postgresql", "url"]
pytestmark = [pytest.mark.slow, pytest.mark.slurm]
LOGIN = "correct horse battery"


def text_of(pdf):
    return " ".join(word for page in PdfReader(io.BytesIO(pdf)).pages for word in page.extract_text().split())


def start(browser, study):
    browser.press("Studies")
    browser.fill(study=study.file)
    browser.press("Start")


def finish(browser):
    ended = ("completed", "incomplete", "failed", "crashed")
    wait_until(lambda: browser.text("h1 .badge") in ended, "the study has ended", 600)
    assert browser.text("h1 .badge") == "completed", browser.text()
    browser.press("Read the report")
    return browser.driver.current_url.rpartition("/")[2]


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_from_starting_a_study_to_the_mail_and_a_comparison(tmp_path, shared_sandbox, mail_server, url):
    variables = {**shared_sandbox, **mail_server.variables, "POPASSESS_DATABASE_URL": url}
    study = GatedStudy.create(tmp_path / "heat", more="version: '1.9'\nrecipients: [owner@example.org]\n")
    with History.open(url) as history:
        history.staff.save("ada", full_name="Ada Example", password=LOGIN)
    with running_service(tmp_path, variables) as service, running_browser() as browser:
        browser.driver.get(service.url)
        browser.fill(name="ada", password=LOGIN)
        browser.press("Log in")

        study.file.rename(study.folder / "misplaced")
        start(browser, study)
        wait_until(lambda: browser.text("h1 .badge") == "failed", "the missing file is noticed")
        assert browser.text("pre.notice").startswith(f"{study.file}: No such file")
        (study.folder / "misplaced").rename(study.file)
        browser.press("Try again")
        browser.press("Start")
        wait_until(
            lambda: study.starts() and study.starts()[0] in browser.text("table").split(), "a job is shown"
        )
        study.open_gate()
        old = finish(browser)
        assert "Load balance" in browser.report_text()

        browser.press("Edit the notes")
        browser.fill(
            text="# Summary\nStay on two ranks.\n# Add Link a faster FFT\n# Internal\nHard to please."
        )
        browser.press("Save and preview")
        assert "Stay on two ranks." in browser.report_text()
        browser.press("Go to the approval")
        assert not mail_server.messages
        browser.press("Approve")
        assert "Approved by Ada Example" in browser.text()
        wait_until(lambda: browser.driver.refresh() or browser.text("h1 .badge") == "sent", "it is sent")
        assert popassess("send", old, env=service.env).returncode == 0

        def download(label):
            target = browser.driver.find_element("link text", label).get_attribute("href")
            return httpx.get(target, cookies=browser.cookies(), timeout=300).content

        signed = download("Signed PDF")
        assert "Stay on two ranks." in text_of(signed)
        assert "Ada Example" in text_of(signed)
        assert "Hard to please" not in text_of(signed) + mail_server.messages[0].get_body().get_content()

        study.file.write_text(study.file.read_text().replace("'1.9'", "'1.10'"))
        (study.folder / "steps").write_text("200")
        start(browser, study)
        new = finish(browser)
        browser.press("Compare with other versions or machines")
        browser.press("Compare the versions")
        verdict = json.loads(popassess("compare", old, new, "--format=json", env=service.env).stdout)[
            "verdict"
        ]
        assert browser.text("h1").split() == ["heat:", "1.10", "against", "1.9", verdict]
        assert browser.find("img.chart").get_property("naturalWidth") > 0
        comparison = text_of(download("PDF"))
        assert all(text in comparison for text in ("1.10", "Link a faster FFT"))
        assert browser.complaints() == []

    assert (mail_server.recipients, mail_server.attachments()) == (["owner@example.org"], [signed])
    written = (file for file in tmp_path.rglob("*") if file.is_file())
    assert not [file for file in written if PASSWORD.encode() in file.read_bytes()]
