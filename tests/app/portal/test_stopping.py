"""The portal ends when it is told to, whatever the mail server does."""

import socket

import pytest

from popassess.reports.mail import COMMAND_TIMEOUT_S
from tests.helpers.portal import running_portal
from tests.helpers.stores import recorded, sign


@pytest.mark.slow
def test_a_mail_server_that_hangs_does_not_hold_up_the_end(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {"HOST": "127.0.0.1", "PORT": str(silent.getsockname()[1]), "FROM": "hpc@example.org"}
        variables = {f"POPASSESS_SMTP_{name}": value for name, value in settings.items()}
        with running_portal(tmp_path, f"sqlite:///{tmp_path}/history.sqlite", variables) as portal:
            key = portal.history.record(recorded())
            sign(portal.history, key, "owner@example.org")
            portal.submit(f"/assessments/{key}/retry", recipient="owner@example.org")
            silent.settimeout(120)
            with silent.accept()[0]:
                portal.process.terminate()
                portal.process.wait(COMMAND_TIMEOUT_S / 2)
            (delivery,) = portal.history.deliveries.of(key)
    assert (delivery.state, delivery.error) == ("pending", "The sender was interrupted.")
