"""A run's hot source lines and heaviest call paths, with its indicators."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from popassess.core.node_level import HotLine, HotPath, NodeLevel
from popassess.profiles.vtune import indicators
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import FUNCTION, Sample
from popassess.profiles.vtune.table import CPU_TIME, Table
from popassess.profiles.vtune.unresolved import is_unresolved

_MAX_LINES, _MAX_PATHS, _MAX_FRAMES = 20, 10, 200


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
        indicators=(
            *indicators.of_useful_code(samples),
            *(indicators.of_summary(summary) if summary else ()),
        ),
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
