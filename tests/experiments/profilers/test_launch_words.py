"""The parts of the launchers that only read or build text."""

import shutil
import subprocess

import pytest
from pydantic import ValidationError

from popassess.core.errors import InputError, PopassessError
from popassess.experiments.profilers import instrumentation
from popassess.experiments.profilers.commands import mpi_among, unless_given
from popassess.experiments.profilers.options import ProfilerOptions
from popassess.experiments.profilers.scorep.instrumentation import through_bindings
from popassess.experiments.profilers.scorep.profile import count_ranks, has_counters
from popassess.experiments.profilers.scorep.scoring import estimate_in, total_memory
from tests.helpers.paths import RECORDED


def test_the_mpi_library_is_told_from_its_language_bindings():
    bindings = ["libmpi_mpifh.so.40", "libmpifort.so.12", "libmpi_cxx.so.40", "libmpi_gtl_cuda.so.0"]
    assert mpi_among(bindings) is None
    for soname in ("libmpi.so.40", "libmpich.so.12", "libmpi_gnu_123.so.12", "libmpi_cray.so.12"):
        assert mpi_among([*bindings, soname]) == soname


def test_a_users_flag_replaces_ours():
    assert unless_given(["-data-limit=0", "-a"], ["--data-limit=9"]) == ("-a", "--data-limit=9")


def test_scorep_goes_between_pythons_options_and_the_script():
    assert through_bindings(["env", "python3.11", "-u", "-X", "dev", "a.py", "-m"]) == (
        *("env", "python3.11", "-u", "-X", "dev", "-m", "scorep", "--mpp=mpi", "a.py", "-m"),
    )
    for command in (["python", "-m", "package"], ["./a.py"], ["python"]):
        with pytest.raises(InputError, match="python SCRIPT"):
            through_bindings(command)


def test_the_buffer_follows_real_scorep_score_reports():
    assert estimate_in((RECORDED / "hot/scorep-score-r.txt").read_text()) == 140
    assert estimate_in((RECORDED / "hot/scorep-score-r-filtered.txt").read_text()) == 4097 / 1024
    assert (total_memory(140, 1), total_memory(140, 64)) == ("536M", "4000M")


def test_ranks_and_counters_are_found_in_real_profiles():
    runs = ("hybrid/4x2", "opencl/2x1-mpi", "omp_amdahl/1x4")
    assert [count_ranks(RECORDED / run / "profile.cubex") for run in runs] == [4, 2, 1]
    assert has_counters(RECORDED / "counters/2x1/profile.cubex", ["task-clock", "page-faults"])
    assert not has_counters(RECORDED / "counters/2x1/profile.cubex", ["task-clock", "cycles"])


def test_the_launcher_reads_what_the_reader_reads(tmp_path):
    assert count_ranks(RECORDED / "compressed/4x1/profile.cubex") == 4
    cut = tmp_path / "profile.cubex"
    cut.write_bytes((RECORDED / "hybrid/4x2/profile.cubex").read_bytes()[:3000])
    with pytest.raises(PopassessError, match="damaged"):
        count_ranks(cut)


@pytest.mark.parametrize(
    ("installed", "configured", "chosen"),
    [
        ("gcc mpicc mpicxx mpif77 mpif90", "", "mpicc mpicxx mpif90 mpif77"),
        ("icc mpiicc mpiicpc mpiifort", "", "mpiicc mpiicpc mpiifort mpiifort"),
        ("cc CC ftn", "", "cc CC ftn ftn"),
        ("cc mpicc mpic++ mpifort", "", "mpicc mpic++ mpifort mpifort"),
        ("mpicc mpiicx mpiicpx mpiifx", "mpiicx mpiicpx mpiifx", "mpiicx mpiicpx mpiifx mpiifx"),
        ("mpxlc mpxlC mpxlf90", "/opt/ibm/mpxlc mpxlC mpxlf90", "mpxlc mpxlC mpxlf90 mpxlf90"),
        ("mpicc", "", "mpicc mpicxx mpif90 mpif90"),
    ],
)
def test_a_build_uses_the_wrappers_that_are_installed(tmp_path, installed, configured, chosen):
    scripts = {f"scorep-{name}": "" for name in installed.split()}
    if configured:
        c, cxx, fortran = configured.split()
        scripts["scorep-config"] = (
            f"case $1 in --mpicc) echo {c} -cc=x;; --mpicxx) echo {cxx};; --mpifc) printf {fortran};; esac"
        )
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    setup = instrumentation(ProfilerOptions(profiler="scorep"))
    show = "/bin/sh -c 'echo $CC $CXX $FC $F77; echo $MPICC $MPICXX $MPIFC $MPIF77'"
    words = [shutil.which("bash"), "-e", "-c", setup.lookup + show]
    seen = subprocess.check_output(words, env={**setup.variables, "PATH": str(tmp_path)}, text=True)
    assert seen.replace("scorep-", "").splitlines() == [chosen, chosen]


def test_only_an_instrumenting_scorep_changes_the_build():
    assert not instrumentation(ProfilerOptions()).variables
    assert not instrumentation(ProfilerOptions(profiler="scorep", scorep={"mode": "preload"})).variables
    baseline = instrumentation(ProfilerOptions(profiler="scorep"), baseline=True)
    assert baseline.variables["SCOREP_WRAPPER"] == "off"


def test_options_take_text_in_any_case_and_refuse_unknown_keys():
    options = ProfilerOptions(profiler="VTune", scorep={"trace": "yes", "counters": "PAPI_A, PAPI_B"})
    assert (options.profiler, options.scorep.trace) == ("vtune", True)
    assert options.scorep.counters == ("PAPI_A", "PAPI_B")
    assert ProfilerOptions(nsys={"trace": "mpi,cuda"}).nsys.trace == ("mpi", "cuda")
    with pytest.raises(ValidationError, match="colect"):
        ProfilerOptions(vtune={"colect": "hotspots"})
