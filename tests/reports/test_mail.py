import re
from datetime import UTC, datetime

import pytest

from popassess.core.approval import Approval
from popassess.core.errors import InputError
from popassess.core.settings import Branding
from popassess.reports import mail
from tests.helpers.mail_server import PASSWORD, mail_server
from tests.helpers.stores import recorded

__all__ = ["mail_server"]


@pytest.mark.parametrize(
    "typed",
    [
        "a@x.org, b@y.org",
        " a@x.org;b@y.org; A@X.org\r\n",
        "a@x.org b@y.org,",
        "Äiti, A <a@x.org>; B <b@y.org>",
        'a@x.org, "b@y.org" <b@y.org>',
    ],
)
def test_recipients_are_read_as_people_paste_them(typed):
    assert mail.parse_recipients([typed]) == ["a@x.org", "b@y.org"]


@pytest.mark.parametrize(
    "typed", ["nobody", "a@x.org\nBcc: b@y.org", "a@@x.org", "ä@x.org", "<a@x.org", "a@x..org"]
)
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(InputError, match="not an e-mail address"):
        mail.parse_recipients([typed])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SECURITY", "none"),
        ("SECURITY", "ssl"),
        ("PORT", "smtp"),
        ("FROM", ""),
        ("USER", ""),
        ("CA_FILE", "no.pem"),
    ],
)
def test_unusable_settings_are_named(mail_server, monkeypatch, name, value):
    assert PASSWORD not in repr(mail.configured_server())
    monkeypatch.setenv(mail.PREFIX + name, value)
    with pytest.raises(InputError, match=mail.PREFIX + name):
        mail.configured_server()


@pytest.mark.parametrize(
    "subject", ["유체\r\nBcc: spy@example.org", "=?utf-8?q?x=0D=0ABcc:_spy@example.org?="]
)
def test_names_stay_text_in_headers(mail_server, subject):
    mail.send(mail.configured_server(), "a@example.org", subject, "Grüße\n.\nmore", b"%PDF\r\n.\n\xff")
    (message,) = mail_server.messages
    assert (message["Bcc"], mail_server.recipients) == (None, ["a@example.org"])
    assert re.sub(r"\s", "", message["Subject"]) == re.sub(r"\s", "", subject)
    assert message.get_body().get_content().splitlines() == ["Grüße", ".", "more"]
    assert mail_server.attachments() == [b"%PDF\r\n.\n\xff"]


def test_tls_from_the_start(mail_server, monkeypatch):
    mail_server.stop()
    mail_server.start("tls")
    monkeypatch.setenv("POPASSESS_SMTP_SECURITY", "TLS")
    mail.send(mail.configured_server(), "a@example.org", "Hello", "Text")
    assert mail_server.recipients == ["a@example.org"]


def test_nothing_goes_to_a_server_that_is_unknown_or_unencrypted(mail_server, monkeypatch):
    monkeypatch.delenv("POPASSESS_SMTP_CA_FILE")
    with pytest.raises(mail.MailError, match="certificate verify failed"):
        mail.send(mail.configured_server(), "a@example.org", "Hello", "Text")
    mail_server.stop()
    mail_server.start("none")
    with pytest.raises(mail.MailError, match="STARTTLS"):
        mail.send(mail.configured_server(), "a@example.org", "Hello", "Text")
    assert mail_server.messages == []


def test_the_letter_holds_the_summary_and_no_internal_remark():
    notes = "# Summary\nUse 4 ranks & no more.\n# Internal\nThe owner is hard to please."
    approval = Approval(who="Ada O'Neill", when=datetime.now(UTC))
    subject, text = mail.cover_letter(recorded(code="R&D"), notes, Branding(organisation="HPC"), approval)
    assert subject == "Performance assessment of R&D 1.0 on alpha"
    assert "Use 4 ranks & no more." in text
    assert text.endswith("Ada O'Neill\nHPC\n")
    assert "please" not in text


def test_a_domain_without_its_end_is_refused_unless_it_is_the_senders_own(monkeypatch):
    monkeypatch.setenv("POPASSESS_SMTP_FROM", "HPC <hpc@login1>")
    assert len(mail.parse_recipients(["a@login1, b@localhost, c@cluster.local, d@x.xn--p1ai"])) == 4
    for typo in ("typo@example", "typo@example,org", "typo@example.o"):
        with pytest.raises(InputError, match="lacks the end of its domain"):
            mail.parse_recipients([typo])
