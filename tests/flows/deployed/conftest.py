"""One real Prefect server, worker and portal for all files here. The last file restarts and stops them."""

import pytest

from tests.helpers.browser import running_browser
from tests.helpers.flow_runs import history_of
from tests.helpers.mail_server import running_mail_server
from tests.helpers.service import running_service
from tests.helpers.study_pages import StudyPages


@pytest.fixture(scope="session")
def mail(tmp_path_factory):
    with running_mail_server(tmp_path_factory.mktemp("mail")) as server:
        yield server


@pytest.fixture(scope="session")
def service(tmp_path_factory, shared_sandbox, mail):
    with running_service(tmp_path_factory.mktemp("service"), shared_sandbox | mail.variables) as running:
        yield running


@pytest.fixture(scope="session")
def browser(service):
    with history_of(service) as history:
        history.staff.save("ada", full_name="Ada Example", password="correct horse battery")
    with running_browser() as started:
        started.driver.get(service.url)
        started.fill(name="ada", password="correct horse battery")
        started.press("Log in")
        yield StudyPages(started.driver)


@pytest.fixture(scope="session")
def held_queue(service):
    """No worker takes its runs."""
    return service.prefect("POST", "work_pools/sandbox/queues", {"name": "held", "is_paused": True})["name"]
