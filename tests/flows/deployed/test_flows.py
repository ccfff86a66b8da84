"""What each deployment does, and what Prefect shows of it."""

import json
import re
import subprocess

import httpx
import pytest

from tests.helpers.flow_runs import Run, history_of
from tests.helpers.gated import GatedStudy
from tests.helpers.paths import RECORDED
from tests.helpers.service import wait_until
from tests.helpers.stores import recorded, sign

pytestmark = [pytest.mark.slow, pytest.mark.slurm]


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
