"""VTune's tables and summaries, in each format and as people save them."""

import re

import pytest

from popassess import profiles
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from tests.helpers import vendors as make
from tests.helpers.vendors import FUNCTION_COLUMNS, SAMPLES, TEMPLATE, codes_of, point_of, times_of, write

ROWS = [[TEMPLATE, 1234.5, 1234.5, 0.0, "app"], ["PMPI_Wait", 2.25, 0.25, 2.0, "libmpi.so.12"]]
TIMES = {TEMPLATE: 1234.5, "PMPI_Wait": 2.25}
CSV, SEMICOLONS = (make.delimited(FUNCTION_COLUMNS, ROWS, mark) for mark in ",;")
TEXT = make.aligned(FUNCTION_COLUMNS, ROWS)


def commas(text):
    return re.sub(r"(?<=\d)\.(?=\d{3})", ",", text)


TABLES = {
    "comma": CSV,
    "tab": make.delimited(FUNCTION_COLUMNS, ROWS),
    "colon": make.delimited(FUNCTION_COLUMNS, ROWS, ":"),
    "colon, header unquoted": make.delimited(FUNCTION_COLUMNS, ROWS, ":").replace('"', "", 4),
    "own string": make.delimited(FUNCTION_COLUMNS, ROWS).replace("\t", "$$"),
    "text": TEXT,
    "text with decimal commas": commas(TEXT),
    "text in a log": f"step 1\nElapsed time: 3s\n{TEXT}all done\n",
    "Windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "decimal commas": commas(SEMICOLONS),
    "thousands": commas(SEMICOLONS).replace("1234,5", "1.234,5"),
    "coloured": TEXT.replace("Function", "\x1b[1mFunction\x1b[0m"),
    "pasted": TEXT.replace(" ", "\u00a0"),
    "letter case": CSV.replace("CPU Time", "cpu TIME").replace("Function", "FUNCTION"),
    "empty rows": CSV.replace("\n", "\n\n,,,,\n"),
    "lines above": f"war:Column filter is ON.\n\rvtune: Executing actions 50 %\rRun,,,,\n{CSV}vtune: ok\n",
    "double-spaced": TEXT.replace("\n", "\r\r\n"),
    "labelled text": re.sub("(?m)^(?=.)", "0: ", TEXT),
    "labelled CSV": re.sub("(?m)^(?=.)", "0: ", CSV),
    "after a labelled program": f"0: Elapsed time: 3s\n1: CPU time 2s\n{TEXT}",
    "a row of sums": f"{CSV}Total,1236.75,1234.75,2,\n",
    "sums without a label": f"{CSV},1236.75,1234.75,2,\n",
    "sums under any label": f"{CSV}Yhteensä,1236.8,1234.8,2,\n",
    "sums on top": CSV.replace("\n", "\nSumme,1236.75,1234.75,2,\n", 1),
    "sums and means": f"{CSV}Sum,1236.75,1234.75,2,\nAverage,618.375,617.375,1,\n",
}


def test_a_function_named_sum_is_kept_though_it_takes_half_of_the_time(tmp_path):
    rows = [["solve", 2.0, 2.0, 0.0, "app"], ["sum", 2.0, 2.0, 0.0, "app"]]
    point = point_of(write(tmp_path / "table.csv", make.delimited(FUNCTION_COLUMNS, rows)))
    assert times_of(point) == {"solve": 2, "sum": 2}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_a_table_of_functions_gives_hot_spots_however_it_is_saved(tmp_path, text):
    point = point_of(write(tmp_path / "résumé 1.txt", text))
    assert times_of(point) == TIMES
    assert [region.kind for region in point.regions] == [Kind.USEFUL, Kind.MPI]
    assert (point.runtime_s, point.value("parallel_efficiency")) == (None, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Function;CPU Time;Module\nf;1,234;app\n", "line 2: the comma"),
        ("Function;CPU Time;Module\nf;1,5;app\ng;2.5;app\n", "line 3: '2.5'"),
        ("Function,CPU Time,Module\nf,-1.0,app\n", "not a time"),
        (CSV.replace("1234.500000", "", 1), "line 2: the parts"),
        ("Function,CPU Time,Module\nf,n/a,app\ng,6.0,app\n", "line 2: 'n/a' is not a time"),
        (CSV.replace("0.250000", "N/A"), "line 3: 'N/A' is not a time"),
        (
            "Function  CPU Time\n--------  --------\nf           2.000s\ng              n/a\n",
            "line 4.*no number",
        ),
        (make.summary_text(make.summary_entries(5.0, [(1, "Paused Time", "n/a")])), "how long.*paused"),
        ((SAMPLES / "vtune-no-data.txt").read_text(), "nothing was collected"),
        (make.summary_csv(make.summary_entries(5.0, [(1, "Clockticks", "0")])), "nothing was collected"),
        (CSV[:-20], "line 3.*cut short"),
        (TEXT[:-30], "line 4.*cut short"),
        ("Function;CPU Time;Module\nf;20.119.159;app\n", "line 2.*took its decimal mark for thousands"),
        (
            "Hierarchy Level;Metric Name;Metric Value\n0;Elapsed Time;1.987.664\n",
            "decimal mark for thousands",
        ),
        ('PID,Thread,Module,CPU Time\n7,"a\nb",app,9.0\n8,c,app,1.0\n', "line 2.*damaged"),
        ("PID,Thread,Module,CPU Time\n8,c,app,1.0\n7,app,9.0\n", "line 3.*damaged"),
        (CSV + CSV, "not one run"),
        ("Function,Clockticks,Instructions Retired\nf,10,25\n", "hw-events.*IPC 2.5"),
        ("Index  % CPU Time:Total  CPU Time:Self  CPU Time:Children  Name\n", "gprof-cc"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(tmp_path, text, cause):
    with pytest.raises(ProfileError, match=cause):
        point_of(write(tmp_path / "t.csv", text))


def test_a_small_share_of_a_large_node_is_still_activity(tmp_path):
    text = (SAMPLES / "vtune-no-data.txt").read_text().replace("0.000 out of 8", "0.090 out of 256")
    assert point_of(write(tmp_path / "summary.txt", text)).runtime_s == 2.5


def test_neither_the_environment_nor_a_password_is_copied(tmp_path):
    summary = make.summary_text(make.summary_entries(5.0, [(1, "CPU Time", 4.0), (0, "KEY=me", "77hunter2")]))
    profile = profiles.read(write(tmp_path / "job.out", summary.replace("--size 3", "--password hunter2")))
    assert profile.provenance["command"] == "./app --password ***"
    assert "hunter2" not in repr(profile)


def test_a_logs_own_numbers_below_a_table_are_not_rows(tmp_path):
    text = "Function,Module,CPU Time\nf,app,2.5\nsolver restarts\nstep,1\n"
    assert times_of(point_of(write(tmp_path / "job.out", text))) == {"f": 2.5}


def test_utf_16_is_named(tmp_path):
    (tmp_path / "t.csv").write_text(CSV, encoding="utf-16")
    with pytest.raises(ProfileError, match="UTF-16"):
        point_of(tmp_path / "t.csv")


def test_the_old_column_names_split_spinning_from_work(tmp_path):
    columns = ["Thread", "CPU Time", "Spin Time", "Spin Time:Communication (MPI)", "Overhead Time"]
    text = make.aligned(columns, [["a (TID: 1)", 10.0, 3.0, 2.0, 1.0]])
    expected = {"[application]": 6, "[MPI]": 2, "[spinning]": 1, "[threading overhead]": 1}
    assert times_of(point_of(write(tmp_path / "t.txt", text))) == expected


def hotspots(runtime_module="libgomp.so.1", spin=10.0, others=0.5):
    rows = [[TEMPLATE, "app", 30.0 - others], ["wait", runtime_module, 10.0], ["[Others]", "N/A", others]]
    return make.summary_entries(
        12.0,
        [
            *[(1, "CPU Time", 40.0), (2, "Effective Time", 40.0 - spin), (2, "Spin Time", spin)],
            *[(3, "Imbalance or Serial Spinning", spin), (1, "Instructions Retired", "1,200,000")],
            *[(1, "Back-End Bound", "40.5%"), (2, "Memory Bound", "30.0%")],
            *[(1, "Total Thread Count", "4"), (1, "Paused Time", 2.0)],
            (0, "Top Hotspots", (["Function", "Module", "CPU Time"], rows)),
            (0, "Effective CPU Utilization", "50.0% (3.900 out of 8)"),
        ],
    )


TEXT_SUMMARY = make.summary_text(hotspots())
SUMMARIES = {
    "text": TEXT_SUMMARY,
    "csv": make.summary_csv(hotspots(), ","),
    "html": make.summary_html(hotspots()),
    "double-spaced": TEXT_SUMMARY.replace("\n", "\n\n"),
    "after a labelled program": f"0: Elapsed time: 99s\n{TEXT_SUMMARY}",
    "log": f"Elapsed Time: 99s\n\rvtune: Executing actions 75 % Generating a report    {TEXT_SUMMARY}bye\n",
    "labelled log": "".join(f" 0: {line}\n 1: step\n" for line in TEXT_SUMMARY.splitlines()),
    "decimal commas": commas(make.summary_csv(hotspots(), ";").replace("1,200,000", "1200000")).replace(
        ".5%", ",5%"
    ),
}


@pytest.mark.parametrize("text", SUMMARIES.values(), ids=SUMMARIES)
def test_a_summary_gives_the_same_in_every_format(tmp_path, text):
    point = point_of(write(tmp_path / "summary", text))
    assert (point.label, point.runtime_s, times_of(point)[TEMPLATE]) == ("1x4", 10, 29.5)
    assert (point.value("parallel_efficiency"), point.value("load_balance")) == (pytest.approx(0.75), None)
    indicators = {each.name: (each.value, each.group) for each in point.node_level.indicators}
    assert indicators["Back-End Bound"] == (40.5, "Top-down")
    assert indicators["Instructions Retired"][0] == 1_200_000


@pytest.mark.parametrize("module", ["libgomp.so.1", "libmpi.so.40"])
def test_effective_time_that_hides_a_runtime_is_not_useful_time(tmp_path, module):
    few, many = (make.summary_text(hotspots(module, spin=0.0, others=others)) for others in (0.5, 9.0))
    shape = {"ranks": 1, "threads": 4}
    assert point_of(write(tmp_path / "a", few), **shape).value("parallel_efficiency") == pytest.approx(0.75)
    assert point_of(write(tmp_path / "b", many), **shape).value("parallel_efficiency") is None


def test_a_log_may_hold_several_runs_or_the_nodes_of_one(tmp_path):
    def log(name, **second):
        entries = [make.summary_entries(5.0), make.summary_entries(7.0, **second)]
        return write(tmp_path / name, "".join(map(make.summary_text, entries)))

    runs, nodes = log("runs", start="12:00:00"), log("nodes", host="n2")
    assert (point_of(runs).runtime_s, point_of(nodes).runtime_s) == (5, 7)
    assert "several_summaries" in codes_of(runs) - codes_of(nodes)
    found = profiles.find_runs([runs, nodes])
    assert [(run.name, point_of(run).runtime_s) for run in found] == [
        ("runs#1", 5),
        ("runs#2", 7),
        ("nodes", 7),
    ]
    assert "several_summaries" not in codes_of(found[0])
    with pytest.raises(ProfileError, match="no run number 3"):
        point_of(tmp_path / "runs#3")


def test_the_openmp_analysis_splits_serial_code_from_regions(tmp_path):
    entries = [
        (0, "Effective CPU Utilization", "31.2% (2.500 out of 8 logical CPUs)"),
        *[(1, "Serial Time (outside parallel regions)", "2.000s (20.0%)"), (1, "Parallel Region Time", 8.0)],
        *[(1, "Total Thread Count", "4"), (1, "Spin and Overhead Time", "1.000s (3.8% of CPU Time)")],
    ]
    point = point_of(write(tmp_path / "s.html", make.summary_html(make.summary_entries(10.0, entries))))
    assert point.value("parallel_efficiency") == pytest.approx(0.625)
    assert point.runs[0].quantities["serial_idle_mean"] == pytest.approx(1.5)


def offload(*adapters):
    engines = [[name, "Render and GPGPU", 6.0] for name in adapters]
    tasks = [["zeEventHostSynchronize", 7.0, "3"], ["cleanup", 9.0, "1"]]
    return make.summary_entries(
        10.0,
        [
            (1, "GPU Time, % of Elapsed time", "60.0%"),
            (2, "GPU Time, % of Elapsed time", (["GPU Adapter", "GPU Engine", "GPU Time"], engines)),
            (0, "Hottest Host Tasks", (["Host Task", "Task Time", "Task Count"], tasks)),
            (
                0,
                "Hottest GPU Computing Tasks",
                (
                    ["Computing Task", "Total Time", "Execution Time"],
                    [["k", 5.0, 4.0], ["[Others]", 1.0, 0.5]],
                ),
            ),
        ],
    )


@pytest.mark.parametrize(
    "render",
    [
        make.summary_text,
        make.summary_csv,
        make.summary_html,
        lambda entries: make.summary_text(entries).upper(),
        lambda entries: make.summary_csv(entries).lower(),
    ],
)
def test_a_gpu_summary_gives_both_trees(tmp_path, render):
    point = point_of(write(tmp_path / "one", render(offload("GPU 0"))))
    assert point.value("offload_efficiency") == pytest.approx(0.3)
    assert point.value("device_parallel_efficiency") == pytest.approx(0.45)
    assert point.value("device_communication_efficiency") == pytest.approx(0.75)
    assert [(kernel.name.lower(), kernel.time_s) for kernel in point.kernels] == [("k", 4)]
    two = point_of(write(tmp_path / "two", render(offload("GPU 0", "GPU 1"))))
    assert "between GPUs" in two.metrics["device_load_balance"].reason


TOP_DOWN = f"""\
Function Stack,CPU Time:Self,Module
Total,0.0,
 main,1.0,a
  "{TEMPLATE}",3.0,a
  g,0.0,a
   h,2.0,a
"""
CALL_STACKS = make.aligned(
    ["Function", "Function Stack", "CPU Time", "Module"],
    [["h", "", 5.0, "a"], ["", "g", 2.0, "a"], ["", "main", 0.0, "a"], ["", "main", 3.0, "a"]],
)


@pytest.mark.parametrize(
    ("text", "paths", "total"),
    [
        (TOP_DOWN, [(("main", TEMPLATE), 3), (("main", "g", "h"), 2), (("main",), 1)], 6),
        (CALL_STACKS, [(("main", "h"), 3), (("main", "g", "h"), 2)], 5),
        (CALL_STACKS.replace("\n", "\n\n"), [(("main", "h"), 3), (("main", "g", "h"), 2)], 5),
    ],
)
def test_stacks_give_the_heaviest_paths(tmp_path, text, paths, total):
    point = point_of(write(tmp_path / "stacks", text))
    assert [(path.frames, path.time_s) for path in point.node_level.hot_paths] == paths
    assert sum(times_of(point).values()) == total


def test_source_lines_give_hot_lines(tmp_path):
    rows = [["a.c", "7", 1.0], ["b.c", "12", 2.0], ["[Unknown]", "[Unknown]", 4.0]]
    point = point_of(write(tmp_path / "l", make.aligned(["Source File", "Source Line", "CPU Time"], rows)))
    assert [(each.file, each.line) for each in point.node_level.hot_lines] == [("b.c", 12), ("a.c", 7)]


@pytest.mark.parametrize("render", [make.aligned, make.delimited])
def test_a_header_may_share_its_line_with_the_progress_text(tmp_path, render):
    table = render(["Function", "CPU Time"], [["flux", 4.0], ["halo", 1.0]])
    progress = "amplxe: Executing actions 50 % Generating a report" + " " * 29
    file = write(tmp_path / "pasted", f"{progress}{table}amplxe: Executing actions 100 % done   \n")
    assert times_of(point_of(file)) == {"flux": 4, "halo": 1}


def test_rows_without_samples_do_not_end_a_text_table(tmp_path):
    rows = [["flux", 4.0, 0.0], ["init", "", ""], ["finish", "", ""], ["halo", 1.0, 0.0]]
    file = write(tmp_path / "t.txt", make.aligned(["Function", "CPU Time", "Spin Time"], rows))
    assert times_of(point_of(file)) == {"flux": 4, "halo": 1}
