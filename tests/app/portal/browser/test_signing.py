"""Nobody signs or overwrites text that they have not seen, and every button says what it did."""

import pytest

from popassess.service import approval
from tests.helpers.service import wait_until
from tests.helpers.stores import sign

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("portal")]


def colleague_writes(history, key, text):
    approval.save_notes(history, key, text, author="grace", seen=history.reviews.notes(key).revision)


def test_unseen_text_is_signed_only_after_its_changes_were_confirmed(browser, portal, record, mailbox):
    key = record()
    browser.driver.get(f"{portal.url}/assessments/{key}")
    browser.fill(recipients="typo@example")
    browser.press("Approve")
    assert "lacks the end of its domain" in browser.text("[role=alert]")

    colleague_writes(portal.history, key, "# Summary\n1. Buy more nodes.")
    browser.press("Approve")
    assert "changed by grace" in browser.text("[role=alert]")
    browser.fill(recipients="signed@example.org")
    browser.driver.execute_script("document.querySelector('[name=read]').required = false")
    browser.press("Approve")
    assert "+ 1. Buy more nodes." in browser.text("#changes")
    assert portal.history.entry(key).state == "draft"

    browser.find("[name=read]").click()
    browser.press("Approve")
    assert browser.said().startswith("The report is approved.")
    assert not browser.text("#changes")
    wait_until(lambda: portal.history.entry(key).state == "sent", "it is sent")
    mail = mailbox.messages[mailbox.recipients.index("signed@example.org")]
    assert "1. Buy more nodes." in mail.get_body().get_content().splitlines()

    browser.fill(recipients="signed@example.org")
    browser.press("Send")
    assert "they have it already" in browser.said()


def test_going_back_shows_what_changed_meanwhile(browser, portal, record):
    key = record()
    browser.driver.get(f"{portal.url}/assessments/{key}")
    browser.press("History")
    colleague_writes(portal.history, key, "# Internal\nDo not send this yet.")
    browser.back()
    browser.driver.refresh()  # as a browser does that has not kept the page
    assert "Do not send this yet." in browser.text("#changes")
    assert not browser.find("[name=read]").get_property("validity")["valid"]


def test_a_colleagues_notes_are_replaced_only_on_purpose(browser, portal, record):
    key = record()
    browser.driver.get(f"{portal.url}/assessments/{key}/notes")
    browser.fill(text="# Add Mine\nPosition: first")
    colleague_writes(portal.history, key, "# Internal\nTheirs.")
    browser.press("Save and preview")
    assert "not a place in the list" in browser.text("[role=alert]")
    assert "+ Theirs." in browser.text("#changes")
    browser.fill(text="# Internal\nMine.")
    browser.driver.execute_script("document.querySelector('[name=read]').required = false")
    browser.press("Replace their notes with mine")
    assert portal.history.reviews.notes(key).author == "grace"
    browser.find("[name=read]").click()
    browser.press("Replace their notes with mine")
    assert portal.history.reviews.notes(key).text == "# Internal\nMine."


def test_internal_remarks_keep_the_approval_and_its_waiting_mail(browser, portal, record):
    key, history = record(), portal.history
    sign(history, key, "waiting@example.org")
    browser.driver.get(f"{portal.url}/assessments/{key}/notes")
    browser.fill(text="# Internal\nRing them on Monday.")
    browser.press("Go to the approval")
    assert browser.said() == "The notes are saved. The approval stands."
    assert [each.state for each in history.deliveries.of(key)] == ["pending"]

    history.deliveries.claim(history.deliveries.of(key)[0].id)  # another sender, after the page was shown
    browser.press("Do not send")
    assert browser.said().startswith("Nothing was stopped")
