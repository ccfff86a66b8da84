"""Time in which waiting was not recorded."""

import pytest

from popassess.metrics import assess
from tests.helpers.made_profiles import codes, made


def run(name, seconds):
    return made({"main/solve": [10, 5], "main/solve/MPI_Barrier": [0, 5], f"main/{name}": [seconds] * 2})


@pytest.mark.parametrize(
    ("name", "code"), [("COLLAPSE", "collapsed_paths"), ("MEASUREMENT OFF", "recording_off")]
)
@pytest.mark.parametrize(
    ("seconds", "warns", "withholds"), [(0.05, False, False), (0.3, True, False), (4, True, True)]
)
def test_efficiencies_are_withheld_when_much_of_the_run_is_unrecorded(name, code, seconds, warns, withholds):
    assessment = assess([run(name, seconds)])

    (point,) = assessment.points
    assert codes(assessment) == [code] * warns
    assert (point.runtime_s, point.value("parallel_efficiency") is None) == (10 + seconds, withholds)


def test_a_focus_that_was_recorded_throughout_keeps_its_efficiencies():
    assessment = assess([run("MEASUREMENT OFF", 4)], focus="solve")

    assert (assessment.points[0].value("parallel_efficiency"), codes(assessment)) == (0.75, [])
