"""From a user's archive to an assessment."""

import shutil
import tarfile

import pytest
from filelock import FileLock

from tests.helpers.paths import ROOT
from tests.helpers.service import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("portal")]


def end_of_analysis(browser):
    return wait_until(lambda: browser.text("h1 .badge").removeprefix("running"), "the analysis has ended")


def test_a_zipped_recording_becomes_an_assessment(browser, portal, tmp_path):
    with tarfile.open(ROOT / "tests/data/gpu/cuda.tar.xz") as recordings:
        recordings.extractall(tmp_path, filter="data")
    archive = shutil.make_archive(tmp_path / "from the user", "zip", tmp_path, "healthy")
    browser.driver.get(f"{portal.url}/uploads")
    browser.fill(code="sent", version="7")
    browser.press("Analyse")
    assert browser.text("[role=alert]").startswith("Choose a file")
    browser.find("[name=file]").send_keys(archive)
    browser.press("Analyse")
    assert end_of_analysis(browser) == "completed", browser.text()
    upload = browser.driver.current_url
    browser.press("Read the report")
    assert browser.text("h1").split() == ["sent", "7", "draft"]
    assert "Device efficiency" in browser.report_text()

    browser.driver.get(upload)
    browser.press("Delete the files")
    assert "stays in the history" in browser.said()
    assert not (portal.home / "uploads" / upload.rpartition("/")[2]).exists()


def test_a_path_waits_its_turn_and_can_be_stopped_without_harm_to_its_files(browser, portal, tmp_path):
    (profile := tmp_path / "job.out").write_text("The user's own")
    (portal.home / "uploads").mkdir(exist_ok=True)
    with FileLock(portal.home / "uploads/queue.lock"):
        browser.driver.get(f"{portal.url}/uploads")
        browser.fill(path=f' "{profile}" ')
        browser.press("Analyse")
        assert browser.text("h1 .badge") == "running"
        upload = browser.driver.current_url
        browser.driver.get("about:blank")  # a page that reloads itself would race with a click
        assert portal.submit(f"{upload}/delete").status_code == 303
    assert not (portal.home / "uploads" / upload.rpartition("/")[2]).exists()
    assert profile.read_text() == "The user's own"
