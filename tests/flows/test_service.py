"""The deployments, under a real Prefect server and worker that `popassess serve` starts."""

import os
import signal
import socket
import subprocess
import sys
import uuid

import httpx
import pytest

from popassess.app.serving.service import _own_password
from popassess.history import History
from tests.helpers.cli import popassess
from tests.helpers.disk import room_for
from tests.helpers.gated import GatedStudy
from tests.helpers.mail_server import MailServer
from tests.helpers.paths import RECORDED
from tests.helpers.service import command_of, descendants, running_service, wait_until
from tests.helpers.stores import recorded

pytestmark = [pytest.mark.slow, pytest.mark.slurm]


@pytest.fixture(scope="module")
def mail(tmp_path_factory):
    server = MailServer(tmp_path_factory.mktemp("mail"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def service(tmp_path_factory, shared_sandbox, mail):
    with running_service(tmp_path_factory.mktemp("service"), shared_sandbox | mail.variables) as running:
        yield running


class Run:
    def __init__(self, service, flow, state=None, **parameters):
        self.service = service
        deployment = service.prefect("GET", f"deployments/name/{flow}/sandbox")["id"]
        body = {"parameters": parameters, "idempotency_key": uuid.uuid4().hex, "state": state}
        self.id = service.prefect("POST", f"deployments/{deployment}/create_flow_run", body)["id"]

    def read(self):
        return self.service.prefect("GET", f"flow_runs/{self.id}")

    def ending(self):
        def state():
            now = self.read()["state"]
            return now["type"] in ("COMPLETED", "FAILED", "CANCELLED") and now

        return wait_until(state, "the run has ended")

    def artifacts(self):
        found = self.service.prefect("POST", "artifacts/filter", {"flow_runs": {"id": {"any_": [self.id]}}})
        return {artifact["key"]: artifact["data"] for artifact in found}


def processes(service, named):
    return [pid for pid in descendants(service.process.pid) if named in command_of(pid)]


def as_the_portal_does(service, statements):
    """In a process of its own, since Prefect reads its settings once."""
    program = f"from pathlib import Path; from popassess.flows import client; {statements}"
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | service.env, stdout=subprocess.PIPE, check=True
    )
    return done.stdout.split()


def test_prefect_needs_its_password(service):
    assert httpx.post(f"{service.env['PREFECT_API_URL']}/flow_runs/filter").status_code == 401


def test_the_forms_are_typed_and_the_check_is_scheduled(service):
    analyse = service.prefect("GET", "deployments/name/analyse-profiles/sandbox")["parameter_openapi_schema"]
    assert analyse["required"] == ["paths"]
    assert analyse["definitions"]["Analysis"]["properties"]["scaling"]["anyOf"][0]["enum"] == [
        "strong",
        "weak",
    ]
    check = service.prefect("GET", "deployments/name/check-regressions/sandbox")
    assert [schedule["active"] for schedule in check["schedules"]] == [True]
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        Run(service, "check-regressions", threshold=5)


def test_profiles_are_analysed_and_compared(service):
    # Prefect's form sends the line break that Enter leaves.
    typed = {"paths": [f"{RECORDED}/regression/v2-4x1/profile.cubex\n"], "subject": {"code": "imbalance\n"}}
    run = Run(service, "analyse-profiles", **typed)
    assert run.ending()["type"] == "COMPLETED"
    new = run.read()["labels"]["popassess.assessment"]
    assert "Load balance" in run.artifacts()["pop-table"]
    assert f"{service.url}/assessments/{new}" in run.artifacts()["report"]
    with History.open(f"sqlite:///{service.folder}/home/history.sqlite") as history:
        assert history.entry(new).code == "imbalance"
        old = history.record(recorded(machine="sandbox"))

    comparison = Run(service, "compare", old=old, new=new)
    assert comparison.ending()["type"] == "COMPLETED"
    assert '"Verdict": "regression"' in comparison.artifacts()["comparison"]
    assert f"{service.url}/comparison?id={old}&id={new}" in comparison.artifacts()["comparison-report"]


def test_the_regression_check_tells_staff_what_got_slower(service, mail, tmp_path):
    study = GatedStudy.create(tmp_path / "weekly", points="[1]")
    study.open_gate()
    check = {"studies": str(study.folder), "notify": ["staff@example.org"]}
    assert Run(service, "check-regressions", **check).ending()["name"] == "Completed"
    assert mail.messages == []

    (study.folder / "steps").write_text("3000")
    upkeep = Run(service, "tend")
    assert Run(service, "check-regressions", **check).ending()["name"] == "Regression"

    assert mail.recipients == ["staff@example.org"]
    assert "burn_fuel" in mail.messages[0].get_body().get_content()
    assert upkeep.ending()["type"] == "COMPLETED"


def test_cancelling_a_run_cancels_its_jobs(service, slurm, tmp_path):
    study = GatedStudy.create(tmp_path / "cancelled")
    run = Run(service, "assess-study", study=str(study.file))
    wait_until(lambda: len(study.starts()) == 2, "both jobs run")

    as_the_portal_does(service, f"client.cancel_run('{run.id}')")

    assert run.ending()["type"] == "CANCELLED"
    wait_until(lambda: study.job_states() == ["CANCELLED", "CANCELLED"], "Slurm has cancelled both")


def test_a_form_sent_twice_starts_one_study_unless_it_was_changed_or_that_has_ended(service):
    service.prefect("PATCH", "work_pools/sandbox", {"is_paused": True})
    try:
        first, double_click, other, second_try = as_the_portal_does(
            service,
            "start = lambda file: client.start_study(Path(file), None, None, cluster=None, key='form'); "
            "runs = [start('/a.yaml'), start('/a.yaml'), start('/b.yaml')]; client.cancel_run(runs[0]); "
            "runs.append(start('/a.yaml')); print(*runs); [client.cancel_run(run) for run in runs]",
        )
    finally:
        service.prefect("PATCH", "work_pools/sandbox", {"is_paused": False})
    assert first == double_click
    assert len({first, other, second_try}) == 3


def test_a_study_resumes_after_its_flow_and_then_its_worker_are_killed(service, slurm, tmp_path):
    study = GatedStudy.create(tmp_path / "crashed")
    run = Run(service, "assess-study", study=str(study.file), out=str(study.out))
    wait_until(lambda: len(study.starts()) == 2, "both jobs run")
    stuck = Run(service, "compare", old="a", new="b", state={"type": "CANCELLED"})
    holder = study.out / "journal/holder"

    first = holder.read_text()
    os.kill(int(first.split()[1]), signal.SIGKILL)
    wait_until(lambda: holder.read_text() not in (first, ""), "the worker has started the flow again")

    worker, *_ = processes(service, "worker start")  # a child that it is starting still has its name
    others = descendants(service.process.pid)
    for pid in (worker, int(holder.read_text().split()[1])):  # as when the login node goes down
        os.kill(pid, signal.SIGKILL)
    assert service.process.wait(120) == 1
    assert not any(map(command_of, others))
    assert study.job_states() == ["RUNNING", "RUNNING"]

    study.open_gate()
    (service.folder / f"home/open-runs/{stuck.id}.folder").mkdir()  # a note that cannot be read stops nothing
    service.start()

    assert run.ending()["name"] == "Completed"
    assert len(study.starts()) == 2
    assert run.read()["labels"]["popassess.resumes"] == 2  # none was undone by the worker's own report
    assert (study.out / "report.pdf").is_file()
    assert run.artifacts().keys() == {"progress", "pop-table", "report"}


def test_it_stops_cleanly_when_its_terminal_closes(service):
    started = descendants(service.process.pid)
    assert processes(service, "worker start")
    assert service.stop(signal.SIGHUP) == 0
    assert not any(map(command_of, started))
    for port in (service.port, service.prefect_port):
        socket.create_server(("127.0.0.1", port)).close()


def test_a_password_file_that_a_full_disk_left_empty_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path))
    with room_for(0), pytest.raises(OSError, match="too large"):
        _own_password()
    assert len(_own_password()) > 40


def test_another_address_is_refused_without_credentials(tmp_path):
    done = popassess("serve", "--host", "0.0.0.0", env={"POPASSESS_HOME": str(tmp_path)}, timeout=120)
    assert done.returncode == 2
    assert "credentials" in done.stderr
