"""E-mail over SMTP. The settings come from the environment, and the password is never shown."""

import hashlib
import os
import re
import smtplib
import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import formataddr, formatdate, make_msgid, parseaddr
from pathlib import Path
from typing import Literal

from popassess.core.approval import Approval
from popassess.core.assessment import Assessment
from popassess.core.errors import InputError, PopassessError
from popassess.core.settings import Branding
from popassess.reports.assessment import summary_text
from popassess.reports.formats import printable
from popassess.reports.templating import templates
from popassess.support.email_address import has_whole_domain, is_email_address
from popassess.support.masking import mask_assessment

PREFIX = "POPASSESS_SMTP_"
MAX_RECIPIENTS = 50
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
# RFC 5321, 4.5.3.2. A client that gives up sooner after the message's end causes duplicates.
COMMAND_TIMEOUT_S = 5 * 60
DATA_TIMEOUT_S = 10 * 60
_QUIT_TIMEOUT_S = 10
_NAMED_ADDRESS = re.compile(r"""(?:"[^"]*"|[^"<>@;\n])*<([^<>]*)>""")

Outlook = Literal["temporary", "permanent", "uncertain"]


class MailError(PopassessError):
    """`uncertain`: the connection broke while the server had the message, so it may have been delivered."""

    def __init__(self, cause: str, fix: str = "", outlook: Outlook = "temporary") -> None:
        super().__init__(cause, fix)
        self.outlook = outlook


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    security: str
    sender: str
    sender_name: str = ""
    user: str = ""
    password: str = field(default="", repr=False)
    ca_file: str = ""

    @property
    def domain(self) -> str:
        return self.sender.partition("@")[2]


def is_configured() -> bool:
    return bool(_setting("HOST"))


def configured_server() -> MailServer:
    if not is_configured():
        raise InputError("No mail server is set.", f"Set {PREFIX}HOST and {PREFIX}FROM.")
    security = _setting("SECURITY").lower() or "starttls"
    if security not in _PORTS:
        raise InputError(f"{PREFIX}SECURITY must be one of {', '.join(_PORTS)}.")
    port = _setting("PORT") or str(_PORTS[security])
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"{PREFIX}PORT is not a port number.")
    name, sender = parseaddr(_setting("FROM"))
    if not is_email_address(sender):
        raise InputError(f"{PREFIX}FROM is not an e-mail address.", "Write `HPC support <hpc@example.org>`.")
    user, password = _setting("USER"), os.environ.get(f"{PREFIX}PASSWORD", "")
    if bool(user) != bool(password) or not (user + password).isascii():
        raise InputError(f"Set both {PREFIX}USER and {PREFIX}PASSWORD, in ASCII, or neither.")
    if user and security == "none":
        raise InputError(
            "The mail password is not sent unencrypted.", f"Set {PREFIX}SECURITY to starttls or tls."
        )
    if (authority := _setting("CA_FILE")) and not Path(authority).is_file():
        raise InputError(f"{PREFIX}CA_FILE names {authority}, which is not a file.")
    return MailServer(_setting("HOST"), int(port), security, sender, name, user, password, authority)


def parse_recipients(entries: Iterable[str]) -> list[str]:
    """Distinct bare addresses, from lists as people type or paste them: `A <a@x.org>; b@y.org, c@z.org`."""
    text = "\n".join(entries)
    if len(text) > 200 * MAX_RECIPIENTS:
        raise InputError("The list of recipients is too long.")
    found: dict[str, str] = {}
    for word in re.findall(r"[^\s,;]+", _without_names(text)):
        if not is_email_address(word):
            raise InputError(f"{word[:80]!r} is not an e-mail address.", "Write name@example.org, in ASCII.")
        if not has_whole_domain(word):
            raise InputError(
                f"{word[:80]!r} lacks the end of its domain.", "Write it whole: name@example.org."
            )
        found.setdefault(word.lower(), word)
    if len(found) > MAX_RECIPIENTS:
        raise InputError(f"A report goes to at most {MAX_RECIPIENTS} recipients.")
    return list(found.values())


def cover_letter(
    assessment: Assessment, notes: str, branding: Branding, approval: Approval
) -> tuple[str, str]:
    """The subject and the text that go with a report."""
    summary = summary_text(assessment, notes, branding=branding)
    with templates(branding) as environment:
        plain = environment.overlay(autoescape=False)
        subject, text = (
            plain.get_template(f"mail/{part}.txt").render(
                assessment=mask_assessment(assessment), summary=summary, approval=approval
            )
            for part in ("subject", "body")
        )
    return _header_text(subject), printable(text)


def send(
    server: MailServer,
    recipient: str,
    subject: str,
    text: str,
    pdf: bytes | None = None,
    before_data: Callable[[], None] = lambda: None,
) -> None:
    """`before_data` is called at the last moment at which nothing has been sent. It may raise to stop."""
    message = EmailMessage()
    message["From"] = formataddr((_header_text(server.sender_name), server.sender))
    if not is_email_address(recipient):
        raise InputError(f"{recipient[:80]!r} is not an e-mail address.")
    message["To"] = recipient
    message["Subject"] = _header_text(subject)
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = _message_id(server, recipient, pdf)
    message.set_content(text, cte="quoted-printable")
    if pdf is not None:
        message.add_attachment(pdf, maintype="application", subtype="pdf", filename="report.pdf")
    with _failures(server, broken="temporary", refused="temporary"):
        smtp = _connect(server)
    with closing(smtp):
        with _failures(server, broken="temporary", refused="temporary"):
            _introduce(smtp, server)
        with _failures(server, broken="temporary", refused="permanent"):
            _accepted(*smtp.rcpt(message["To"]))
        before_data()
        with _failures(server, broken="uncertain", refused="permanent"):
            _set_timeout(smtp, DATA_TIMEOUT_S)
            _accepted(*smtp.data(message.as_bytes(policy=message.policy.clone(linesep="\r\n"))))
        with suppress(OSError):  # the message is delivered, whatever happens now
            _set_timeout(smtp, _QUIT_TIMEOUT_S)
            smtp.quit()


def _message_id(server: MailServer, recipient: str, pdf: bytes | None) -> str:
    """A report that is sent again keeps its id, by which many mailboxes drop the second copy."""
    if pdf is None:
        return make_msgid(domain=server.domain)
    return f"<{hashlib.sha256(recipient.lower().encode() + pdf).hexdigest()[:32]}@{server.domain}>"


def _set_timeout(smtp: smtplib.SMTP, seconds: float) -> None:
    if smtp.sock:
        smtp.sock.settimeout(seconds)


def _setting(name: str) -> str:
    return os.environ.get(PREFIX + name, "").strip()


def _without_names(text: str) -> str:
    """Only text without an @ is taken for a name, so that no address is dropped unnoticed."""
    *named, rest = re.split(r"(?<=>)", text)
    for index, part in enumerate(named):
        earlier = re.match(r"(?:[\s,;]*[^\s,;<>\"]*@[^\s,;<>]*(?=[\s,;]))*[\s,;]*", part)
        assert earlier
        if found := _NAMED_ADDRESS.fullmatch(part, earlier.end()):
            named[index] = f"{earlier[0]} {found[1]} "
    return "".join([*named, rest])


def _header_text(text: str) -> str:
    """One line. `=?` would start an encoded word, which could hold a line break."""
    return " ".join(printable(text).split()).replace("=?", "= ?")[:250]


def _tls(server: MailServer) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=server.ca_file or None)


def _connect(server: MailServer) -> smtplib.SMTP:
    # Without a name of our own, smtplib asks DNS for one, which can take long on a login node.
    address = server.host, server.port, server.domain
    if server.security == "tls":
        return smtplib.SMTP_SSL(*address, timeout=COMMAND_TIMEOUT_S, context=_tls(server))
    return smtplib.SMTP(*address, timeout=COMMAND_TIMEOUT_S)


def _introduce(smtp: smtplib.SMTP, server: MailServer) -> None:
    if server.security == "starttls":
        smtp.starttls(context=_tls(server))
    smtp.ehlo_or_helo_if_needed()
    if server.user:
        smtp.login(server.user, server.password)
    _accepted(*smtp.mail(server.sender))


def _accepted(code: int, reply: bytes) -> None:
    if not 200 <= code < 300:
        raise smtplib.SMTPResponseException(code, reply)


@contextmanager
def _failures(server: MailServer, *, broken: Outlook, refused: Outlook) -> Iterator[None]:
    """`broken` is the outlook when the connection fails, and `refused` when the server says no for good."""
    try:
        yield
    except (OSError, UnicodeError) as error:  # smtplib's errors are OSErrors
        reason, outlook = str(error), broken
        if isinstance(error, smtplib.SMTPResponseException) and error.smtp_code >= 400:
            reply = error.smtp_error
            reason = (
                f"{error.smtp_code} {reply.decode(errors='replace') if isinstance(reply, bytes) else reply}"
            )
            outlook = refused if error.smtp_code >= 500 else "temporary"
        if server.password:
            reason = reason.replace(server.password, "***")
        cause = f"Mail server {server.host}:{server.port}: {_header_text(reason).rstrip('.')}."
        raise MailError(cause, f"Check the server and the {PREFIX}* settings.", outlook) from None
