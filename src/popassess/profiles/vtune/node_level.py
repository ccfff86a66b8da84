"""Indicators, hot source lines and the heaviest call paths."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from popassess.core.kind import Kind
from popassess.core.node_level import HotLine, HotPath, Indicator, NodeLevel
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import FUNCTION, Sample
from popassess.profiles.vtune.summary import Entry, Summary
from popassess.profiles.vtune.table import CPU_TIME, Table
from popassess.profiles.vtune.unresolved import is_unresolved

_MAX_LINES, _MAX_PATHS, _MAX_FRAMES, _DEEPEST = 20, 10, 200, 2
_OVERVIEW, _TOP_DOWN = "Overview", "Top-down"
_TOP_DOWN_ROOTS = ("retiring", "front-end bound", "bad speculation", "back-end bound")
_SHARES = ("bound", "retiring", "speculation", "vectorization", "usage", "% of", "packed", "scalar")
# A log may go on with the job's environment, whose lines hold `=` or `_`. No metric of VTune's does.
_METRIC_NAME = re.compile(r"[^=_]{1,80}")


def describe(nodes: list[Node], samples: list[Sample]) -> NodeLevel | None:
    """Indicators are those of the node that took longest; lines and paths are summed over the nodes."""
    summary = max(nodes, key=lambda node: node.runtime_s or 0.0).summary
    lines: dict[tuple[str, int, str], float] = defaultdict(float)
    paths: dict[tuple[str, ...], float] = defaultdict(float)
    for node in nodes:
        for key, seconds in _lines(node.tables):
            lines[key] += seconds
        for frames, seconds in _paths(node.tables):
            if not is_unresolved(frames[-1]):
                paths[frames] += seconds
    level = NodeLevel(
        indicators=(*_of_useful_code(samples), *(_indicators(summary) if summary else ())),
        hot_lines=tuple(
            HotLine(file=key[0], line=key[1], function=key[2], time_s=lines[key])
            for key in sorted(lines, key=lambda key: -lines[key])[:_MAX_LINES]
        ),
        hot_paths=tuple(
            HotPath(frames=frames, time_s=paths[frames])
            for frames in sorted(paths, key=lambda frames: -paths[frames])[:_MAX_PATHS]
        ),
    )
    return None if level == NodeLevel() else level


def _of_useful_code(samples: list[Sample]) -> Iterator[Indicator]:
    useful = [sample for sample in samples if sample.region.kind is Kind.USEFUL]
    instructions, cycles = sum(each.instructions for each in useful), sum(each.cycles for each in useful)
    if instructions >= 1 and cycles:
        yield Indicator(name="CPI of useful code", value=cycles / instructions, group=_OVERVIEW)
    if system := sum(each.seconds for each in useful if each.is_system):
        share = 100 * system / sum(each.seconds for each in useful)
        yield Indicator(name="Useful time in the kernel and libc", value=share, unit="%", group=_OVERVIEW)


def _indicators(summary: Summary) -> list[Indicator]:
    found: dict[str, list[Indicator]] = defaultdict(list)
    above: list[tuple[Entry, str, int]] = []  # each ancestor, its group and its children's depth
    for entry in summary.measurements:
        while above and above[-1][0].depth >= entry.depth:
            above.pop()
        group, depth = above[-1][1:] if above else (_group(entry), 0)
        if entry.name.lower() in _TOP_DOWN_ROOTS and group != _TOP_DOWN:
            group, depth = _TOP_DOWN, 0
        indicator = _indicator(summary, entry, group, depth)
        is_heading = entry.name.lower() in ("elapsed time", "microarchitecture usage")
        if indicator and depth <= _DEEPEST and not is_heading:
            found[group].append(indicator)
        above.append((entry, group, depth + bool(indicator and not is_heading)))
    return [indicator for group in found.values() for indicator in group]


def _group(root: Entry) -> str:
    name = root.name.lower()
    if name == "microarchitecture usage":
        return _TOP_DOWN
    if name.startswith(("gpu", "xve", "eu ", "display controller")):
        return "GPU"
    if "utilization" in name:
        return "Use of the whole node"
    return {"memory bound": "Memory", "vectorization": "Vectorisation"}.get(name, _OVERVIEW)


def _indicator(summary: Summary, entry: Entry, group: str, depth: int) -> Indicator | None:
    parsed = summary.notation.with_unit(entry.value)
    if (
        parsed is None
        or not _METRIC_NAME.fullmatch(entry.name)
        or summary.notation.doubt(entry.value, is_time=False)
    ):
        return None
    value, unit = parsed[0], parsed[1].partition("(")[0].strip()
    name = entry.name.lower()
    if not unit and "frequency" in name:  # CSV gives no units
        value, unit = value / 1e9, "GHz"
    elif not unit and (group == _TOP_DOWN or any(word in name for word in _SHARES)):
        unit = "" if "ratio" in name or "average" in name else "%"
    elif not unit and name.endswith(" time"):
        unit = "s"
    return Indicator(name=entry.name, value=value, unit=unit[:40], group=group, depth=depth)


def _lines(tables: list[Table]) -> Iterator[tuple[tuple[str, int, str], float]]:
    for table in [each for each in tables if each.has("source line") and each.has(*CPU_TIME)][:1]:
        columns = table.texts("source file"), table.texts("source line"), table.texts(*FUNCTION)
        for file, line, function, seconds in zip(*columns, table.numbers(*CPU_TIME), strict=True):
            if seconds and line.isascii() and line.isdigit() and len(line) < 10:
                yield (file, int(line), function), seconds


def _paths(tables: list[Table]) -> Iterator[tuple[tuple[str, ...], float]]:
    stacks = [each for each in tables if each.has("function stack") and each.has(*CPU_TIME)]
    for table in sorted(stacks, key=lambda each: each.has("function"))[:1]:
        yield from _call_stacks(table) if table.has("function") else _top_down(table)


def _top_down(table: Table) -> Iterator[tuple[tuple[str, ...], float]]:
    """A row is called by the nearest row above it that is indented less."""
    indents: list[int] = []
    frames: list[str] = []
    columns = table.texts("function stack"), table.numbers(*CPU_TIME)
    for row, name, seconds in zip(table.rows, *columns, strict=True):
        while indents and indents[-1] >= row.indent:
            del indents[-1], frames[-1]
        if name.lower() != "total" or frames:
            indents.append(row.indent)
            frames.append(name)
            if seconds:
                yield tuple(frames[-_MAX_FRAMES:]), seconds


def _call_stacks(table: Table) -> Iterator[tuple[tuple[str, ...], float]]:
    """Below each function come its stacks, innermost caller first; that caller has the stack's time."""
    stacks: list[tuple[list[str], float]] = []
    leaf, previous_line = "", 0
    spacing = min((below.line - above.line for above, below in pairwise(table.rows)), default=1)
    columns = table.texts("function"), table.texts("function stack"), table.numbers(*CPU_TIME)
    for row, function, caller, seconds in zip(table.rows, *columns, strict=True):
        leaf = function or leaf
        if function or seconds or row.line > previous_line + spacing or not stacks:
            stacks.append(([leaf], 0.0 if function else seconds))
        if caller and not function:
            stacks[-1][0].append(caller)
        previous_line = row.line
    return ((tuple(frames[:_MAX_FRAMES][::-1]), seconds) for frames, seconds in stacks if seconds)
