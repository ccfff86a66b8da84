"""Small outputs of VTune, APS, Nsight Systems, TALP and Intel's compilers, written by the formats' rules."""

import csv
import html
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from popassess import profiles
from popassess.core.context import Shape
from popassess.metrics import assess

SAMPLES = Path(__file__).parents[1] / "data/vendors"
TEMPLATE = "solve<Grid<double, 3>, std::pair<int, int>>::operator()"
THREAD_COLUMNS = ["Process", "PID", "Thread", "Module", "CPU Time"]
FUNCTION_COLUMNS = ["Function", "CPU Time", "CPU Time:Effective Time", "CPU Time:Spin Time", "Module"]


def point_of(path, **shape):
    (point,) = assess([profiles.read(path, Shape(**shape))]).points
    return point


def codes_of(path, **shape):
    return {notice.code for notice in profiles.read(path, Shape(**shape)).notices}


def times_of(point):
    return {region.name: round(region.time_s, 6) for region in point.regions}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def delimited(columns, rows, delimiter="\t"):
    text = io.StringIO()
    cells = [[f"{cell:.6f}" if isinstance(cell, float) else cell for cell in row] for row in rows]
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([columns, *cells])
    return text.getvalue()


def aligned(columns, rows, indent=""):
    cells = [[f"{cell:.3f}s" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(columns, *cells, strict=True)]
    numeric = [isinstance(cell, float) for cell in rows[0]]

    def line(texts, right):
        padded = (t.rjust(w) if r else t.ljust(w) for t, w, r in zip(texts, widths, right, strict=True))
        return indent + "  ".join(padded) + "\n"

    left = [False] * len(widths)
    return (
        line(columns, left) + line(["-" * w for w in widths], left) + "".join(line(c, numeric) for c in cells)
    )


def summary_entries(elapsed, extra=(), host="n1", start="10:00:00", cpus=64):
    """Depth, name and value; a value that is a pair of columns and rows is a table."""
    return [
        (0, "Elapsed Time", elapsed),
        *extra,
        (0, "Collection and Platform Info", ""),
        (1, "Application Command Line", "./app --size 3"),
        (1, "Computer Name", host),
        (1, "Collection start time", f"{start} 01/02/2025 UTC"),
        (1, "Collection stop time", f"{start[:-2]}30 01/02/2025 UTC"),
        (1, "Collector Type", "Driverless Perf per-process sampling"),
        (1, "CPU", ""),
        (2, "Name", "A processor"),
        (2, "Frequency", "2.000 GHz"),
        (2, "Logical CPU Count", str(cpus)),
    ]


def summary_csv(entries, delimiter="\t"):
    rows = []
    for depth, name, value in entries:
        if isinstance(value, tuple):
            rows += [[depth, name, ""], *([depth, *row] for row in [value[0], *value[1]])]
        else:
            rows.append([depth, name, value])
    return delimited(["Hierarchy Level", "Metric Name", "Metric Value"], rows, delimiter)


def summary_text(entries):
    text = ""
    for depth, name, value in entries:
        indent = "    " * depth
        if isinstance(value, tuple):
            text += f"\n{indent}{name}\n{aligned(*value, indent)}"
        elif value:
            text += f"{indent}{name}: {f'{value:.3f}s' if isinstance(value, float) else value}\n"
            text += f"{indent} | Some advice: 1\n"
        else:
            text += f"{indent}{name}\n"
    return text


def summary_html(entries):
    def span(style, cell):
        return (
            f'<span class="{style}">{f"{cell:.3f}s" if isinstance(cell, float) else html.escape(cell)}</span>'
        )

    text, opened = '<html><body><div class="brand">VTune<sup>&trade;</sup> Profiler 2025.1.0</div>', 0
    for depth, name, value in entries:
        text += "</li></ul>" * (opened - depth) + "<ul><li>" + span("metric-name", f"{name}:\n  ")
        opened = depth + 1
        if isinstance(value, tuple):
            rows = (
                "".join(f"<td>{span('table-value', cell)}</td>" for cell in row)
                for row in [value[0], *value[1]]
            )
            text += '<span class="metric-value"/><table><tr>' + "</tr><tr>".join(rows) + "</tr></table>"
        else:
            text += span("metric-value", value)
    return text + "</li></ul>" * opened + "</body></html>\n"


def rank_rows(rank, *threads):
    """Each thread is its seconds by module."""
    pid = 1000 + 100 * rank
    return [
        [f"app (rank {rank})", pid, f"app (TID: {pid + number})", module, float(seconds)]
        for number, modules in enumerate(threads)
        for module, seconds in modules.items()
    ]


def vtune_result(folder, rows, elapsed=10.0, extra=(), **platform):
    write(folder / "exports/summary.tsv", summary_csv(summary_entries(elapsed, extra, **platform)))
    write(folder / "exports/threads.tsv", delimited(THREAD_COLUMNS, rows))
    return folder


def mpi_run(folder, name="res", useful=(8, 6, 4, 2), start="10:00:00"):
    """Two ranks on each node, which spin in MPI for the rest of 10 s."""
    for node in range(len(useful) // 2):
        rows = [["srun", 7, "srun (TID: 7)", "libc.so.6", 0.5]]
        for rank in (2 * node, 2 * node + 1):
            rows += rank_rows(
                rank, {"app": useful[rank], "libmpi.so.40": 9 - useful[rank], "mca_btl_sm.so": 1}
            )
        vtune_result(folder / f"{name}.n{node}", rows, 10.0 - node / 100, host=f"n{node}", start=start)
    return folder


def database(path, tables):
    """`tables` maps `name(columns)` to rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF; BEGIN")
        for table, rows in tables.items():
            connection.execute(f"CREATE TABLE {table}")
            marks = ", ".join("?" * (table.count(",") + 1))
            connection.executemany(f"INSERT INTO {table.partition('(')[0]} VALUES ({marks})", rows)
    return path


def dicer(path, schema=225):
    """Three threads over 4 s at 2 GHz: 4 s and 1 s useful, 2 s in libgomp, and one never sampled."""
    seconds = [(1, 1, 4), (2, 1, 1), (2, 2, 2)]
    per_second = {1: 2e9, 2: 3e9, 3: 1.5e9}
    cache = (
        "_cache_grouper_data4_dd_thread_detailed_summary_thread_module(dd_thread,"
        " pmu_data_attr_callsite_bottom_user_cs_code_loc_mod_seg_mod_file, pmu_data_attr_event_type,"
        " pmu_data_scale, pmu_data_count)"
    )
    events = ["CPU_CLK_UNHALTED.REF_TSC", "INST_RETIRED.ANY", "CPU_CLK_UNHALTED.THREAD"]
    tables = {
        "dd_context_value(key, value)": [("__internal@schemaMinor@version", schema)],
        "global_elapsed_time_data(start_tsc, end_tsc)": [(10**15, 10**15 + 4 * 10**10)],
        "dd_core_frequency(freq_hz)": [("2000000000",)],
        "dd_hw_node(machine_name, context_count)": [("n1", 8)],
        "dd_process(name, pid)": [("app", 50)],
        "dd_thread(thread_id, process, name, ignored)": [(50 + n, 1, f"t{n}", None) for n in range(3)],
        "dd_module_file(bin_name)": [("app",), ("libgomp.so.1.0.0",)],
        "dd_sample_event_name(value)": [(name,) for name in events],
        "dd_sample_event_type(name, events_per_sample)": [(n, 10**7) for n in per_second],
        cache: [(t, m, e, 1, s * rate) for t, m, s in seconds for e, rate in per_second.items()],
    }
    return database(path, tables)


def nsys_export(path, rank=None, size=1, mpi=(), cuda=(), kernels=(), copies=(), ranges=(), **more):
    """Events are (start, end, name) in milliseconds; a fourth value is another thread, or a device."""
    process = (1 << 24 | 500 + (rank or 0)) << 24
    names = {}

    def rows(events, base):
        return [
            (start * 10**6, end * 10**6, base + sum(other), names.setdefault(name, len(names) + 1))
            for start, end, name, *other in events
        ]

    tables = {
        "MPI_OTHER_EVENTS(start, end, globalTid, textId)": rows(mpi, process + 1),
        "CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, nameId)": rows(cuda, process + 1),
        "CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, demangledName, shortName, globalPid)": [
            (*row, names.setdefault(event[2].partition("<")[0], len(names) + 1), process)
            for event, row in zip(kernels, rows(kernels, 0), strict=True)
        ],
        "CUPTI_ACTIVITY_KIND_MEMCPY(start, end, deviceId, bytes, globalPid)": [
            (*row[:3], 1000, process) for row in rows(copies, 0)
        ],
        "CUPTI_ACTIVITY_KIND_MEMSET(start, end, deviceId, bytes, globalPid)": [
            (*row[:3], 1000, process) for row in rows(more.get("memsets", ()), 0)
        ],
        "NVTX_EVENTS(start, end, globalTid, textId, text, eventType)": [
            (*row, None, 59) for row in rows(ranges, process + 1)
        ],
        "MPI_RANKS(globalTid, rank)": [] if rank is None else [(process + 1, rank)],
        "MPI_COMMUNICATORS(size)": [] if rank is None else [(size,)],
        "TARGET_INFO_GPU(id, name, uuid)": [(0, "Model", more.get("uuid", f"gpu-{rank}"))],
        "TARGET_INFO_SESSION_START_TIME(utcEpochNs)": [(10**18 + more.get("late_ms", 0) * 10**6,)],
        "TARGET_INFO_SYSTEM_ENV(name, value)": [("DeviceEnvironment", "TOKEN=hunter2")],
        "ANALYSIS_DETAILS(duration)": [(10**9,)],
        "META_DATA_EXPORT(name, value)": [("EXPORT_PRODUCT_VERSION", "2025.1")],
        "StringIds(id INTEGER PRIMARY KEY, value)": [
            (0, "TOKEN=hunter2"),
            *((n, t) for t, n in names.items()),
        ],
    }
    return database(path, {table: held for table, held in tables.items() if held})


def between_init_and_finalize(*calls):
    """The window is from 100 ms to 900 ms."""
    return [(10, 100, "MPI_Init"), *calls, (900, 950, "MPI_Finalize")]


def aps_summary(ranks=4, threads=None, mpi="2.50"):
    return (
        "| Summary information\n|------------\n  Application                   : app\n"
        f"  Number of ranks               : {ranks}\n  Ranks per node                : 2\n"
        + (f"  OpenMP threads number per Rank: {threads}\n" if threads else "")
        + "|\n  Elapsed Time:          10.00 s\n  IPC Rate:          1.50\n"
        f"  MPI Time:          {mpi} s       25.00% of Elapsed Time\n| Advice: none\n"
        "    MPI Imbalance:     N/A*\n    Top 5 MPI functions (avg time):\n"
        "        MPI_Wait:      2.00 s       20.00% of Elapsed Time\n"
    )


def aps_metrics(mpi=(1, 2, 3, 4)):
    head = "| Metric Table%\n|-----\nMetric Name    Node Name    Rank    Metric Value   Outlier Type\n"
    rows = [
        f"MPI Time, s    n{rank // 2}    {rank}    {seconds:.2f}    None\n"
        for rank, seconds in enumerate(mpi)
    ]
    return head + "".join(reversed(rows))


def talp_json(**changes):
    """Four ranks over 10 s, with 8, 6, 4 and 2 s of useful time."""
    region = {
        "numCpus": 4,
        "numMpiRanks": 4,
        "numNodes": 1,
        "instructions": 6e10,
        "cycles": 4e10,
        "elapsedTime": 10e9,
        "usefulTime": 20e9,
        "mpiTime": 20e9,
        "minMpiNormdProc": 2e9,
        "parallelEfficiency": 0.5,
    }
    return json.dumps({"dlbVersion": "3.6.0", "Application": {"Global": region | changes}}, indent=1)


CLASSIC_REPORT = """\
Begin optimization report for: step(double *, int)

LOOP BEGIN at grid.c(10,3) inlined into main.c(5,1)
   remark #15542: loop was not vectorized: inner loop was already vectorized
   LOOP BEGIN at grid.c(11,5)
      remark #15305: vectorization support: vector length 8
      remark #15300: LOOP WAS VECTORIZED
      remark #15478: estimated potential speedup: 3.250
   LOOP END
   LOOP BEGIN at grid.c(11,5)
   <Remainder loop for vectorization>
      remark #15335: remainder loop was not vectorized: vectorization possible but seems inefficient
   LOOP END
LOOP END
"""
ICX_REPORT = """\
Global optimization report for : relax

LOOP BEGIN at C:\\my src (new)\\relax.c (23, 13)
    remark #15344: Loop was not vectorized: vector dependence prevents vectorization
    remark #15346: vector dependence: assumed FLOW dependence between (25:3) and (25:9)
LOOP END

LOOP BEGIN
    remark #25438: Loop unrolled without remainder by 8
LOOP END
"""
