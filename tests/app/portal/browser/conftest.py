"""One portal on PostgreSQL, one mail server and one Chromium for all the tests here."""

import itertools

import pytest

from popassess.core.settings import Subject
from popassess.metrics import assess
from tests.helpers.browser import running_browser
from tests.helpers.made_profiles import mpi_run
from tests.helpers.mail_server import running_mail_server
from tests.helpers.portal import running_portal
from tests.helpers.stores import new_schema, postgresql

__all__ = ["postgresql"]
_numbers = itertools.count()


@pytest.fixture(scope="session")
def mailbox(tmp_path_factory):
    with running_mail_server(tmp_path_factory.mktemp("mail")) as server:
        yield server


@pytest.fixture(scope="session")
def portal(tmp_path_factory, postgresql, mailbox):
    with running_portal(
        tmp_path_factory.mktemp("portal"), new_schema(postgresql), mailbox.variables
    ) as running:
        yield running


@pytest.fixture(scope="session")
def chromium():
    with running_browser() as started:
        yield started


@pytest.fixture
def browser(chromium, portal):
    """Logged in as Ada, and with no other cookie."""
    chromium.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
    portal.admit(chromium)
    return chromium


@pytest.fixture
def record(portal, tmp_path):
    """Record an assessment of a code that only this test has. A stored report saves rendering it."""
    code = f"code{next(_numbers)}"
    (tmp_path / "report.html").write_text("<p>The stored report</p>")

    def add(*sizes, seconds=1.0, provenance=None, **names):
        runs = [mpi_run([seconds / size] * size) for size in sizes or [2]]
        assessment = assess(runs, subject=Subject(code=code, **names), provenance=provenance or {})
        return portal.history.record(assessment, tmp_path)

    add.code = code
    return add
