"""Which jobs a run's page shows. tests/flows/deployed drives the same pages with real parts."""

from types import SimpleNamespace

from popassess.app.portal import runs
from popassess.core.study_folder import StudyFolder
from popassess.experiments.status import JobRow


def test_a_cancelled_job_gains_its_late_explanation_but_nothing_of_a_later_attempt(
    ada, tmp_path, monkeypatch
):
    def job(title, attempt, detail=""):
        return JobRow(title=title, state="cancelled", log=f"{title}/attempt-{attempt}/job.log", detail=detail)

    run = SimpleNamespace(id="r", name="n", state="Cancelled", is_final=True, folder=StudyFolder(tmp_path))
    vars(run).update(dict.fromkeys(("code", "created", "started_by", "cluster", "message", "assessment_id")))
    client = SimpleNamespace(run_info=lambda _: run, final_jobs=lambda _: [job("2x1", 1), job("4x1", 1)])
    stood = "it did not finish.\nA deadlock:\n  rank 0 in <main>"
    in_folder = SimpleNamespace(jobs=[job("2x1", 1, stood), job("4x1", 2, "it was\nthe retry")])
    monkeypatch.setattr(runs, "flow_client", lambda: client)
    monkeypatch.setattr(runs, "study_status", lambda _: in_folder)

    text = ada.get("/runs/r").text

    assert "2x1 stopped" in text
    assert "It did not finish.\nA deadlock:\n  rank 0 in &lt;main&gt;" in text
    assert "the retry" not in text
