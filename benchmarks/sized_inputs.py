"""Input for each reader, of any size along one dimension. Each writer fills an empty folder."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.cubex_writer import Call, Cubex, Metric
from benchmarks.recording_writer import Ring

_MPI_CALLS = ("MPI_Allreduce", "MPI_Wait", "MPI_Isend", "MPI_Irecv")


def cube(folder: Path, paths: int = 100, ranks: int = 64, depth: int = 10) -> None:
    """Chains of `depth` calls below `main`, in which a tenth as many functions recur."""
    calls = [Call("main", -1)]
    for number in range(1, paths):
        parent = number - 1 if (number - 1) % depth else 0
        calls.append(Call(f"f{number % max(paths // 10, depth)}", parent))
    calls[-1] = Call("MPI_Barrier", calls[-1].parent, "mpi", "barrier")
    seconds = np.random.default_rng(1).uniform(0.5, 1.0, (paths, ranks))
    Cubex(calls, [Metric("time", seconds)], ranks).write(folder / "profile.cubex")


def builtin(folder: Path, ranks: int = 8, steps: int = 100) -> None:
    Ring(ranks, steps, addresses=400).write(folder)


def pmpi(folder: Path, ranks: int, sites: int = 20) -> None:
    listed = [
        {"call": _MPI_CALLS[number % 4], "object": f"lib{number // 4}.so", "offset": number, "line": 0}
        | {"phase": "unmarked", "visits": 1, "work_ns": 3 * 10**8, "mpi_ns": 10**8, "bytes_sent": 8}
        for number in range(sites)
    ]
    common = {"format": 1, "ranks": ranks, "program": "app", "library": "MPI", "sites": listed}
    common |= {"elapsed_ns": 4 * 10**8 * sites, "cpu_ns": 0, "other_calls": 0, "other_mpi_ns": 0}
    for rank in range(ranks):
        record = common | {"rank": rank, "host": f"n{rank // 64}"}
        (folder / f"rank-{rank}.pmpi").write_text(json.dumps(record))


def vtune(folder: Path, nodes: int = 1, ranks: int = 4, functions: int = 10) -> None:
    """A result for each node, with `ranks` ranks and a row for each rank and function."""
    for node in range(nodes):
        result = folder / f"result.n{node}"
        result.mkdir()
        _write_table(
            result / "summary.tsv",
            ("Hierarchy Level", "Metric Name", "Metric Value"),
            [(0, "Elapsed Time", 2.0 * functions), (1, "Paused Time", 0.0), (1, "Computer Name", f"n{node}")],
        )
        _write_table(
            result / "threads.tsv",
            ("Process", "PID", "Thread", "Function", "Module", "CPU Time"),
            (
                (f"app (rank {rank})", rank, f"app (TID: {rank})", f"f{number}", "app", 1 + 1 / (number + 2))
                for rank in range(node * ranks, (node + 1) * ranks)
                for number in range(functions)
            ),
        )


def _write_table(file: Path, columns: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> None:
    file.write_text("".join("\t".join(map(str, row)) + "\n" for row in (columns, *rows)))


def aps(folder: Path, ranks: int) -> None:
    summary = f"| Summary information\n  Number of ranks: {ranks}\n  Elapsed Time: 10.00 s\n"
    head = "Metric Name    Node Name    Rank    Metric Value\n"
    rows = (f"MPI Time, s    n{rank // 64}    {rank}    {1 + rank % 3}.00\n" for rank in range(ranks))
    (folder / "report.txt").write_text(summary + head + "".join(rows))


def nsys(folder: Path, files: int = 1, ranks: int = 1, steps: int = 10) -> None:
    """Exports of `ranks` ranks each. A step is an NVTX range, a launch, its kernel and an MPI call."""
    for file in range(files):
        own = {rank: (rank + 1) << 24 for rank in range(file * ranks, (file + 1) * ranks)}
        starts = [(100 * step, thread) for step in range(steps) for thread in own.values()]
        tables: dict[str, list[tuple[object, ...]]] = {
            "StringIds(id INTEGER PRIMARY KEY, value)": [
                *enumerate(("MPI_Wait", "cudaLaunchKernel", "flux"))
            ],
            "MPI_RANKS(globalTid, rank)": [(thread, rank) for rank, thread in own.items()],
            "MPI_COMMUNICATORS(size)": [(files * ranks,)],
            "NVTX_EVENTS(start, end, globalTid, textId, text, eventType)": [
                (now, now + 99, thread, None, "step", 59) for now, thread in starts
            ],
            "CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, nameId)": [
                (now + 10, now + 20, thread, 1) for now, thread in starts
            ],
            "CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, shortName, globalPid)": [
                (now + 20, now + 60, 0, 2, thread) for now, thread in starts
            ],
            "MPI_P2P_EVENTS(start, end, globalTid, textId)": [
                (now + 70, now + 90, thread, 0) for now, thread in starts
            ],
        }
        with closing(sqlite3.connect(folder / f"rank_{file}.sqlite")) as export, export:
            export.executescript("PRAGMA synchronous = OFF; BEGIN")
            for table, rows in tables.items():
                export.execute(f"CREATE TABLE {table}")
                marks = ", ".join("?" * len(rows[0]))
                export.executemany(f"INSERT INTO {table.partition('(')[0]} VALUES ({marks})", rows)


def series(folder: Path, runs: int) -> None:
    """Score-P experiments side by side."""
    for run in range(runs):
        cube(folder / f"run{run}", paths=10, ranks=2 + run % 4)


def study(folder: Path, points: int) -> None:
    """Twenty runs at each point. All points but the first refer to its variables and time limit."""
    lines = ["code: app", "command: app {mesh}", "repeats: 10", "points:"]
    lines.append("  - {ranks: 1, variables: &names {mesh: fine}, time_limit: &limit 5m}")
    lines += [f"  - {{ranks: {n}, variables: *names, time_limit: *limit}}" for n in range(2, points + 1)]
    (folder / "study.yaml").write_text("\n".join(lines))
