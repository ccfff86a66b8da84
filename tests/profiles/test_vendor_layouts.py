"""However the vendors' files are laid out and named, each run counts once and none is lost."""

import os

import pytest

from benchmarks import sized_inputs
from popassess import profiles
from popassess.core.errors import ProfileError
from popassess.metrics import assess
from tests.helpers import vendors as make
from tests.helpers.cubes import SMALL
from tests.helpers.made_profiles import codes
from tests.helpers.vendors import write

FUNCTIONS = make.delimited(["Function", "Module", "CPU Time"], [["solve", "app", 7.0]])
ROWS = make.rank_rows(0, {"app": 5})


def assessed(*paths):
    return assess(map(profiles.read, profiles.find_runs(paths)))


def aps(folder):
    write(folder / "summary.txt", make.aps_summary())
    write(folder / "ranks.txt", make.aps_metrics())


def nsys(folder):
    for rank, name in enumerate(["gpu-a", "gpu-b"]):
        mpi = make.between_init_and_finalize((600, 700, "MPI_Recv"))
        make.nsys_export(folder / f"{name}.sqlite", rank, 2, mpi)


@pytest.mark.parametrize("lay_out", [aps, nsys, make.mpi_run, lambda folder: make.vtune_result(folder, ROWS)])
def test_a_run_counts_once_when_its_files_are_given_too(tmp_path, lay_out):
    lay_out(tmp_path)
    files = [each for each in sorted(tmp_path.rglob("*")) if each.is_file()]
    (alone,) = assessed(tmp_path).points
    assert alone.value("load_balance")
    for paths in (files, [tmp_path, *files], [*files, tmp_path]):
        (point,) = assessed(*paths).points
        assert (point.repeats, point.metrics) == (1, alone.metrics)


@pytest.mark.parametrize(
    ("lay_out", "pattern"),
    [
        (sized_inputs.builtin, "*"),
        (sized_inputs.nsys, "*"),
        (sized_inputs.vtune, "*"),
        (sized_inputs.vtune, "*/*"),
    ],
)
def test_a_runs_folder_is_not_listed_again_for_each_part_that_is_given(
    tmp_path, monkeypatch, lay_out, pattern
):
    listed = []
    for name in ("scandir", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, real=real: listed.append(str(path)) or real(path))
    folders = {parts: tmp_path / str(parts) for parts in (3, 9)}
    for parts, folder in folders.items():
        folder.mkdir()
        lay_out(folder, parts)
        assert len(profiles.find_runs(sorted(folder.glob(pattern)))) == 1
    assert listed.count(str(folders[3])) == listed.count(str(folders[9]))


@pytest.mark.parametrize("place", ["p2.cubex", "series/p2/profile.cubex"])
@pytest.mark.parametrize(
    ("tool", "lay_out"),
    [
        ("aps", lambda folder: write(folder / "summary.txt", make.aps_summary())),
        ("nsys", nsys),
        ("vtune", lambda folder: write(folder / "functions.csv", FUNCTIONS)),
    ],
)
def test_a_report_does_not_hide_another_tools_runs(tmp_path, place, tool, lay_out):
    lay_out(tmp_path)
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    SMALL.write(tmp_path / place)
    assert {point.runs[0].tool for point in assessed(tmp_path).points} == {tool, "scorep"}


def test_each_tools_reports_in_a_shared_folder_are_one_run(tmp_path):
    aps(tmp_path)
    write(tmp_path / "summary.tsv", make.summary_csv(make.summary_entries(10.0)))
    write(tmp_path / "threads.tsv", make.delimited(make.THREAD_COLUMNS, ROWS))
    write(tmp_path / "talp.json", make.talp_json())
    for paths in ([tmp_path], [*tmp_path.iterdir()], profiles.find_runs([tmp_path])):
        points = assessed(*paths).points
        assert sorted((each.runs[0].tool, each.repeats) for each in points) == [
            ("aps", 1),
            ("talp", 1),
            ("vtune", 1),
        ]
        of_tool = {each.runs[0].tool: each for each in points}
        assert of_tool["aps"].value("load_balance") == pytest.approx(7.5 / 9)
        assert of_tool["vtune"].value("parallel_efficiency") == pytest.approx(0.5)


def test_only_the_built_in_profiler_is_asked_about_a_crowded_folder(tmp_path, monkeypatch):
    for module in ("readers", "discovery"):
        monkeypatch.setattr(f"popassess.profiles.{module}.MAX_ENTRIES", 2)
    for name, lay_out in (("builtin", sized_inputs.builtin), ("nsys", sized_inputs.nsys)):
        (tmp_path / name).mkdir()
        lay_out(tmp_path / name, 3)
    assert profiles.read(tmp_path / "builtin").ranks == 3
    with pytest.raises(ProfileError, match="too large to search"):
        profiles.read(tmp_path / "nsys")


def test_a_report_that_a_mail_quotes_reads_as_the_report(tmp_path):
    quoted = "On Monday you wrote:\n" + "".join(f"> > {line}\n" for line in FUNCTIONS.splitlines())
    write(tmp_path / "plain.csv", FUNCTIONS)
    write(tmp_path / "mail.txt", quoted)
    plain, mailed = (assessed(tmp_path / name).points[0].regions for name in ("plain.csv", "mail.txt"))
    assert [region.name for region in mailed] == ["solve"]
    assert mailed == plain


def test_an_aps_report_does_not_hide_those_below_it(tmp_path):
    write(tmp_path / "summary.txt", make.aps_summary())
    write(tmp_path / "results/summary.txt", make.aps_summary(ranks=8))
    assert [point.ranks for point in assessed(tmp_path).points] == [4, 8]


@pytest.mark.parametrize("names", [("run.small", "run.large"), ("run.1", "run.2")])
def test_jobs_that_ran_at_the_same_time_are_not_nodes(tmp_path, names):
    for name, host in zip(names, ("n1", "n2"), strict=True):
        make.vtune_result(tmp_path / name, ROWS, host=host)
    assert len(profiles.find_runs([tmp_path])) == 2


def test_databases_of_one_host_are_not_nodes(tmp_path):
    for name in ("run.t1", "run.t2"):
        make.dicer(tmp_path / name / "dicer.db")
    assert len(profiles.find_runs([tmp_path])) == 2


def test_summaries_that_are_joined_by_their_times_alone_say_so(tmp_path):
    for host in ("n1", "n2"):
        write(tmp_path / f"logs/{host}.out", make.summary_text(make.summary_entries(5.0, host=host)))
    make.mpi_run(tmp_path / "nodes")
    assert "joined_nodes" in make.codes_of(tmp_path / "logs") - make.codes_of(tmp_path / "nodes")


def test_runs_of_unknown_size_are_neither_averaged_nor_scaled(tmp_path):
    for name, elapsed in (("a", 4.0), ("b", 9.0)):
        write(tmp_path / name / "functions.csv", FUNCTIONS)
        write(tmp_path / name / "summary.csv", make.summary_csv(make.summary_entries(elapsed)))
    SMALL.write(tmp_path / "p2.cubex")
    result = assessed(tmp_path)
    assert [(point.label, point.speedup) for point in result.points] == [
        ("1x1 (size unknown: a)", None),
        ("1x1 (size unknown: b)", None),
        ("2x1", 1),
    ]
    assert "inferred_shape" in codes(result)


def test_an_aps_page_says_what_to_export(tmp_path):
    write(tmp_path / "aps.html", "<html><title>Application Performance Snapshot</title></html>")
    with pytest.raises(ProfileError, match=r"(?s)HTML page.*aps --report DIR"):
        assessed(tmp_path)


def test_a_lack_of_memory_names_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("popassess.profiles.talp.region.Tally", lambda: bytearray(1 << 62))
    with pytest.raises(ProfileError, match=r"talp\.json does not fit in memory"):
        assessed(write(tmp_path / "talp.json", make.talp_json()))
