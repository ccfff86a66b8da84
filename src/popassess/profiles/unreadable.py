"""Other tools' files that no reader takes, each with the step that gives something readable."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from popassess.core.errors import ProfileError
from popassess.core.record import Notice
from popassess.profiles.folders import children
from popassess.profiles.paraver_copies import COPY_NAME
from popassess.profiles.readers import name_of, reader_of
from popassess.profiles.report_text import head, head_and_tail

_MAX_LEVELS, _MAX_ENTRIES, _MAX_TEXTS = 4, 5000, 50
_RECORD = "Run the program again under `popassess record --out DIR -- COMMAND`."
_NO_EXPORT = f"popassess reads neither it nor its exports. {_RECORD}"
_PAT_REPORT = (
    "On the Cray, run `pat_report -O profile,load_balance_group -s pe=ALL -o report.txt DIR` "
    "on the experiment, and give report.txt."
)
_PARAPROF = "Run `paraprof --dump FILE` in an empty folder, and give that folder."
_BINARY = rb"(?s).*[\x00-\x08]"


class _Format(NamedTuple):
    what: str
    step: str
    name: str  # a pattern for the whole name
    start: bytes = b""  # and one for its first bytes, where the name is not enough
    source_of: str = ""  # the reader whose input is made from it, or with it


def _without(lack: str) -> str:
    return f"It lacks {lack}. {_RECORD}"


_FORMATS = (
    _Format(
        "a profile in the old Cube 3 format",
        "Convert it with cube3to4.",
        r".*\.cube(\.gz)?",
        source_of="scorep",
    ),
    _Format(
        "an Intel Trace Analyzer trace",
        "Its format is closed. Run the program again with Intel's `aps`, or under `popassess record`.",
        r".*\.stf(\.\w+)*",
    ),
    _Format("CrayPat's processed data", _PAT_REPORT, r".*\.ap2", source_of="craypat"),
    _Format("CrayPat's raw data", _PAT_REPORT, r".*\.xf", source_of="craypat"),
    _Format("part of an HPCToolkit database", _NO_EXPORT, r"(meta|cct|profile)\.db", b"HPC"),
    _Format(
        "part of an HPCToolkit database",
        _NO_EXPORT,
        r"experiment\.xml",
        rb"(?s).*HPCToolkit",
    ),
    _Format("an HPCToolkit measurement", _NO_EXPORT, r".*\.hpc(run|trace)"),
    _Format("a packed TAU profile", _PARAPROF, r".*\.ppk", rb"\x1f\x8b", "tau"),
    _Format("a merged TAU profile", _PARAPROF, r".*", rb"\s*<profile_xml>", "tau"),
    _Format("a merged TAU profile", _PARAPROF, r"tauprofile\.xml(\.gz)?", source_of="tau"),
    _Format(
        "part of a TAU trace",
        "Run again with TAU_PROFILE=1, and give the folder of profile.* files.",
        r"tau(trace[.\d]*)?\.trc|(tau|events\.\d+)\.edf",
        source_of="tau",
    ),
    _Format(
        "part of an Extrae trace that has not been merged",
        "Run `mpi2prv -f TRACE.mpits -o trace.prv`, and give trace.prv.",
        r".*\.mpits?",
        source_of="paraver",
    ),
    _Format(
        "Dimemas's simulation of a run",
        "Give the trace that Extrae recorded.",
        r".+\.sim\.prv(\.\w+)?",
        source_of="paraver",
    ),
    _Format("a cut or filtered copy of another trace", "Give it alone to assess it.", COPY_NAME),
    _Format(
        "a Paraver trace's list of names",
        "Give the .prv file that belongs to it.",
        r".+\.(pcf|row)",
        rb"DEFAULT_OPTIONS|LEVEL ",
        "paraver",
    ),
    _Format("a Linaro MAP profile", _NO_EXPORT, r".*\.map", _BINARY),
    _Format("a Darshan log", f"It covers only file I/O. {_RECORD}", r".*\.darshan(\.gz|_partial)?"),
    _Format("a recording of Linux perf", _without("the ranks' waiting times"), r".*", rb"PERFILE2"),
    _Format("a recording of Linux perf", _without("the ranks' waiting times"), r"perf\.data(\.\w+)?"),
    _Format("gprof's data", _without("the time in MPI and OpenMP"), r"gmon\.(out|sum)([.-]\w+)*"),
    _Format("a Callgrind profile", _without("elapsed times"), r"callgrind\.out(\.[\w-]+)*"),
    _Format("a Caliper profile", _NO_EXPORT, r".*\.cali"),
    _Format(
        "a trace in the old OTF 1 format",
        "Run again with Score-P, which writes OTF2, or under `popassess record`.",
        r".*\.otf",
        rb"[0-9a-f]+:",  # and not an OpenType font
    ),
    _Format("a Scalasca 1 trace", _NO_EXPORT, r".*\.elg|epik\.esd"),
    _Format("an MPE trace for Jumpshot", _NO_EXPORT, r".*\.[cs]log2"),
    _Format(
        "an Nsight Compute report",
        f"It covers only single kernels. {_RECORD}",
        r".*\.(ncu-rep|nsight-cuprof-report)",
    ),
    _Format("a profile of NVIDIA's nvprof", _NO_EXPORT, r".*\.(nvvp|nvprof)"),
)
# Summaries that a tool prints into a job's log, by a line of theirs in lower case.
_SUMMARIES = {
    b"##ipm": ("IPM's summary", "Give the XML file that IPM wrote beside it, or run with IPM_LOG=full."),
    b"reading profile files in profile.": ("the text of TAU's pprof", "Give the folder of profile.* files."),
    b"craypat/x:": ("CrayPat's banner and no report", _PAT_REPORT),
}


def known_but_unreadable(path: Path) -> ProfileError | None:
    """For a file, or for the first such file in a folder."""
    files = list(_files_at(path))
    for file in files:
        if known := _format_of(file):
            return ProfileError(f"{file} is {known.what}.", known.step)
    for file in files[:_MAX_TEXTS]:
        text = head_and_tail(file)
        for sign, (what, step) in _SUMMARIES.items():
            if sign in text:
                return ProfileError(f"{file} holds {what}.", step)
    return None


def left_out(paths: Iterable[Path], runs: Collection[Path]) -> tuple[Notice, ...]:
    """A warning for each kind of known file among the paths that is in none of their runs."""
    homes = {(name_of(reader), _home(run)) for run in runs if (reader := reader_of(run))}
    found: dict[_Format, list[Path]] = {}
    for file in (file for path in paths for file in _files_at(path, set(runs))):
        known = _format_of(file)
        if known and not any((known.source_of, each) in homes for each in file.parents):
            found.setdefault(known, []).append(file)
    return tuple(
        Notice(
            code="left_out",
            message=f"{files[0]} is {known.what}, so it is left out"
            f"{f', with {len(files) - 1:,} more like it' if files[1:] else ''}. {known.step}",
        )
        for known, files in found.items()
    )


def _home(run: Path) -> Path:
    """The folder in which a run's raw data may lie."""
    folder = run if run.is_dir() else run.parent
    return folder.parent if folder.name == "rpt-files" else folder


def _format_of(file: Path) -> _Format | None:
    named = (each for each in _FORMATS if re.fullmatch(each.name, file.name, re.IGNORECASE))
    return next((each for each in named if not each.start or re.match(each.start, head(file))), None)


def _files_at(path: Path, runs: Collection[Path] = ()) -> Iterator[Path]:
    """The nearest first, without those in `runs`."""
    level = [path]
    for _ in range(_MAX_LEVELS + 1):
        level = [entry for entry in level if entry not in runs]
        yield from filter(Path.is_file, level)
        level = [entry for folder in level for entry in children(folder)][:_MAX_ENTRIES]
