"""`popassess doctor`, on this computer and through a real Slurm."""

import pytest

from popassess.experiments.doctor.check import Verdict
from popassess.experiments.doctor.node import check_node
from popassess.experiments.profilers.options import ProfilerOptions
from tests.helpers.cli import popassess
from tests.helpers.profilers import mpich_bin, with_stand_ins

SLURM_SITE = {"scheduler": "slurm", "cores_per_node": 4, "mpi_plugin": "pmix", "poll_interval": "1s"}
HEALTHY = {"host": "n1", "counters": "yes", "perf_event_paranoid": "-1", "tool:vtune": "/bin/vtune"}


def doctor(folder, study=None, site=None, **variables):
    words = []
    for name, keys, before in (("study.yaml", study, []), ("site.yaml", site, ["--site"])):
        if keys:
            (folder / name).write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
            words += [*before, name]
    done = popassess("doctor", *words, cwd=folder, env=variables)
    assert "Traceback" not in done.stderr
    assert not list(folder.glob(".popassess-doctor-*"))
    return done


def study_of(command="lmp", **keys):
    return {"code": "a", "command": command, "points": "[1, 8]", **keys}


@pytest.mark.parametrize(
    ("facts", "options", "verdict", "fix"),
    [
        ({"yama/ptrace_scope": "1"}, {"profiler": "vtune"}, Verdict.FAILED, "ptrace_scope=0"),
        (
            {"yama/ptrace_scope": "1"},
            {"profiler": "vtune", "vtune": {"sampling": "hw"}},
            Verdict.NOTE,
            "scope=0",
        ),
        ({"counters": "forbidden"}, {}, Verdict.NOTE, "perf_event_paranoid=2"),
        ({"governor": "powersave"}, {}, Verdict.NOTE, "--cpu-freq"),
        ({"clock": "hpet"}, {}, Verdict.NOTE, "TSC"),
        ({}, {"profiler": "nsys"}, Verdict.FAILED, "`modules`"),
    ],
)
def test_a_nodes_settings_are_judged_for_the_chosen_profiler(facts, options, verdict, fix):
    checks = check_node(HEALTHY | facts, ProfilerOptions(**options))
    (finding,) = (check for check in checks if check.verdict is not Verdict.OK)
    assert finding.verdict is verdict
    assert fix in finding.fix


@pytest.mark.slow
def test_this_computer_passes(tmp_path):
    done = doctor(tmp_path)
    assert done.returncode == 0, done.stdout
    assert "mpiexec starts 2 ranks that find each other" in done.stdout
    assert "builtin measured a small MPI program" in done.stdout


@pytest.mark.slow
def test_a_missing_program_and_compiler_are_both_named(tmp_path):
    done = doctor(tmp_path, study_of("no-program"), {"mpicc": "no-cc"})
    assert done.returncode == 1
    assert "FAILED  Program: no-program was not found" in done.stdout
    assert "FAILED  MPI: no-cc failed" in done.stdout


@pytest.mark.slow
def test_an_mpicc_of_another_mpi_is_blamed_and_not_the_launcher(tmp_path):
    done = doctor(tmp_path, study_of(), {"mpicc": mpich_bin() / "mpicc"})
    assert done.returncode == 1
    assert "FAILED  MPI: /usr/bin/lmp is linked to" in done.stdout
    assert "to mpicc.openmpi" in done.stdout
    assert "MPI launch" not in done.stdout


@pytest.mark.slow
def test_a_missing_module_is_named(tmp_path):
    done = doctor(tmp_path, study_of(modules="no-such/1.0"))
    assert done.returncode == 1
    assert "FAILED  Modules" in done.stdout


@pytest.mark.slow
@pytest.mark.slurm
def test_a_cluster_passes_with_its_profiler(tmp_path, slurm):
    done = doctor(tmp_path, study_of(profiler="vtune"), SLURM_SITE, PATH=with_stand_ins())
    assert "srun starts 2 ranks that find each other" in done.stdout
    assert "vtune measured a small MPI program" in done.stdout


@pytest.mark.slow
@pytest.mark.slurm
def test_a_plugin_that_starts_separate_copies_is_caught(tmp_path, slurm):
    done = doctor(tmp_path, site=SLURM_SITE | {"mpi_plugin": "none", "mpicc": mpich_bin() / "mpicc"})
    assert done.returncode == 1
    assert "The MPI world size is 1, not 2" in done.stdout
    assert "Fix: Set `mpi_plugin`" in done.stdout


@pytest.mark.slow
@pytest.mark.slurm
@pytest.mark.parametrize(
    ("keys", "finding"),
    [
        ({"partition": "gpu"}, "one of: compute, debug"),
        ({"partition": "debug,gpu"}, "no partition gpu"),
        ({"cores_per_node": 64}, "have 4 cores"),
    ],
)
def test_a_site_that_slurm_contradicts_gets_no_job(tmp_path, slurm, keys, finding):
    done = doctor(tmp_path, site=SLURM_SITE | keys)
    assert done.returncode == 1
    assert finding in done.stdout
    assert "MPI" not in done.stdout
