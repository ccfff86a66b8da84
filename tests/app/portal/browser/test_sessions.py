"""What a session's end hides, and what it must not lose."""

import pytest

from tests.helpers.portal import PASSWORD

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("portal")]
TYPED = '# Internal\n\nAn hour’s "work" </textarea>\n'


def log_in(browser, password=PASSWORD):
    browser.fill(name="ada", password=password)
    browser.press("Log in")


def test_going_back_after_logging_out_asks_for_the_login(browser, portal, record):
    browser.driver.get(f"{portal.url}/assessments/{record()}")
    browser.press("Log out")
    browser.back()
    assert browser.text("h1") == "Log in"


@pytest.mark.parametrize("has_logged_in_elsewhere", [False, True])
def test_typed_notes_outlast_the_session(browser, portal, record, has_logged_in_elsewhere):
    key = record()
    browser.driver.get(f"{portal.url}/assessments/{key}/notes")
    browser.fill(text=TYPED)
    portal.end_session(browser)
    if has_logged_in_elsewhere:
        portal.admit(browser)
    browser.press("Save and preview")
    if not has_logged_in_elsewhere:
        log_in(browser, "a wrong password")
        log_in(browser)
    assert portal.history.reviews.notes(key).text == ""
    browser.press("Continue with this text")
    assert browser.said() == "The notes are saved."
    assert portal.history.reviews.notes(key).text == TYPED


def test_an_approval_after_the_sessions_end_says_that_nothing_was_done(browser, portal, record):
    browser.driver.get(here := f"{portal.url}/assessments/{record()}")
    portal.end_session(browser)
    browser.press("Approve")
    assert "nothing was done" in browser.said()
    log_in(browser)
    assert (browser.driver.current_url, browser.text("h1 .badge")) == (here, "draft")


def test_links_in_the_preview_and_the_header_leave_the_editor_open(browser, portal, record):
    driver, login = browser.driver, f"{portal.url}/login"
    driver.get(here := f"{portal.url}/assessments/{record()}/notes")
    browser.fill(text=f"# Summary\nSee [the guide]({login}).")
    browser.press("Save and preview")
    browser.fill(text="Not saved yet")
    editor = driver.current_window_handle

    driver.find_element("link text", "History").click()
    assert browser.close_new_tab(editor) == f"{portal.url}/"
    driver.switch_to.frame(browser.find("iframe"))
    # The mouse can miss a frame that its own process has not painted yet.
    driver.execute_script("arguments[0].click()", driver.find_element("link text", "the guide"))
    assert browser.close_new_tab(editor) == login
    assert (driver.current_url, browser.find("textarea").get_property("value")) == (here, "Not saved yet")
    assert "the guide" in browser.report_text()
