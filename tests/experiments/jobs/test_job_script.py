"""What the ranks get from a job script on a real Slurm."""

import pytest

from tests.conftest import running_sandbox
from tests.helpers.studies import SLURM_SITE, Case, program_outputs

pytestmark = [pytest.mark.slow, pytest.mark.slurm]


@pytest.mark.parametrize("options", ["--export=NONE", "--export=A=1"])
def test_the_ranks_get_the_jobs_environment_whatever_sbatch_exports(tmp_path, slurm, options):
    keys = {"sbatch_options": options, "setup": "export FROM_SETUP=yes", "points": ["2x2"]}
    case = Case(tmp_path, SLURM_SITE, {"OURS": "1"}, 'echo "$FROM_SETUP $OMP_NUM_THREADS [$OURS]"', **keys)
    assert program_outputs(case.run()) == ["yes 2 []\n" * 2]


def test_each_thread_has_a_core_of_its_own_on_nodes_with_hardware_threads(tmp_path):
    with running_sandbox(SANDBOX_THREADS_PER_CORE="2") as (_, env):
        show = "scontrol -d show job $SLURM_JOB_ID | grep -o 'CPU_IDs=[^ ]*'"
        case = Case(tmp_path, SLURM_SITE | {"exclusive": False}, env, show, points=["1x4"])
        assert program_outputs(case.run()) == ["CPU_IDs=0-7\n"]
        case.change(sbatch_options="--hint=multithread")
        assert program_outputs(case.run()) == ["CPU_IDs=0-3\n"]
