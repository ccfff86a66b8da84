"""Files in the syntax of Cube 4.0."""

import pytest

from popassess.core.errors import ProfileError
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.cubes import edited_recording
from tests.helpers.made_profiles import values_of
from tests.helpers.paths import RECORDED

AS_IN_4_0 = (
    (rb"<attr [^>]*>\n|<mangled_name>.*\n|<role>.*\n|<type>(process|thread)</type>\n", b""),
    (rb"<paradigm>(.*)</paradigm>\n(<url>.*\n)<descr>.*", rb"\2<descr>\1</descr>"),
    (
        rb"(?s)<systemtreenode([^>]*>\n<name>[^<]*</name>\n)<class>node</class>(.*?)</systemtreenode>",
        rb"<node\1\2</node>",
    ),
    (rb"<class>machine</class>", b"<descr>A cluster</descr>"),
    (b"systemtreenode", b"machine"),
    (b"locationgroup", b"process"),
    (rb"(</?)location\b", rb"\1thread"),
    (b"MPI Rank", b"Process"),
)


def test_a_pure_mpi_run_gives_its_efficiencies():
    assessment = assess([read(RECORDED.parent / "cube-4.0")])

    (point,) = assessment.points
    found = values_of(point, "parallel_efficiency", "load_balance", "communication_efficiency")
    assert (point.label, found) == ("4x1", pytest.approx([0.801, 0.869, 0.922], abs=1e-3))
    assert assessment.warnings == ()


@pytest.mark.parametrize("name", ["two_nodes/4x2", "omp_tasks/1x4", "omp_critical/1x4", "preload/4x1"])
def test_threads_nodes_and_tasks_are_read_as_from_a_current_file(tmp_path, name):
    old, new = read(edited_recording(name, tmp_path, *AS_IN_4_0)), read(RECORDED / name / "profile.cubex")

    assert [host.removeprefix("node ") for host in old.hosts] == list(new.hosts)
    assert old.sees_threads == new.sees_threads
    assert assess([old]).points[0].quantities == pytest.approx(assess([new]).points[0].quantities)


def test_a_missing_thread_is_damage(tmp_path):
    file = edited_recording("hybrid/2x2", tmp_path, *AS_IN_4_0, (rb'(?s)<thread Id="1">.*?</thread>', b""))
    with pytest.raises(ProfileError, match="damaged"):
        read(file)
