"""A file that popassess did not write, or that was changed since, is never overwritten or removed."""

import os
import shutil
import tarfile
import time
from pathlib import Path

import pytest

from popassess.core.assessment import Assessment
from popassess.core.errors import InputError
from popassess.reports import check_folder, output, write_assessment
from tests.helpers.paths import ROOT
from tests.helpers.reports import series

DOCUMENTS = ("report.pdf", "report.html", "assessment.json")
EXHIBITS = ("figures/scaling.svg", "tables/scaling.csv")
MINE = b"my own work\n"


@pytest.fixture(autouse=True)
def quick_pdf(monkeypatch):
    monkeypatch.setattr(output, "_to_pdf", str.encode)


def write(folder, text, exhibits=("scaling",), stem="report"):
    contents = dict.fromkeys(exhibits, text)
    return output.publish(output.Document(text, contents, contents), folder, stem)


def write_all(folder, ranks):
    folder.mkdir(exist_ok=True)
    write_assessment(series(ranks), folder)
    return write(folder, f"on {ranks} ranks")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(params=["empty", "current", "first release"])
def folder(request, tmp_path):
    folder = tmp_path / "results"
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True)
    if request.param == "current":
        write_all(folder, 2)
    elif request.param == "first release":
        unpack_first_release(folder)
    return folder


def unpack_first_release(folder):
    with tarfile.open(ROOT / "tests/data/first-release-report.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_our_own_files_are_replaced_wherever_the_folder_was_copied(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)
    for place in (folder, copy):
        for ranks in (3, 4):
            check_folder(place)
            assert write_all(place, ranks).notices == ()
        assert Assessment.load(place) == series(4)
        assert {(place / name).read_text() for name in (*DOCUMENTS[:2], *EXHIBITS)} == {"on 4 ranks"}
        check_folder(place, "comparison")
        assert write(place, "compared", ["trend"], "comparison").notices == ()
        assert {file.name for file in place.glob("figures/*.svg")} == {"scaling.svg", "trend.svg"}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_users_document_is_refused_in_advance_and_when_writing(folder, name):
    (folder / name).write_bytes(MINE)
    before = contents(folder)
    with pytest.raises(InputError, match=f"{name} would be overwritten"):
        check_folder(folder)
    with pytest.raises(InputError, match=f"{name} would be overwritten"):
        write_assessment(series(4), folder) if name == "assessment.json" else write(folder, "new")
    assert contents(folder) == before


@pytest.mark.parametrize("name", EXHIBITS)
def test_a_users_figure_or_table_is_neither_replaced_nor_removed(folder, name):
    (folder / name).write_bytes(MINE)
    (notice,) = write(folder, "new").notices
    assert (notice.code, name in notice.message) == ("file_kept", True)
    assert write(folder, "newer", exhibits=()).notices == ()
    assert (folder / name).read_bytes() == MINE


@pytest.mark.parametrize("dangling", [False, True])
def test_a_link_stays_a_link_even_to_a_file_of_ours(tmp_path, dangling):
    folder = tmp_path / "results"
    write_all(folder, 2)
    for name in ("report.pdf", "tables/scaling.csv"):
        target = (folder / name).rename(tmp_path / Path(name).name)
        (folder / name).symlink_to(target.with_name("absent") if dangling else target)
    with pytest.raises(InputError, match=r"report\.pdf"):
        write(folder, "new")
    (folder / "report.pdf").unlink()
    write(folder, "new")
    assert (folder / "tables/scaling.csv").is_symlink()
    assert (tmp_path / "scaling.csv").read_text() == "on 2 ranks"


def test_a_linked_folder_of_figures_keeps_its_files(tmp_path):
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper/scaling.svg").write_bytes(MINE)
    (tmp_path / "figures").symlink_to("paper")
    write(tmp_path, "new")
    assert (tmp_path / "paper/scaling.svg").read_bytes() == MINE


def test_a_file_in_place_of_a_folder_is_refused(tmp_path):
    (tmp_path / "tables").write_bytes(MINE)
    for folder in (tmp_path, tmp_path / "tables/below"):
        with pytest.raises(InputError, match="tables is a file"):
            check_folder(folder)


def test_a_comparison_minds_only_its_own_names(tmp_path):
    (tmp_path / "report.pdf").write_bytes(MINE)
    write(tmp_path, "compared", stem="comparison")
    (tmp_path / "comparison.html").write_bytes(MINE)
    with pytest.raises(InputError, match=r"comparison\.html"):
        check_folder(tmp_path, "comparison")


def test_an_edited_assessment_is_rendered_but_never_replaced(tmp_path):
    write_all(tmp_path, 2)
    file = tmp_path / "assessment.json"
    edited = file.read_text().replace('"case": "channel"', '"case": "cavity", "remark": "mine"')
    file.write_text(edited)
    write_assessment(Assessment.load(file), tmp_path)
    assert file.read_text() == edited
    with pytest.raises(InputError, match=r"assessment\.json"):
        check_folder(tmp_path)


def test_a_file_of_the_first_release_that_was_edited_later_is_the_users(tmp_path):
    html = unpack_first_release(tmp_path) / "report.html"
    html.write_text(html.read_text().replace("Glossary", "Terms"))
    os.utime(html, (time.time() + 3600,) * 2)
    with pytest.raises(InputError, match=r"report\.html"):
        check_folder(tmp_path)


def test_a_report_that_was_copied_into_another_folder_is_the_users(tmp_path):
    shutil.copy(unpack_first_release(tmp_path / "old") / "report.pdf", tmp_path)
    with pytest.raises(InputError, match=r"report\.pdf"):
        check_folder(tmp_path)


def test_a_write_that_was_cut_short_can_be_repeated(tmp_path, monkeypatch):
    write(tmp_path, "old")
    replace = Path.replace

    def killed_at_the_pdf(partial, target):
        if target.name == "report.pdf":
            raise KeyboardInterrupt
        return replace(partial, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Path, "replace", killed_at_the_pdf)
        write(tmp_path, "new")
    assert [(tmp_path / name).read_text() for name in DOCUMENTS[:2]] == ["old", "new"]
    assert write(tmp_path, "newer").notices == ()
