"""The service starts, stops, and takes up its work again after a crash."""

import contextlib
import json
import os
import signal
import socket

import pytest

from popassess.app.serving.service import _own_password
from tests.helpers.cli import popassess
from tests.helpers.disk import room_for
from tests.helpers.flow_runs import Run
from tests.helpers.gated import GatedStudy
from tests.helpers.service import command_of, descendants, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.slurm]


def processes(service, named):
    return [pid for pid in descendants(service.process.pid) if named in command_of(pid)]


def test_a_study_resumes_after_its_flow_and_then_its_worker_are_killed(
    service, browser, held_queue, slurm, tmp_path
):
    study = GatedStudy.create(tmp_path / "crashed", more="version: '1.0'\n")
    browser.driver.get(service.url)
    browser.start(study=study.file, out=study.out)
    study.file.write_text(study.file.read_text().replace("'1.0'", "'2.0'"))
    run = Run.shown_in(browser, service)
    browser.driver.get("about:blank")
    wait_until(lambda: len(study.starts()) == 2, "both jobs run")
    stuck = Run(service, "compare", old="a", new="b", state={"type": "CANCELLED"})
    holder = study.out / "journal/holder"

    first = holder.read_text()
    os.kill(int(first.split()[1]), signal.SIGKILL)
    wait_until(lambda: holder.read_text() not in (first, ""), "the worker has started the flow again")

    study.file.rename(study.folder / "renamed.yaml")
    unstarted = [
        Run(service, "assess-study", state, held_queue, study="/a.yaml")
        for state in ({"type": "PENDING", "name": "Submitting"}, {"type": "CRASHED"})
    ]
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
    assert run.artifacts().keys() == {"progress", "pop-table", "report", "jobs"}
    assert json.loads((study.out / "assessment.json").read_text())["version"] == "1.0"
    assert [each.read()["state"]["type"] for each in unstarted] == ["SCHEDULED", "SCHEDULED"]
    wait_until(lambda: run.job_states() == ["Completed", "Completed"], "each job's one task has ended")


def test_a_deployment_that_held_its_only_slot_goes_on_after_a_reboot(service, slurm, tmp_path):
    study = GatedStudy.create(tmp_path / "rebooted", points="[1]")
    check = Run(service, "check-regressions", studies=str(study.folder))
    wait_until(study.starts, "the job runs")
    # As a server that kept its leases in memory left it.
    slot = service.prefect("GET", "deployments/name/tend/sandbox")["global_concurrency_limit"]
    service.prefect("PATCH", f"v2/concurrency_limits/{slot['id']}", {"active_slots": 1})

    everything = [service.process.pid, *descendants(service.process.pid)]
    for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none can react to another's end
        for pid in everything:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    service.process.wait()
    wait_until(lambda: not any(map(command_of, everything)), "all have ended")
    study.open_gate()
    service.start()

    assert Run(service, "tend").ending()["name"] == "Completed"
    assert check.ending()["name"] == "Completed"
    assert len(study.starts()) == 1
    assert Run(service, "check-regressions").ending()["name"] == "Completed"
    # A WAL's shared memory file would not work in a home on NFS.
    assert list(service.folder.glob("home/prefect/*-shm")) == []
    private = [service.folder / "home" / name for name in ("prefect", "logs", "open-runs", "studies")]
    assert [path for path in private if path.stat().st_mode & 0o077] == []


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
