"""Each thread gets a core of its own, unless the site or the study says otherwise."""

import pytest

from popassess.experiments.config.site import Site
from popassess.experiments.config.study import Study
from popassess.experiments.jobs.launcher import core_directives
from popassess.experiments.planning.plan import make_plan

HINT = ("--hint=nomultithread",)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, HINT),
        ({"points": [4], "pinning": "cores", "exclusive": False}, HINT),
        ({"srun_options": "--hint nomultithread --threads=8"}, HINT),
        ({"sbatch_options": "--ntasks-per-core=1"}, ("--threads-per-core=1",)),
        ({"sbatch_options": "--sockets-per=1"}, ("--threads-per-core=1",)),
        ({"sbatch_options": "--hint=multithread"}, ()),
        ({"sbatch_options": "--ntasks-per-core=2"}, ()),
        ({"sbatch_options": "-B 1:4:2"}, ()),
        ({"srun_options": "--threads-per 2"}, ()),
        ({"points": ["1x8"]}, ()),
    ],
)
def test_slurm_is_asked_for_whole_cores(keys, expected):
    site = Site(scheduler="slurm", cores_per_node=4)
    study = Study(**{"code": "a", "command": "true", "points": ["2x2"], **keys})
    assert core_directives(make_plan(study, site).runs[0].recipe, site) == expected
