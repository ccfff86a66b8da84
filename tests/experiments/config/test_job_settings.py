"""Options that would undo the plan are refused, however they are spelt."""

import pytest
from pydantic import ValidationError

from popassess.experiments.config.job_settings import JobSettings

slurm_keys = pytest.mark.parametrize("key", ["sbatch_options", "srun_options"])


@slurm_keys
@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("--arr=1-3", "--array"),
        ("--cpus-per-t=2", "--cpus-per-task"),
        ("--job-n mine", "--job-name"),
        ("--ntasks-per-n=2", "--ntasks-per-node"),
        ("--tasks-per-node=2", "--tasks-per-node"),
        ("--cluster=other", "--clusters"),
        ("--ntasks=2", "--ntasks"),
        ("--mem=1G --req", "--requeue"),
        ("--out=log", "--output"),
        ("-N2", "--nodes"),
        ("-vN2", "--nodes"),
        ("-Ost 5", "--time"),
        ("-W", "--wait"),
        ("-vV", "--version"),
    ],
)
def test_a_reserved_option_is_refused(key, options, name):
    with pytest.raises(ValidationError, match=f"popassess decides {name} itself"):
        JobSettings(**{key: options})


@slurm_keys
@pytest.mark.parametrize(
    "options",
    [
        "--time-min=5 --nodelist=n1 --ntasks-per-core=1 --wait-all-nodes=1 --no-requeue --comment=-N",
        "-Aproject -pnormal -vv -Cintel -wnode1 -x node2 --cpu-bind=cores --open-mode=append",
    ],
)
def test_options_that_only_resemble_one_pass(key, options):
    assert getattr(JobSettings(**{key: options}), key) == tuple(options.split())


@pytest.mark.parametrize("options", ["--export=NONE", "--export A=1", "--expo=PATH,HOME"])
def test_srun_cannot_drop_the_environment(options):
    with pytest.raises(ValidationError, match="the ranks would run without"):
        JobSettings(srun_options=options)
    assert JobSettings(sbatch_options=options, srun_options="--export=ALL,A=1").srun_options


def test_mpiexec_cannot_be_given_another_rank_count():
    with pytest.raises(ValidationError, match="decides -np itself; use `points`"):
        JobSettings(mpiexec_options="--bind-to core -np 4")
    assert JobSettings(mpiexec_options="-npernode 2").mpiexec_options == ("-npernode", "2")
