"""Regions that overlap without nesting, as hand-placed timers do."""

import pytest
from otf2 import MeasurementMode, Paradigm, RegionRole

from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.cubes import by_region
from tests.helpers.made_profiles import codes, values_of
from tests.helpers.paths import RECORDED
from tests.helpers.traces import Run, both_engines  # noqa: F401


def test_two_ranks_with_overlapping_timers_give_their_efficiencies():
    (point,) = assess([read(RECORDED.parent / "overlapping-regions")]).points

    found = values_of(point, "parallel_efficiency", "load_balance", "communication_efficiency")
    assert (point.label, point.runtime_s, found) == ("2x1", 2, pytest.approx([0.75, 0.75, 1]))


@pytest.mark.usefixtures("both_engines")
def test_each_region_lasts_from_its_own_enter_to_its_own_leave(tmp_path):
    run = Run(tmp_path, 1)
    regions = {name: run.define.region(name) for name in "abc"}
    for seconds, event in enumerate(["enter a", "enter b", "enter c", "leave a", "leave b", "leave c"], 1):
        kind, name = event.split()
        run.ranks[0].event(kind, regions[name]).idle(seconds)

    profile = run.read()

    assert by_region(profile) == pytest.approx({"(outside any region)": 0, "a": 1, "b": 2, "c": 12})
    points = [assess([profile], focus=name).points[0] for name in "abc"]
    assert [point.runtime_s for point in points] == pytest.approx([6, 9, 12])
    assert {region.visits for region in points[0].regions} == {1}


def test_untied_tasks_that_interleave_are_refused(tmp_path):
    run = Run(tmp_path, 1)
    a, b = (
        run.define.region(name, paradigm=Paradigm.OPENMP, region_role=RegionRole.TASK_UNTIED) for name in "ab"
    )
    run.ranks[0].event("enter", a).event("enter", b).idle(1).event("leave", a).event("leave", b)
    with pytest.raises(ProfileError, match="untied tasks whose regions overlap"):
        run.read()


@pytest.mark.usefixtures("both_engines")
def test_time_with_recording_off_is_not_taken_for_work(tmp_path):
    run = Run(tmp_path, 2)
    for rank in run.ranks:
        rank.event("measurement_on_off", MeasurementMode.ON).work(1).collective("Barrier")
        rank.event("measurement_on_off", MeasurementMode.OFF).idle(3)
        rank.event("measurement_on_off", MeasurementMode.ON).work(1)

    assessment = assess([run.read()])

    assert (codes(assessment), assessment.points[0].value("parallel_efficiency")) == (["recording_off"], None)
