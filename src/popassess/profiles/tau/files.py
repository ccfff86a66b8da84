"""TAU's files profile.NODE.CONTEXT.THREAD, in one folder or in a MULTI__METRIC folder for each metric."""

import html
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from popassess.core.errors import ProfileError
from popassess.profiles.folders import children
from popassess.profiles.report_text import head, read_text

MAX_BYTES = 512 << 20  # of one metric's files together
FIX = "Copy the whole folder again, or repeat the run."
METRIC_FOLDER = "MULTI__"
NAME = re.compile(r"profile\.(-1|\d{1,9})\.(\d{1,9})\.(\d{1,9})")
# Wall clocks in microseconds, best first. Old versions name no metric.
_CLOCKS = (
    *("TIME", "", "TAUGPU_TIME", "GET_TIME_OF_DAY", "CLOCK_GET_TIME", "LINUX_TIMERS", "CRAY_TIMERS"),
    *("BGL_TIMERS", "BGP_TIMERS", "BGQ_TIMERS", "P_WALL_CLOCK_TIME"),
)
_FIRST_LINE = re.compile(r"\ufeff?(\d{1,9}) templated_functions(?:_MULTI)?_?(\S*)")
_NUMBER = r"(-?\d{1,20}(?:\.\d{1,20})?(?:E[-+]\d\d)?)"
_ROW = re.compile(rf'"(.*)" {_NUMBER} {_NUMBER} {_NUMBER} {_NUMBER} \d+(?: GROUP="([^"]*)")?\s*')
_KEPT_FACTS = (
    "TAU Version|Command Line|Executable|CPU Type|Hostname|Node Name|pid|OMP_MAX_THREADS|Starting Timestamp"
    "|CUDA Device|CUDA Stream|ROCM_GPU_ID|L0_GPU_ID|TAU_TASK_ID"
)
_FACT = re.compile(rf"<name>({_KEPT_FACTS})</name><value>([^<]*)</value>")


class Row(NamedTuple):
    calls: float
    child_calls: float
    exclusive: float
    inclusive: float
    groups: str


@dataclass(frozen=True)
class ThreadFile:
    path: Path
    facts: dict[str, str]
    rows: list[tuple[str, Row]]


def has_profiles(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(NAME.fullmatch(entry.name) for entry in entries)
    except OSError:
        return False


def names_in(folder: Path) -> set[str]:
    return {each.name for each in children(folder) if NAME.fullmatch(each.name)}


def metric_folders(folder: Path) -> list[Path]:
    return [each for each in children(folder) if each.name.startswith(METRIC_FOLDER) and has_profiles(each)]


def by_metric(folders: list[Path]) -> tuple[Path, dict[str, Path]]:
    """The folder of elapsed time, and each metric's."""
    found = {}
    for folder in folders:
        first = folder / min(names_in(folder))
        found[_header(first, head(first).decode(errors="replace"))[2]] = folder
    clock = next((each for each in _CLOCKS if each in found), None)
    if clock is None:
        raise ProfileError(
            f"{folders[0]} has no elapsed time, only {', '.join(found)[:200]}.",
            "Run with TIME in TAU_METRICS, and give the folder that holds all the MULTI__ folders.",
        )
    return found[clock], found


def files_by_rank(folder: Path) -> list[list[Path]]:
    """Node -1 is a process that never started MPI, which is the program only if there is no other."""
    found = {
        tuple(map(int, match.groups())): each
        for each in children(folder)
        if (match := NAME.fullmatch(each.name))
    }
    if sum(each.stat().st_size for each in found.values()) > MAX_BYTES:
        raise ProfileError(
            f"{folder} holds more than the limit of {MAX_BYTES >> 20} MiB of TAU profiles.",
            "Run with a smaller TAU_CALLPATH_DEPTH, or with fewer timers.",
        )
    nodes = {node for node, _, _ in found}
    first = -1 if nodes == {-1} else 0
    ranks: dict[int, list[Path]] = {}
    for (node, context, thread), path in sorted(found.items()):
        if node < first:
            continue
        if node not in ranks and (node, context, thread) != (first + len(ranks), 0, 0):
            raise ProfileError(f"{folder} lacks profile.{first + len(ranks)}.0.0.", FIX)
        ranks.setdefault(node, []).append(path)
    return list(ranks.values())


def read_file(path: Path) -> ThreadFile:
    lines = read_text(path).rstrip().split("\n")
    count = int(_header(path, lines[0])[1])
    # The metadata follow the column names, and a value there may hold line breaks.
    start = next((at for at, line in enumerate(lines) if "</metadata>" in line), 1) + 1
    rows = []
    for number, line in enumerate(lines[start : start + count], start + 1):
        if not (row := _ROW.fullmatch(line)):
            raise ProfileError(f"{path} is cut or damaged at line {number}, which is no timer.", FIX)
        calls, child_calls, exclusive, inclusive = map(float, row.groups()[1:5])
        rows.append(
            (sys.intern(row[1]), Row(calls, child_calls, exclusive, inclusive, sys.intern(row[6] or "")))
        )
    if not re.fullmatch(r"\d+ aggregates\s*", "".join(lines[start + count : start + count + 1])):
        raise ProfileError(
            f"{path} is cut or damaged at line {start + len(rows) + 1}: it announces {count} timers.", FIX
        )
    facts = {name: html.unescape(value) for name, value in _FACT.findall("".join(lines[1:start]))}
    return ThreadFile(path, facts, rows)


def _header(path: Path, text: str) -> re.Match[str]:
    if not (match := _FIRST_LINE.match(text)):
        raise ProfileError(f"{path} is empty or damaged: its first line is not that of a TAU profile.", FIX)
    return match
