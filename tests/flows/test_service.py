"""The deployments, under a real Prefect server and worker that `popassess serve` starts."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import httpx
import pytest
from selenium.webdriver.support.ui import Select

from popassess.app.serving.service import _own_password
from popassess.history import History
from tests.helpers.browser import running_browser
from tests.helpers.cli import popassess
from tests.helpers.disk import room_for
from tests.helpers.gated import GatedStudy
from tests.helpers.mail_server import running_mail_server
from tests.helpers.paths import RECORDED, ROOT
from tests.helpers.service import command_of, descendants, running_service, wait_until
from tests.helpers.stores import recorded, sign
from tests.helpers.study_pages import StudyPages

pytestmark = [pytest.mark.slow, pytest.mark.slurm]
UNFINISHED = ("SCHEDULED", "PENDING", "RUNNING")


@pytest.fixture(scope="module")
def mail(tmp_path_factory):
    with running_mail_server(tmp_path_factory.mktemp("mail")) as server:
        yield server


@pytest.fixture(scope="module")
def service(tmp_path_factory, shared_sandbox, mail):
    with running_service(tmp_path_factory.mktemp("service"), shared_sandbox | mail.variables) as running:
        yield running


@pytest.fixture(scope="module")
def browser(service):
    with history_of(service) as history:
        history.staff.save("ada", full_name="Ada Example", password="correct horse battery")
    with running_browser() as started:
        started.driver.get(service.url)
        started.fill(name="ada", password="correct horse battery")
        started.press("Log in")
        yield StudyPages(started.driver)


@pytest.fixture(scope="module")
def held_queue(service):
    """No worker takes its runs."""
    return service.prefect("POST", "work_pools/sandbox/queues", {"name": "held", "is_paused": True})["name"]


def history_of(service):
    return History.open(f"sqlite:///{service.folder}/home/history.sqlite")


class Run:
    def __init__(self, service, flow, state=None, queue=None, **parameters):
        self.service = service
        deployment = service.prefect("GET", f"deployments/name/{flow}/sandbox")["id"]
        body = {"parameters": parameters, "idempotency_key": uuid.uuid4().hex, "state": state}
        body["work_queue_name"] = queue
        self.id = service.prefect("POST", f"deployments/{deployment}/create_flow_run", body)["id"]

    @classmethod
    def shown_in(cls, browser, service):
        run = cls.__new__(cls)
        run.service, run.id = service, browser.run_id()
        return run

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

    def tasks(self):
        """By name."""
        found = self.service.prefect("POST", "task_runs/filter", {"flow_runs": {"id": {"any_": [self.id]}}})
        return {task["name"]: task for task in found}

    def task_states(self):
        return {name: task["state_name"] for name, task in self.tasks().items()}

    def job_states(self):
        return [state for name, state in self.task_states().items() if "profiled run" in name]

    def history_of(self, task):
        states = self.service.prefect("GET", f"task_run_states/?task_run_id={task['id']}")
        return [state["name"] for state in states]

    def log(self, task=None):
        wanted = {"task_run_id": {"any_": [task["id"]]}} if task else {"flow_run_id": {"any_": [self.id]}}
        found = self.service.prefect("POST", "logs/filter", {"logs": wanted})
        return "\n".join(line["message"] for line in found)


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
    with history_of(service) as history:
        assert history.entry(new).code == "imbalance"
        old = history.record(recorded(machine="sandbox"))

    comparison = Run(service, "compare", old=old, new=new)
    assert comparison.ending()["type"] == "COMPLETED"
    assert '"Verdict": "regression"' in comparison.artifacts()["comparison"]
    assert f"{service.url}/comparison?id={old}&id={new}" in comparison.artifacts()["comparison-report"]


def test_each_step_and_each_job_of_a_study_is_a_task(service, slurm, tmp_path):
    build = "build: TOKEN=tok-5f3a9c1e sh -c 'echo fetched with $TOKEN $DB_PASSWORD'\n"
    study = GatedStudy.create(tmp_path / "tasks", more=build + "setup: . {study}/login.sh\n")
    (study.folder / "login.sh").write_text("export DB_PASSWORD=hunter2222")
    program = study.folder / "program"
    program.write_text(program.read_text().replace("until", 'echo "logged in with $DB_PASSWORD"\nuntil'))
    (study.folder / "fail-2").touch()
    run = Run(service, "assess-study", study=str(study.file), out=str(study.out))

    def running_job(point, state):
        named = (name for name, now in run.task_states().items() if name.startswith(point) and now == state)
        return next((re.search(r"\(job (\d+)\)", name)[1] for name in named), None)

    lost = wait_until(lambda: running_job("1x1", "Running"), "the first job shows as running")
    failed = wait_until(lambda: running_job("2x1", "Running"), "so does the second")
    assert {lost, failed} == set(
        wait_until(lambda: len(study.starts()) == 2 and study.starts(), "both began")
    )
    subprocess.run(["scontrol", "update", f"jobid={lost}", "requeue=1"], check=True)
    subprocess.run(["scontrol", "requeue", lost], check=True)
    pending = ["squeue", "--noheader", "--states=PENDING", f"--jobs={lost}"]
    wait_until(lambda: subprocess.check_output(pending), "Slurm has put it back")
    subprocess.run(["scontrol", "update", f"jobid={lost}", "starttime=now"], check=True)
    retried = wait_until(lambda: running_job("1x1", "Retrying"), "the lost job is tried again")
    study.open_gate()

    assert run.ending()["name"] == "Incomplete"
    good, bad = f"1x1 profiled run 1 (job {retried})", f"2x1 profiled run 1 (job {failed})"
    steps = ("Build tasks (plain)", "Prepare builtin", "Analyse the profiles", "Render the report", good)
    expected = dict.fromkeys(steps, "Completed") | {bad: "Failed"}
    wait_until(lambda: expected.items() <= run.task_states().items(), "the server has recorded each task")
    tasks = run.tasks()
    assert (tasks[good]["run_count"], tasks[bad]["run_count"]) == (2, 1)
    assert "AwaitingRetry" in run.history_of(tasks[good])
    assert f"Slurm job {lost} failed" in run.log(tasks[good])
    assert "logged in with ***" in run.log(tasks[good])
    assert "the mesh is too coarse" in run.log(tasks[bad])
    wait_until(lambda: "fetched with ***" in run.log(tasks[steps[0]]), "the build's log has arrived")
    in_prefect = json.dumps([run.read(), tasks, run.log(), run.artifacts()])
    assert [secret for secret in ("tok-5f3a9c1e", "hunter2222") if secret in in_prefect] == []


def test_a_failed_build_is_a_failed_task_that_tells_no_secret(service, tmp_path):
    study = GatedStudy.create(tmp_path / "broken", more="build: export TOKEN=tok-5f3a9c1e; ls $TOKEN\n")
    run = Run(service, "assess-study", study=str(study.file))
    assert "cannot access '***'" in run.ending()["message"]
    wait_until(lambda: run.task_states() == {"Build broken (plain)": "Failed"}, "the task is recorded")
    assert "tok-5f3a9c1e" not in json.dumps([run.read(), run.tasks(), run.log()])


def test_each_mail_that_is_due_is_a_task(service, mail):
    mail.refusals["away@example.org"] = "450 Try later"
    with history_of(service) as history:
        sign(history, history.record(recorded(code="mailed")), "owner@example.org", "away@example.org")
    run = Run(service, "tend")
    assert run.ending()["type"] == "COMPLETED"
    wait_until(lambda: sorted(run.task_states().values()) == ["Completed", "Postponed"], "both are recorded")
    assert len(mail.messages) == 1
    wait_until(lambda: "Attempt 1 for away@example.org" in run.log(), "the log has arrived")


def test_the_regression_check_tells_staff_what_got_slower(service, mail, tmp_path):
    study = GatedStudy.create(tmp_path / "weekly", points="[1]")
    study.open_gate()
    mail.messages.clear()
    mail.recipients.clear()
    check = {"studies": str(study.folder), "notify": ["staff@example.org", "gone@example.org"]}
    assert Run(service, "check-regressions", **check).ending()["name"] == "Completed"
    assert mail.messages == []

    (study.folder / "steps").write_text("3000")
    mail.refusals = {"staff@example.org": "450 Try later", "gone@example.org": "550 No such user"}
    mail.meanwhile["RCPT"] = lambda: mail.meanwhile.update(
        RCPT=lambda: mail.refusals.pop("staff@example.org")
    )
    run = Run(service, "check-regressions", **check)

    assert run.ending()["name"] == "Regression"
    assert "did not reach gone@example.org" in run.ending()["message"]
    assert mail.recipients == ["staff@example.org"]
    assert "burn_fuel" in mail.messages[0].get_body().get_content()
    wait_until(lambda: run.task_states().get("Notify gone@example.org") == "Failed", "that is recorded")
    assert [run.tasks()[f"Notify {name}@example.org"]["run_count"] for name in ("staff", "gone")] == [2, 1]


@contextlib.contextmanager
def frozen_controller(slurm):
    controller = int((Path(slurm["SLURM_CONF"]).parents[1] / "run/slurmctld.pid").read_text())
    os.kill(controller, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(controller, signal.SIGCONT)


def upkeep_runs(service, *states):
    of_states = {"state": {"type": {"any_": states or None}}}
    wanted = {"flows": {"name": {"any_": ["tend"]}}, "flow_runs": of_states}
    return service.prefect("POST", "flow_runs/filter", wanted)


def cancel(browser, run):
    wait_until(lambda: "Failed" in run.job_states(), "Prefect knows of the failed job")
    browser.press_until("Cancel the study", lambda: browser.text("h1").startswith("Cancel "))
    assert "This stops 1 queued or running job" in browser.text()
    browser.press("Yes, cancel it")


def test_a_study_is_cancelled_only_when_its_jobs_are_and_is_then_tried_again(
    service, browser, slurm, tmp_path
):
    study = GatedStudy.create(tmp_path / "cancelled", more="version: <b>1.0\n")
    program = study.folder / "program"
    failure = '[ "$2" = 2 ] && { printf "<i>mesh</i>\\n  too coarse\\n"; exit 7; }\nuntil'
    program.write_text(program.read_text().replace("until", failure))

    def states():
        return [row[1] for row in browser.rows()]

    def new_upkeep_keys():
        """The worker's own tries have one, and those of the button have none."""
        return [run["idempotency_key"] for run in upkeep_runs(service) if run["id"] not in earlier_upkeep]

    earlier_upkeep = {run["id"] for run in upkeep_runs(service)}
    browser.start(study=study.file)
    first = Run.shown_in(browser, service)
    wait_until(lambda: states() == ["running", "failed"] and len(study.starts()) == 2, "one job has failed")
    assert browser.text("h1").startswith("cancelled <b>1.0")
    assert "<i>mesh</i>\n  too coarse" in browser.text(".failure")
    assert browser.fits_a_phone()
    first_jobs = [row[2] for row in browser.rows()]

    with frozen_controller(slurm):
        cancel(browser, first)
        assert "not cancelled yet" in browser.text(".notice")
        assert first.ending()["type"] == "CANCELLED"  # all that Prefect knows
        browser.wait_for_state("not cancelled yet")
        assert "Slurm did not answer" in browser.text(".notice")
        wait_until(lambda: any(new_upkeep_keys()), "the worker has planned another try")
        browser.press_until("Try to cancel again", lambda: None in new_upkeep_keys())

    def is_cancelled():
        if not upkeep_runs(service, *UNFINISHED):  # one try can displace the next
            browser.click("Try to cancel again")
        return browser.text("h1 .badge") == "cancelled"

    wait_until(is_cancelled, "a try has succeeded")
    wait_until(lambda: sorted(study.job_states()) == ["CANCELLED", "FAILED"], "Slurm has ended the job")
    wait_until(lambda: sorted(first.job_states()) == ["Cancelled", "Failed"], "so has its task")

    browser.press("Try again")
    browser.press("Start")
    second = Run.shown_in(browser, service)
    wait_until(
        lambda: [row[1:4:2] for row in browser.rows()] == [["running", "2"], ["failed", "2"]],
        "both jobs have had another attempt",
    )
    cancel(browser, second)
    browser.wait_for_state("cancelled")
    wait_until(lambda: "RUNNING" not in study.job_states(), "Slurm has cancelled it")
    assert second.ending()["type"] == "CANCELLED"
    wait_until(lambda: sorted(second.job_states()) == ["Cancelled", "Failed"], "so is its task")

    browser.driver.get(f"{service.url}/runs/{first.id}")
    assert (states(), [row[2] for row in browser.rows()]) == (["cancelled", "failed"], first_jobs)
    browser.press("Studies")
    assert browser.rows()[0][:4] == ["cancelled <b>1.0", "cancelled", "sandbox", "Ada Example"]
    assert browser.fits_a_phone()
    wait_until(lambda: not upkeep_runs(service, *UNFINISHED), "no upkeep is left to displace a later test's")


@contextlib.contextmanager
def second_cluster(service, folder):
    """Set up as the manual says, with a home of its own and without Slurm."""
    folder.mkdir()
    (folder / "cache").symlink_to(ROOT / "build/test-cache")
    (folder / "site.yaml").write_text("machine: boreal\ncores_per_node: 2\nbudget_core_hours: 10\n")
    env = {
        **os.environ,
        **service.env,
        "POPASSESS_HOME": str(folder),
        "POPASSESS_CLUSTER": "boreal",
        "POPASSESS_SITE": str(folder / "site.yaml"),
        "POPASSESS_DATABASE_URL": f"sqlite:///{service.folder}/home/history.sqlite",
        "PREFECT_HOME": str(folder / "prefect"),
        "PREFECT_WORKER_QUERY_SECONDS": "2",
        "DO_NOT_TRACK": "1",
    }
    prefect = [sys.executable, "-m", "prefect", "--no-prompt"]
    service.prefect("POST", "work_pools/", {"name": "boreal", "type": "process"})
    file = ROOT / "deployments/prefect.yaml"
    subprocess.run([*prefect, "deploy", "--all", "--prefect-file", file], env=env, cwd=folder, check=True)
    wanted = {"work_pools": {"name": {"any_": ["boreal"]}}}
    deployments = service.prefect("POST", "deployments/filter", wanted)
    for deployment in deployments:
        service.prefect("POST", f"deployments/{deployment['id']}/pause_deployment")
    command = [*prefect, "worker", "start", "--pool", "boreal"]
    worker = subprocess.Popen(command, env=env, cwd=folder, start_new_session=True)
    try:
        yield
    finally:
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
        for deployment in deployments:
            service.prefect("DELETE", f"deployments/{deployment['id']}")


def test_a_study_is_written_planned_and_run_on_a_second_cluster(service, browser, tmp_path):
    study = GatedStudy.create(tmp_path / "written")
    program = study.folder / "program"
    (study.folder / "fail-2").touch()
    study.open_gate()
    with second_cluster(service, tmp_path / "boreal"):
        browser.press("Studies")
        browser.press("Strong scaling")
        text = re.sub("command: .*", f"command: {program} {study.folder} {{ranks}}", browser.typed_study())
        text = text.replace("[1, 2, 4]", "[1, 2]").replace("repeats: 3", "repeats: 1")
        text += "baselines: 0\nenvironment: {TOKEN: tok-5f3a9c1e}\nquestion: </textarea> ½?\n"
        browser.type_study(text + "repeets: 2\n")
        Select(browser.find("select")).select_by_value("boreal")
        browser.press("Show the plan")
        assert f"line {text.count(chr(10)) + 1}" in browser.text("[role=alert]")
        assert browser.typed_study() == text + "repeets: 2\n"
        assert browser.fits_a_phone()

        browser.type_study(text)
        browser.press("Show the plan")
        planning = Run.shown_in(browser, service)
        wait_until(lambda: browser.rows() or browser.text("[role=alert]"), "there is a plan")
        assert "At most 0.50 core-hours" in browser.text()  # 3 cores for 10 minutes
        assert [row[:2] for row in browser.rows()] == [["1x1", "0.17"], ["2x1", "0.33"]]
        assert browser.fits_a_phone()
        assert [file.read_text() for file in tmp_path.glob("boreal/written/*/study.yaml")] == [text]
        assert not list(tmp_path.glob("boreal/studies/*"))

        browser.press("Start the study")
        run = Run.shown_in(browser, service)
        assert browser.wait_for_state("completed", "incomplete", "failed") == "incomplete", browser.text()
        assert "the mesh is too coarse" in browser.text(".failure")
        assert run.read()["labels"]["popassess.folder"].startswith(f"{tmp_path}/boreal/studies/")
        in_prefect = [[each.read(), each.log(), each.artifacts()] for each in (planning, run)]
        assert "tok-5f3a9c1e" not in json.dumps(in_prefect)

    browser.press("Read the report")
    assert browser.text("h1").split() == ["my-code", "1.0", "draft", "incomplete"]
    assert "No profiled run succeeded at 2x1" in browser.text(".notice")
    browser.press("History")
    assert [row[2] for row in browser.rows() if "incomplete" in row[7] and "my-code" in row[1]] == ["boreal"]
    browser.driver.get(f"{service.url}/studies/plans/{planning.id}/edit")
    assert browser.typed_study() == text


def test_the_list_of_studies_has_pages(service, browser, held_queue):
    earlier = service.prefect("POST", "flow_runs/count", {"flows": {"name": {"any_": ["assess-study"]}}})
    runs = [Run(service, "assess-study", {"type": "FAILED"}, held_queue, study="/a.yaml") for _ in range(51)]
    browser.driver.get(f"{service.url}/runs")
    assert len(browser.rows()) == 50
    browser.press("Next")
    assert (len(browser.rows()), browser.rows()[0][0]) == (earlier + 1, runs[0].read()["name"])


def test_a_form_sent_twice_starts_one_study_unless_it_was_changed_or_that_has_ended(service):
    service.prefect("PATCH", "work_pools/sandbox", {"is_paused": True})
    try:
        first, double_click, other, second_try = as_the_portal_does(
            service,
            "start = lambda file: client.start_study(Path(file), None, None, "
            "cluster=None, key='form', started_by='Ada'); "
            "runs = [start('/a.yaml'), start('/a.yaml'), start('/b.yaml')]; client.cancel_run(runs[0]); "
            "runs.append(start('/a.yaml')); print(*runs); [client.cancel_run(run) for run in runs]",
        )
    finally:
        service.prefect("PATCH", "work_pools/sandbox", {"is_paused": False})
    assert first == double_click
    assert len({first, other, second_try}) == 3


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
