"""Each reader refuses input past its stated limits quickly, in a process with little memory and time."""

import json
import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing

import pytest

from benchmarks.cubex_writer import write_archive
from popassess.core import pmpi
from popassess.profiles import database, report_text
from popassess.profiles.cube import limits as cube_limits
from popassess.profiles.nsys.export import MAX_EVENTS
from popassess.profiles.otf2 import limits as trace_limits
from tests.support import vendors as make
from tests.support.cubes import SMALL
from tests.support.paths import RECORDED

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


def packed_anchor():
    packer = zlib.compressobj(1, wbits=31)
    parts = [packer.compress(b" " * MIB) for _ in range(cube_limits.ANCHOR_BYTES // MIB + 1)]
    return b"".join(parts) + packer.flush()


def many_events(file):
    make.nsys_export(file, cuda=[(1, 2, "cudaMalloc")])
    with closing(sqlite3.connect(file)) as export, export:
        export.execute(f"UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET rowid = {MAX_EVENTS + 1}")
    return file


def past_limits(folder):
    """The arguments of `popassess metrics` for each case."""
    small = SMALL.write(folder / "small.cubex")
    paths = [
        enlarged(SMALL.write(folder / "large.cubex"), cube_limits.FILE_BYTES),
        write_archive(folder / "packed.cubex", {"anchor.xml": packed_anchor()}),
        trace(folder / "definitions", "traces.def", trace_limits.DEFINITION_BYTES),
        trace(folder / "anchored", "traces.otf2", trace_limits.ANCHOR_BYTES),
        enlarged(make.write(folder / "pmpi/rank-0.pmpi", "{}"), pmpi.MAX_FILE_BYTES),
        text(folder / "vtune/large.csv", TABLE),
        make.write(folder / "lines/long.csv", TABLE + "\n" * report_text.MAX_LINES),
        packed_database(folder / "dicer.db.xz"),
        text(folder / "aps/large.txt", make.aps_summary()),
        make.write(folder / "ranks/summary.txt", make.aps_summary(ranks=10**9)),
        text(folder / "talp/large.json", make.talp_json()),
        many_events(folder / "nsys/events.sqlite"),
    ]
    return [
        *([path] for path in paths),
        [make.write(folder / "threads/table.csv", TABLE), "--ranks=100000", "--threads=1000"],
        [small, "--opt-report", text(folder / "loops/large.optrpt", make.ICX_REPORT)],
    ]


def test_input_past_a_limit_is_refused_under_caps(tmp_path):
    cases = past_limits(tmp_path)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, json.dumps(cases, default=str)],
        capture_output=True,
        text=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # each of its threads reserves address space
    )
    *refusals, rest = done.stderr.split("exit 2\n")
    assert (done.returncode, done.stdout, rest, len(refusals)) == (0, "", "", len(cases))
    for refusal in refusals:
        assert refusal.startswith("Error: ")
        assert "limit" in refusal.replace(str(tmp_path), "")
