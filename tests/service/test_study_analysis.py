"""A study's assessment when some of its results are lost, or when it is run again."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from popassess.core.diagnosis import PLACEMENT
from popassess.core.errors import InputError
from popassess.core.settings import Subject, Thresholds
from popassess.experiments.config.site import Site
from popassess.experiments.outcome import load_outcome
from popassess.experiments.runner import StudyObserver, run_study
from popassess.experiments.state.journal import Journal
from popassess.experiments.status import study_status
from popassess.service.profile_analysis import Analysis
from popassess.service.study import analyse_outcome, analysis_request
from popassess.service.study_analysis import Request, analyse_study, save_request
from tests.helpers.profilers import compiled
from tests.helpers.service import command_of, wait_until
from tests.helpers.studies import Case

pytestmark = pytest.mark.slow

PROGRAM = """#include <mpi.h>
#include <unistd.h>
int main(void) {
    MPI_Init(0, 0);
    #pragma omp parallel
    usleep(20000);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "nap.c").write_text(PROGRAM)
    compiled(folder, folder / "nap.c", "-fopenmp")
    case = Case(folder, command="./nap", points=[1, 2, "2x2"])
    assert run_study(*case.load(), case.study_folder).failures == ()
    return case


@pytest.fixture
def case(finished, tmp_path):
    shutil.copytree(finished.folder, tmp_path, dirs_exist_ok=True)
    return Case(tmp_path, **finished.keys)


def request_for(reference=None):
    analysis = Analysis(reference=reference)
    return Request(analysis=analysis, subject=Subject(), thresholds=Thresholds(), provenance={})


def assess(case, reference=None):
    return analyse_study(case.study_folder, request_for(reference))


def damage(case, label):
    (file,) = case.out.glob(f"runs/{label}-*/attempt-1/recording/*/rank-0.profile")
    file.write_bytes(file.read_bytes()[:100])


def warning(assessment, code):
    (message,) = (notice.message for notice in assessment.warnings if notice.code == code)
    return message


def reference_of(assessment):
    return next(point.label for point in assessment.points if point.is_reference)


def test_a_finished_study_run_again_gives_the_same_assessment(case):
    run_study(*case.load(), case.study_folder)
    first = assess(case)
    run_study(*case.load(), case.study_folder)
    assert assess(case) == first
    assert [job.attempts for job in study_status(case.study_folder).jobs] == [1, 1, 1]


def test_later_runs_have_their_call_sites_named_like_the_first(case):
    for point in assess(case).points:
        assert "main" in {region.caller for region in point.regions if region.name == "MPI_Barrier"}


def test_following_the_warning_about_a_damaged_profile_repeats_only_that_run(case):
    damage(case, "2x1")
    assessment = assess(case)
    assert "at 2x1, so" in warning(assessment, "missing_points")
    advice = warning(assessment, "unreadable_profile")
    shutil.rmtree(Path(advice.partition("delete ")[2].partition(" and repeat")[0]))
    run_study(*case.load(), case.study_folder)
    assert [point.label for point in assess(case).points] == ["1x1", "2x1", "2x2"]
    assert [job.attempts for job in study_status(case.study_folder).jobs] == [1, 2, 1]


def test_a_lost_reference_is_replaced_openly_and_not_by_a_point_of_the_same_ranks(case):
    assert reference_of(assess(case, "2 X 1")) == "2x1"
    damage(case, "2x1")
    assessment = assess(case, "2")
    assert reference_of(assessment) == "1x1"
    assert "2x1 has no result" in warning(assessment, "missing_reference")


def test_a_point_that_ran_on_another_cpu_is_in_doubt(case):
    journal = Journal(case.study_folder)
    for record in journal.jobs().values():
        model = "Xeon E5-2680" if record.key.startswith("2x2") else "EPYC 7763"
        journal.save(
            record.model_copy(update={"attempts": (record.last.model_copy(update={"cpu_model": model}),)})
        )
    assessment = assess(case)
    assert [point.label for point in assessment.points if "mixed_cpus" in point.doubts] == ["2x2"]
    assert "2x2" not in {each.point for each in assessment.findings if each.symptom not in PLACEMENT}
    assert any("ran on Xeon E5-2680, not EPYC 7763" in notice.message for notice in assessment.warnings)


def test_a_reference_that_was_never_a_point_is_refused(case):
    with pytest.raises(InputError, match="not one of the points"):
        assess(case, "16")


def test_large_profiles_give_the_same_assessment_and_errors_in_a_process_of_their_own(case, monkeypatch):
    def analysed(request):
        save_request(request, case.study_folder)
        outcome = load_outcome(case.study_folder)
        return analyse_outcome(*case.load(), case.study_folder, request, outcome, StudyObserver())

    monkeypatch.setattr("popassess.service.study.OWN_PROCESS_FROM_BYTES", 0)
    with pytest.raises(InputError, match="64"):
        analysed(request_for("64"))
    monkeypatch.delattr("popassess.service.study.analyse_study")
    assert analysed(request_for()) == assess(case)


def test_an_interrupted_analysis_leaves_no_reader_and_no_temporary_file(case, tmp_path, monkeypatch):
    reader = 'sleep 600 >/dev/null 2>&1 & echo "$! $(mktemp)" >"$0"; kill -USR1 $PPID'
    command = ["sh", "-c", reader, tmp_path / "started"]
    monkeypatch.setattr("popassess.service.study.OWN_PROCESS_FROM_BYTES", 0)
    monkeypatch.setattr("popassess.service.study._analysis_command", lambda *_: command)
    folder, handler = case.study_folder, signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            analyse_outcome(*case.load(), folder, request_for(), load_outcome(folder), StudyObserver())
    finally:
        signal.signal(signal.SIGUSR1, handler)
    child, copy = (tmp_path / "started").read_text().strip().split(" ", 1)
    assert not Path(copy).exists()
    wait_until(lambda: not command_of(child), "the reader has ended")


def test_an_analysis_job_that_cannot_write_its_result_says_so_in_one_line(case):
    save_request(request_for(), case.study_folder)
    job = [sys.executable, "-m", analyse_study.__module__, case.out, case.out / "gone/result.json"]
    done = subprocess.run(job, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "gone/result.json" in line) == (1, True)


@pytest.mark.parametrize(
    ("site_keys", "study_keys", "charged"),
    [({}, {}, 64), ({}, {"exclusive": False}, None), ({"whole_nodes": False}, {}, None)],
)
def test_cost_counts_whole_nodes_where_the_site_allocates_them(case, site_keys, study_keys, charged):
    study, _ = case.load()
    study = study.model_copy(update=study_keys)
    site = Site(scheduler="slurm", cores_per_node=64, **site_keys)
    request = analysis_request(study, site, None, case.study_folder)

    assert {point.charged_cores for point in analyse_study(case.study_folder, request).points} == {charged}
