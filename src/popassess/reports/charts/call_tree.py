"""The call tree as an icicle chart: a box for each call path, below its caller and as wide as its time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from popassess.core.kind import Kind
from popassess.core.point import PathResult, Point, path_names
from popassess.reports import formats, kinds
from popassess.reports.charts import marks
from popassess.reports.charts.axes import Axis
from popassess.reports.charts.canvas import PAD, WIDTH, Panel
from popassess.reports.charts.svg import ACCENT, INK, XY, text_width

_MAX_ROWS = 12  # only paths to a loss go deeper
_MIN_WIDTH = 0.004
_NEARLY_ALL = 0.97
_CHARACTERS = 118  # across the chart, if they are narrow
_MIN_CHARACTERS = 6
_RUNTIME = "#dcdfe2"
_LOSSES = (
    (0.15, ACCENT, "Loss from 15%"),
    (0.05, "#f08c3c", "Loss from 5%"),
    (0.01, "#fbd58a", "Loss from 1%"),
)
_LEGEND = {
    **{colour: label for _, colour, label in _LOSSES},
    kinds.USEFUL.colour: "Computation",
    _RUNTIME: "MPI, OpenMP, I/O",
}


@dataclass(frozen=True)
class Box:
    path: int
    row: int
    left: float  # shares of all the time
    width: float
    after_gap: bool  # callers above it are left out


def call_tree(point: Point, numbers: Mapping[tuple[str, ...], int]) -> Panel | None:
    """`numbers` are those of the findings, by their call path."""
    tree, runtime = point.call_tree, point.runtime_s
    if not runtime or len(boxes := lay_out(tree, _LOSSES[-1][0] * runtime)) < 3:
        return None
    names, rows = path_names(tree), max(box.row for box in boxes) + 1
    outlines: dict[str, list[list[XY]]] = {colour: [] for colour in _LEGEND}
    labels = []
    for box in boxes:
        colour = _colour(tree[box.path], runtime)
        outlines[colour].append(marks.box(box.left, box.left + box.width, box.row, box.row + 1))
        if label := _label(box, tree[box.path].name, numbers.get(names[box.path])):
            ink = "#ffffff" if colour == ACCENT else INK
            labels.append(marks.Label((box.left + 0.004, box.row + 0.5), label, ink, "start"))
    areas = [marks.Area(some, colour, _LEGEND[colour], gap=0.7) for colour, some in outlines.items() if some]
    return Panel(Axis(0, 1), Axis(rows, 0), [*areas, *labels], height=min(302, 24 + 14 * rows))


def lay_out(tree: Sequence[PathResult], least_loss_s: float) -> list[Box]:
    """In a deep tree, a caller that only passes its time on to one callee is left out."""
    totals = [path.time_s for path in tree]
    leads_to_loss = [path.loss_s >= least_loss_s for path in tree]
    callees: dict[int, list[int]] = defaultdict(list)
    for index in reversed(range(len(tree))):
        callees[parent := tree[index].parent].append(index)
        if parent >= 0:
            totals[parent] += totals[index]
            leads_to_loss[parent] |= leads_to_loss[index]
    if not (whole := sum(totals[root] for root in callees[-1])):
        return []

    def is_passage(index: int) -> bool:
        passed_on = max((totals[callee] for callee in callees[index]), default=-1)
        return tree[index].loss_s < least_loss_s and passed_on >= _NEARLY_ALL * totals[index]

    def below(parent: int, row: int, left: float, compact: bool, after_gap: bool = False) -> Iterator[Box]:
        for index in sorted(callees[parent], key=lambda each: (-totals[each], each)):
            width = totals[index] / whole
            if compact and row and is_passage(index):
                yield from below(index, row, left, compact, after_gap=True)
            elif leads_to_loss[index] or (width >= _MIN_WIDTH and (row < _MAX_ROWS or not compact)):
                yield Box(index, row, left, width, after_gap)
                yield from below(index, row + 1, left, compact)
            left += width

    boxes = list(below(-1, 0, 0, compact=False))
    return boxes if all(box.row < _MAX_ROWS for box in boxes) else list(below(-1, 0, 0, compact=True))


def _colour(path: PathResult, runtime_s: float) -> str:
    without_loss = kinds.USEFUL.colour if path.kind is Kind.USEFUL else _RUNTIME
    return next((colour for least, colour, _ in _LOSSES if path.loss_s >= least * runtime_s), without_loss)


def _label(box: Box, name: str, number: int | None) -> str:
    """The longest that is no wider than its box. A finding's bare number is always shown."""
    labels = (_cut_label(box, name, number, room) for room in reversed(range(int(box.width * _CHARACTERS))))
    most = box.width * (WIDTH - 2 * PAD)
    return next(
        (label for label in labels if text_width(label, marks.LABEL_SIZE) <= most or label == str(number)), ""
    )


def _cut_label(box: Box, name: str, number: int | None, room: int) -> str:
    mark = (f"({number}) " if number else "") + ("… " if box.after_gap else "")
    name = formats.bare_name(name)
    if len(name) > room - len(mark) and "::" in name and "<" not in name:
        name = "::".join(name.split("::")[-2:])
    if room - len(mark) >= min(_MIN_CHARACTERS, len(name)):
        return mark + formats.short_name(name, room - len(mark))
    if number:
        return f"({number})" if room >= 2 else str(number)
    return ""
