"""APS's HTML page, alone and beside other reports."""

import pytest

from popassess import profiles
from popassess.core.errors import ProfileError
from tests.helpers.vendors import SAMPLES, aps_metrics, aps_summary, point_of, times_of, write

PAGE_2020 = (SAMPLES / "aps-2020.html").read_text()


def page(elapsed=10, info=""):
    """The later form, which is no JSON. The run is that of `aps_summary`."""
    return f"""<html><head><title>APS report</title></head><script>var json={{
    "INFO":{{"APPLICATION_NAME":"app,]","NUM_RANKS":"4","STAT_FILES":"/a/aps_result_{elapsed}/",{info}}},
    "ELAPSED_TIME":{{"name":"Elapsed Time","value":{elapsed}.00,"unit":"s","rangeMax":Infinity}},
    "MPI_TIME_PERC":{{"name":"MPI Time","value":25.00,"unit":"%"}},
    "MPI_TIME":{{"name":"MPI Time","value":2.50,"unit":"s","minValue":1.00,"minValueSource":"Rank 0",
      "histogram":[{{"value":1}},]}},
    "MPI_HOTSPOT_1":{{"name":"MPI_Wait","value":20.00,"unit":"%","postfix":"of Elapsed Time"}},
    }};</script></html>"""


def test_the_page_of_2020_gives_parallel_efficiency():
    point = point_of(SAMPLES / "aps-2020.html")
    assert (point.label, point.nodes, point.runtime_s) == ("8x1", 2, 200)
    assert (point.value("parallel_efficiency"), point.value("load_balance")) == (0.75, None)


def test_a_later_page_gives_the_split_and_the_calls(tmp_path):
    point = point_of(write(tmp_path / "aps.html", page()))
    assert (point.value("load_balance"), point.value("communication_efficiency")) == pytest.approx(
        (7.5 / 9, 0.9)
    )
    assert times_of(point) == {"[outside MPI]": 30, "MPI_Wait": 8, "[other MPI]": 2}
    assert point.runs[0].program == "app,]"


def test_the_page_of_a_threaded_run_gives_only_the_mpi_level(tmp_path):
    point = point_of(write(tmp_path / "aps.html", page(info='"NUM_OMP_THREADS":"2"')))
    assert (point.label, point.value("parallel_efficiency"), point.value("load_balance")) == (
        "4x2",
        None,
        None,
    )
    assert point.value("mpi_load_balance") == pytest.approx(7.5 / 9)


@pytest.mark.parametrize("other", [aps_summary(), aps_metrics(), page()])
def test_a_page_and_another_report_of_its_run_are_one_run(tmp_path, other):
    write(tmp_path / "aps.html", page())
    write(tmp_path / "other", other)
    assert len(profiles.find_runs(tmp_path.iterdir())) == 1
    assert point_of(tmp_path).value("load_balance") == pytest.approx(7.5 / 9)


def test_a_flat_series_has_each_run_once(tmp_path):
    for name, text in {
        "a.html": page(),
        "a.txt": aps_summary(),
        "b.html": page(20),
        "c.html": page(20),
    }.items():
        write(tmp_path / name, text)
    write(tmp_path / "aps_result_20/stat-0.bin", "")
    assert [run.name for run in profiles.find_runs([tmp_path])] == ["a.txt", "b.html"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PAGE_2020[:500], "cut short"),
        (PAGE_2020.replace("50.00s", "N/A"), "MPI time of neither"),
        (PAGE_2020.replace("50.00s", "250.00s"), "more MPI time than elapsed"),
    ],
)
def test_a_page_that_cannot_be_trusted_is_refused(tmp_path, text, cause):
    with pytest.raises(ProfileError, match=cause):
        point_of(write(tmp_path / "aps.html", text))
