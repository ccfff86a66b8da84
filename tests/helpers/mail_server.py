"""A real SMTP server on loopback that demands TLS and a login."""

import email
import email.policy
import ssl
from contextlib import contextmanager

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.helpers.service import free_port

PASSWORD = "hunter2-of-the-mail"


class MailServer:
    """`refusals` maps a recipient to the reply that it gets. `hang_up` cuts the line after a message.

    `meanwhile` maps RCPT or DATA to a function that runs while the client waits for the reply.
    """

    def __init__(self, folder):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "authority.pem")
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self._tls)
        self._port, self._controller = free_port(), None
        self.messages, self.recipients, self.refusals, self.hang_up = [], [], {}, False
        self.meanwhile = {}
        settings = {
            "HOST": "127.0.0.1",
            "PORT": str(self._port),
            "USER": "popassess",
            "PASSWORD": PASSWORD,
            "FROM": "HPC support <hpc@example.org>",
            "CA_FILE": str(folder / "authority.pem"),
        }
        self.variables = {f"POPASSESS_SMTP_{name}": value for name, value in settings.items()}

    def start(self, security="starttls"):
        options = {
            "starttls": {"tls_context": self._tls, "require_starttls": True, "auth_required": True},
            "tls": {"ssl_context": self._tls, "auth_require_tls": False},
            "none": {},
        }
        self._controller = Controller(
            self,
            "127.0.0.1",
            self._port,
            ready_timeout=60,
            server_hostname="mail.example.org",
            authenticator=self._log_in,
            **options[security],
        )
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    def attachments(self):
        return [part.get_content() for message in self.messages for part in message.iter_attachments()]

    def _log_in(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given.password.decode() == PASSWORD, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        envelope.rcpt_tos.append(address)
        self.meanwhile.pop("RCPT", lambda: None)()
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.recipients += envelope.rcpt_tos
        self.meanwhile.pop("DATA", lambda: None)()
        if self.hang_up:
            server.transport.abort()
        return "250 OK"


@contextmanager
def running_mail_server(folder):
    server = MailServer(folder)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def mail_server(tmp_path, monkeypatch):
    with running_mail_server(tmp_path) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server
