"""Each stated limit at its real value, through the command line, with little memory and CPU time."""

import json
import lzma
import os
import shutil
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import _otf2
import numpy as np
import pytest

from benchmarks import sized_inputs
from benchmarks.cubex_writer import Call, Cubex, Metric, write_archive
from popassess.profiles import database, discovery, optreport, pmpi, report_text
from popassess.profiles.cube import limits as cube_limits
from popassess.profiles.nsys.export import MAX_EVENTS
from popassess.profiles.otf2 import limits as trace_limits
from popassess.profiles.pmpi import format as pmpi_format
from tests.helpers import vendors as make
from tests.helpers.cubes import SMALL, edited, packed_blanks
from tests.helpers.paths import RECORDED
from tests.helpers.traces import Run

pytestmark = pytest.mark.slow
MIB = 1 << 20
CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
from popassess.app.cli import main
for arguments in json.loads(sys.argv[1]):
    try:
        main(["metrics", *arguments])
    except SystemExit as end:
        print("exit", end.code, file=sys.stderr)
"""
CALL = b'<cnode calleeId="1"/>'
TABLE = make.delimited(["Function", "Module", "CPU Time"], [["solve", "app", 7.0]] * 200)


def enlarged(file, limit):
    os.truncate(file, limit + 1)
    return file


def text(file, content):
    return enlarged(make.write(file, content + "\n" * 2000), report_text.MAX_BYTES)


def trace(folder, name, limit):
    shutil.copytree(RECORDED / "pipeline/4x1", folder, copy_function=shutil.copyfile)
    ending = (folder / name).read_bytes()[-16:]  # without it, the file would count as cut short
    with enlarged(folder / name, limit).open("ab") as file:
        file.write(ending)
    return folder / "traces.otf2"


def packed_database(file):
    """xz allows one stream after another, so a huge one is quick to make."""
    streams = 8 * database.MAX_UNPACKED_BYTES // MIB
    file.write_bytes(lzma.compress(b"SQLite format 3\0") + lzma.compress(b" " * MIB) * streams)
    return file


def many_events(file, table):
    make.nsys_export(file, cuda=[(1, 2, "cudaMalloc")], ranges=[(1, 2, "step")])
    with closing(sqlite3.connect(file)) as export, export:
        export.execute(f"UPDATE {table} SET rowid = {MAX_EVENTS + 1}")
    return file


def many_sites(folder, ranks=2000):
    """The first rank's file already shows it, so the others are never opened."""
    folder.mkdir()
    sized_inputs.pmpi(folder, 1, sites=pmpi.MAX_CELLS // ranks // 2 + 1)
    first = folder / "rank-0.pmpi"
    first.write_text(json.dumps(json.loads(first.read_text()) | {"ranks": ranks}))
    for rank in range(1, ranks):
        os.link(first, folder / f"rank-{rank}.pmpi")
    return folder


def deep_cube(file, depth):
    calls = [Call(f"f{level % 7}", level - 1) for level in range(depth)]
    return Cubex(calls, [Metric("time", np.ones((depth, 2)))], ranks=2).write(file)


def large_metric(file, ranks=20_000):
    """It claims a row for every call path, and holds those of SMALL."""
    paths = cube_limits.METRIC_BYTES // (8 * ranks) + 1
    members = replace(SMALL, ranks=ranks).members()
    members["anchor.xml"] = members["anchor.xml"].replace(b"</program>", CALL * paths + b"</program>")
    members["0.index"] = b"CUBEX.INDEX" + struct.pack("<IHB", 1, 0, 3)
    members["0.data"] = replace(SMALL, compressed=True).members()["0.data"]
    return write_archive(file, members)


def deep_trace(folder, depth):
    run = Run(folder, 1)
    region = run.define.region("recurse")
    for event in ["enter"] * depth + ["leave"] * depth:
        run.ranks[0].event(event, region).idle(1)
    run.writer.close()
    return run.anchor


def long_trace(folder):
    run = Run(folder, 1)
    run.ranks[0].work(1).location._number_of_events_written = trace_limits.EVENTS + 1
    run.writer.close()
    return run.anchor


def wide_trace(folder):
    run = Run(folder, 1)
    run.ranks[0].work(1)
    out = _otf2.Archive_GetGlobalDefWriter(run.writer.handle)
    for number in range(1, trace_limits.LOCATIONS + 1):
        _otf2.GlobalDefWriter_WriteLocation(out, number, 0, _otf2.LOCATION_TYPE_CPU_THREAD, 0, 0)
    run.writer.close()
    return run.anchor


def bushy_trace(folder):
    """Every one of some functions calls every one."""
    from benchmarks.bench_trace import address_of, enter, leave  # late, as it loads numba

    run = Run(folder, 1)
    regions = [run.define.region(f"f{n}")._ref for n in range(int(cube_limits.CALL_PATHS**0.5))]
    out = address_of(run.ranks[0].writer)
    for now, outer in enumerate(regions, start=1):
        enter(out, 0, now, outer)
        for inner in regions:
            enter(out, 0, now, inner)
            leave(out, 0, now, inner)
        leave(out, 0, now, outer)
    run.ranks[0].location._number_of_events_written = 2 * len(regions) * (len(regions) + 1)
    run.ranks[0].idle(1).work(1)
    run.writer.close()
    return run.anchor


def cube_cases(folder):
    def padded(name, before, piece, count):
        return edited(SMALL, folder / name, (before, piece * count + before))

    anchor = packed_blanks(2 * cube_limits.ANCHOR_BYTES // MIB)
    members = dict.fromkeys(map(str, range(cube_limits.MEMBERS + 1)), b"")
    yield "274,877,906,944 bytes", enlarged(SMALL.write(folder / "large.cubex"), cube_limits.FILE_BYTES)
    yield "20,000 members", write_archive(folder / "members.cubex", members)
    yield "536,870,912 bytes in anchor.xml", write_archive(folder / "packed.cubex", {"anchor.xml": anchor})
    yield "17,179,869,184 bytes in one metric", large_metric(folder / "metric.cubex")
    yield "5,000,000 XML elements", padded("elements", b"</program>", b"<a/>", cube_limits.XML_ELEMENTS)
    yield "1,000,000 call paths", padded("paths", b"</program>", CALL, cube_limits.CALL_PATHS - 2)
    yield "5,000 levels", deep_cube(folder / "deep.cubex", cube_limits.DEPTH + 1)
    yield "2,000,000 locations", padded("wide", b"</system>", b"<location />", cube_limits.LOCATIONS - 1)


def trace_cases(folder):
    yield "1,073,741,824 bytes", trace(folder / "definitions", "traces.def", trace_limits.DEFINITION_BYTES)
    yield "1,048,576 bytes", trace(folder / "anchored", "traces.otf2", trace_limits.ANCHOR_BYTES)
    yield "500,000,000 events", long_trace(folder / "long")
    yield "200,000 locations", wide_trace(folder / "wide")
    yield "5,000 nested calls", deep_trace(folder / "deep", cube_limits.DEPTH + 1)
    yield "1,000,000 call paths", bushy_trace(folder / "bushy")


def other_cases(folder):
    small = SMALL.write(folder / "small.cubex")
    nested = make.ICX_REPORT + "LOOP BEGIN\n" * (optreport.MAX_NESTING + 1)
    (folder / "levels").joinpath(*"x" * (discovery.MAX_FOLDER_LEVELS + 1)).mkdir(parents=True)
    yield (
        "limit of 32 MB",
        enlarged(make.write(folder / "pmpi/rank-0.pmpi", "{}"), pmpi_format.MAX_FILE_BYTES),
    )
    yield "50,000,000 regions times ranks", many_sites(folder / "sites")
    yield "limit of 128 MiB", text(folder / "vtune/large.csv", TABLE)
    yield "limit of 128 MiB", text(folder / "aps/large.txt", make.aps_summary())
    yield "limit of 128 MiB", text(folder / "talp/large.json", make.talp_json())
    yield "limit of 128 MiB", small, "--opt-report", text(folder / "loops/large.optrpt", make.ICX_REPORT)
    yield "limit of 1,000.", small, "--opt-report", make.write(folder / "loops/deep.optrpt", nested)
    yield "2,000,000 lines", make.write(folder / "lines/long.csv", TABLE + "\n" * report_text.MAX_LINES)
    yield "limit of 256 MiB", packed_database(folder / "dicer.db.xz")
    yield "10,000,000 threads", make.write(folder / "ranks/summary.txt", make.aps_summary(ranks=10**7 + 1))
    yield "10,000,000 threads", make.write(folder / "cpus/talp.json", make.talp_json(numCpus=10**7 + 1))
    yield "10,000,000 threads", make.write(folder / "threads/t.csv", TABLE), "--ranks=10001", "--threads=1000"
    for table in ("CUPTI_ACTIVITY_KIND_RUNTIME", "NVTX_EVENTS"):
        yield f"50,000,000 events in {table}", many_events(folder / table / "events.sqlite", table)
    yield "8 levels", folder / "levels"


def capped(commands):
    return subprocess.run(
        [sys.executable, "-c", CAPPED, json.dumps(commands, default=str)],
        capture_output=True,
        text=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # each of its threads reserves address space
    )


@pytest.mark.parametrize("make_cases", [cube_cases, trace_cases, other_cases])
def test_input_past_a_limit_is_refused_with_that_limit(tmp_path, make_cases):
    cases = list(make_cases(tmp_path))
    done = capped([arguments for _, *arguments in cases])
    *refusals, rest = done.stderr.split("exit 2\n")
    assert (done.returncode, done.stdout, rest) == (0, "", "")
    for (limit, *_), refusal in zip(cases, refusals, strict=True):
        assert refusal.startswith("Error: ")
        assert limit in refusal


def test_the_deepest_allowed_call_trees_are_assessed(tmp_path):
    depth = cube_limits.DEPTH
    paths = deep_cube(tmp_path / "deep.cubex", depth), deep_trace(tmp_path / "trace", depth)
    done = capped([[path, "--format=json"] for path in paths])
    assert done.stderr.count("exit 0\n") == len(paths)
    results = json.loads("[" + done.stdout.replace("}\n{", "},{") + "]")
    assert [result["points"][0]["runtime_s"] for result in results] == [depth, 2 * depth - 1]
