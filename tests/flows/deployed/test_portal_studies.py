"""Studies that staff write, start and cancel in the portal."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from selenium.webdriver.support.ui import Select

from tests.helpers.flow_runs import Run
from tests.helpers.gated import GatedStudy
from tests.helpers.paths import ROOT
from tests.helpers.service import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.slurm]
UNFINISHED = ("SCHEDULED", "PENDING", "RUNNING")


def as_the_portal_does(service, statements):
    """In a process of its own, since Prefect reads its settings once."""
    program = f"from pathlib import Path; from popassess.flows import client; {statements}"
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | service.env, stdout=subprocess.PIPE, check=True
    )
    return done.stdout.split()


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
