"""The queue on both databases, with a real mail server."""

import smtplib
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from popassess.history import History, deliveries, tables
from popassess.history.reviews import ConflictError
from popassess.reports import mail
from popassess.service import delivery
from popassess.service.delivery import deliver_now, deliver_pending
from tests.helpers.mail_server import PASSWORD
from tests.helpers.stores import recorded, sign

pytestmark = pytest.mark.slow
OWNER, OTHER = "owner@example.org", "other@example.org"


@pytest.fixture
def key(history):
    return history.record(recorded())


def later(monkeypatch, **wait):
    monkeypatch.setattr(deliveries, "now", lambda: tables.now() + timedelta(**wait))


def states(history, key):
    return [each.state for each in history.deliveries.of(key)]


def test_eight_senders_send_each_report_once(history, url, key, mail_server):
    owners = [f"owner{number}@example.org" for number in range(6)]
    sign(history, key, *owners)

    def sender(_):
        with History.open(url) as own:
            return len(deliver_pending(own))

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(sender, range(8))) == 6
    sign(history, key, owners[0].upper(), pdf=b"%PDF of a second click")
    assert deliver_pending(history) == []
    assert sorted(mail_server.recipients) == owners
    assert mail_server.attachments() == [b"%PDF signed"] * 6
    assert history.entry(key).state == "sent"


def test_mail_waits_while_the_server_is_away(history, key, mail_server, monkeypatch):
    mail_server.stop()
    sign(history, key, OWNER)
    (failed,) = deliver_pending(history)
    assert (failed.state, history.entry(key).state) == ("pending", "approved")
    assert "refused" in failed.error
    mail_server.start()
    assert deliver_pending(history) == []
    later(monkeypatch, minutes=2)
    assert [(each.state, each.attempts, each.error) for each in deliver_pending(history)] == [("sent", 2, "")]
    assert mail_server.recipients == [OWNER]


def test_a_wrong_password_is_retried_for_a_while_and_never_recorded(history, key, mail_server, monkeypatch):
    monkeypatch.setenv("POPASSESS_SMTP_PASSWORD", f"not {PASSWORD}")
    monkeypatch.setattr(delivery, "MAX_ATTEMPTS", 2)
    sign(history, key, OWNER)
    outcomes = [deliver_now(history, key, [OWNER], seen=0)[0] for _ in range(2)]
    assert [each.state for each in outcomes] == ["pending", "failed"]
    assert "535" in outcomes[0].error
    assert PASSWORD not in outcomes[0].error


def test_one_refused_recipient_does_not_repeat_the_others(history, key, mail_server):
    mail_server.refusals = {OTHER: "550 No such user", "full@example.org": "452 Mailbox full"}
    sign(history, key, OWNER, OTHER, "full@example.org")
    assert [each.state for each in deliver_pending(history)] == ["sent", "failed", "pending"]
    mail_server.refusals = {}
    history.deliveries.drop(key, history.deliveries.of(key)[2].id)
    deliver_now(history, key, [OWNER, OTHER], seen=0)
    assert (mail_server.recipients, history.entry(key).state) == ([OWNER, OTHER], "sent")


def test_mail_that_may_have_arrived_is_sent_again_only_on_request(history, key, mail_server, monkeypatch):
    sign(history, key, OTHER, OWNER)
    history.deliveries.claim(history.deliveries.due()[0])  # by a sender that then dies
    mail_server.hang_up = True
    deliver_pending(history)
    mail_server.hang_up = False
    later(monkeypatch, days=1)
    deliver_now(history, key, [OWNER, OTHER], seen=0)
    assert (states(history, key), mail_server.recipients) == (["uncertain"] * 2, [OWNER])
    deliver_now(history, key, [OTHER], seen=0, uncertain_too=True)
    assert (mail_server.recipients, history.entry(key).state) == ([OWNER, OTHER], "approved")
    history.deliveries.confirm(key, history.deliveries.of(key)[1].id)
    assert (mail_server.recipients, history.entry(key).state) == ([OWNER, OTHER], "sent")


def test_an_edit_withdraws_the_approval(history, key, mail_server):
    sign(history, key, OWNER, OTHER)
    on_its_way = history.deliveries.claim(history.deliveries.due()[0])
    history.reviews.save_notes(key, "# Summary\nSecond thoughts.", author="ada", seen=0)
    history.deliveries.settle(on_its_way, "pending", "The server was away.")
    assert (states(history, key), history.entry(key).state) == (["withdrawn"] * 2, "draft")
    for seen in (0, 1):
        with pytest.raises(ConflictError):
            deliver_now(history, key, [OWNER], seen=seen)
    sign(history, key, OWNER, pdf=b"%PDF revised")
    deliver_pending(history)
    assert mail_server.attachments() == [b"%PDF revised"]


def test_a_pdf_that_changed_in_the_store_is_not_sent(history, key, mail_server):
    sign(history, key, OWNER)
    with history.database.writing() as connection:
        connection.execute(tables.approvals.update().values(pdf=b"%PDF other"))
    assert ([each.state for each in deliver_pending(history)], mail_server.messages) == (["failed"], [])


def test_without_a_mail_server_deliveries_keep_waiting(history, key, monkeypatch):
    monkeypatch.delenv("POPASSESS_SMTP_HOST", raising=False)
    sign(history, key, OWNER)
    assert (deliver_pending(history), states(history, key)) == ([], ["pending"])


def test_the_waits_are_those_of_rfc_5321_and_the_claim_outlasts_them(history, key, mail_server, monkeypatch):
    waits, getreply = [], smtplib.SMTP.getreply
    monkeypatch.setattr(
        smtplib.SMTP, "getreply", lambda smtp: waits.append(smtp.sock.gettimeout()) or getreply(smtp)
    )
    sign(history, key, OWNER)
    deliver_pending(history)
    *commands, to_start, to_accept, _quit = waits
    assert (min(commands), to_accept) == (300, 600)
    assert max(sum(commands), to_start + 2 * to_accept) < deliveries.CLAIM_TIMEOUT.total_seconds()


def test_a_slow_server_does_not_cost_the_sender_its_claim(history, key, mail_server, monkeypatch):
    seen = []

    def another_sender_looks():
        later(monkeypatch, minutes=80)
        history.deliveries.due()
        seen.extend(states(history, key))

    mail_server.meanwhile = {"RCPT": lambda: later(monkeypatch, minutes=50), "DATA": another_sender_looks}
    sign(history, key, OWNER)
    deliver_pending(history)
    assert (seen, states(history, key)) == (["sending"], ["sent"])


def test_a_sender_whose_claim_has_passed_to_another_sends_nothing(history, key, mail_server, monkeypatch):
    def another_sender_takes_over():
        later(monkeypatch, days=1)
        history.deliveries.due()
        history.deliveries.retry(key, [OWNER], uncertain_too=True)
        history.deliveries.settle(history.deliveries.claim(history.deliveries.due()[0]), "sent")

    mail_server.meanwhile = {"RCPT": another_sender_takes_over}
    sign(history, key, OWNER)
    deliver_pending(history)
    assert (mail_server.messages, states(history, key)) == ([], ["sent"])


def test_an_edit_stops_mail_that_the_server_keeps_waiting(history, key, mail_server):
    mail_server.meanwhile = {"RCPT": lambda: history.reviews.save_notes(key, "No.", author="ada", seen=0)}
    sign(history, key, OWNER)
    deliver_pending(history)
    assert (mail_server.messages, states(history, key)) == ([], ["withdrawn"])


def test_a_server_that_hangs_is_waited_for_once_and_a_repeat_keeps_its_id(
    history, key, mail_server, monkeypatch
):
    gave_up = threading.Event()
    mail_server.meanwhile = {"DATA": gave_up.wait}
    sign(history, key, OWNER, OTHER)
    with monkeypatch.context() as patch:
        patch.setattr(mail, "DATA_TIMEOUT_S", 1)
        patch.setattr(delivery, "monotonic", iter([0, 600]).__next__)
        try:
            deliver_pending(history)
        finally:
            gave_up.set()
    assert states(history, key) == ["uncertain", "pending"]
    deliver_now(history, key, [OWNER], seen=0, uncertain_too=True)
    first, again, other = (message["Message-ID"] for message in mail_server.messages)
    assert first == again != other


@pytest.mark.parametrize(("command", "state"), [("rcpt", "pending"), ("data", "uncertain")])
def test_an_interrupted_sender_gives_its_claim_back(history, key, mail_server, monkeypatch, command, state):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(smtplib.SMTP, command, interrupt)
    sign(history, key, OWNER)
    with pytest.raises(KeyboardInterrupt):
        deliver_pending(history)
    assert states(history, key) == [state]
