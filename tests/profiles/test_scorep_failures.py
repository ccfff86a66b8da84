"""A missing profile is blamed on what the job's logs show."""

import re

import pytest

from popassess.core.errors import ProfileError
from popassess.profiles import read

FLUSH = "[Score-P] SCOREP_Tracing.c:116: Fatal: Trace buffer flush before MPP was initialized.\n"


def error_of(folder, log, status, settings="SCOREP_ENABLE_PROFILING=true"):
    (folder / "scorep.cfg").write_text(settings)
    (folder / "stderr.txt").write_text(log)
    (folder / "exit_code.txt").write_text(str(status))
    with pytest.raises(ProfileError) as raised:
        read(folder)
    return str(raised.value).replace(str(folder), "")


@pytest.mark.parametrize(
    "after", ["", "Segmentation fault\n", "noise\n" * 200_000], ids=["alone", "crash", "long"]
)
def test_a_flush_before_mpi_init_is_not_the_programs_fault(tmp_path, after):
    message = error_of(tmp_path, FLUSH + after, 134)

    assert all(words in message for words in ("before MPI_Init", "Filter", "SCOREP_TOTAL_MEMORY"))
    assert "abort" not in message


@pytest.mark.parametrize(
    ("log", "status", "cause"),
    [
        (
            "[Score-P] a.c:1: Error: Inconsistent profile: Exit event for other than current region",
            134,
            "overlap",
        ),
        ('[Score-P] a.c:1: Error: Can\'t create experiment directory "/PERF/a".', 1, "experiment directory"),
        ("[Score-P] a.c:1: Fatal: The MPI Sessions model is not supported", 134, "Score-P stopped.*Sessions"),
        ("[Score-P] a.c:1: Bug 'size == 0': Invalid type", 134, "Score-P stopped.*Invalid type"),
        ("your communication library (e.g., MPI) hasn't been initialized.", 0, "never called MPI_Init"),
        ("[Score-P] a.c:87: Warning: Explicit MPI_Abort call abandoning", 137, "called MPI_Abort"),
        ("*** JOB 7 ON n1 CANCELLED AT 12:00 DUE TO PREEMPTION ***", 143, "preempted"),
        ("*** JOB 7 ON n1 CANCELLED AT 12:00 DUE TO NODE FAILURE ***", 137, "a node of the job failed"),
        ("write: Disk quota exceeded", 134, "quota"),
        ("", 134, "the program or Score-P aborted"),
        ("", 0, "ended with status 0"),
    ],
)
def test_the_log_names_the_cause_before_the_exit_status_does(tmp_path, log, status, cause):
    assert re.search(cause, error_of(tmp_path, log, status))


def test_another_output_format_is_no_crash(tmp_path):
    assert "format was tau_snapshot" in error_of(tmp_path, "", 0, "SCOREP_PROFILING_FORMAT=tau_snapshot\n")
