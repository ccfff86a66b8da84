"""Names and trends over the compared assessments."""

from collections import Counter
from collections.abc import Iterator, Sequence

from popassess.core.assessment import Assessment
from popassess.core.comparison import Axis, Basis, Cost, Side, Trend
from popassess.core.settings import Subject
from popassess.metrics.comparison.points import Size, by_size, cost


def axis_of(assessments: Sequence[Assessment]) -> Axis:
    return "machine" if len({each.machine for each in assessments} - {""}) > 1 else "version"


def sides(assessments: Sequence[Assessment]) -> tuple[Side, ...]:
    """Each is named by what sets it apart; by its place in the series when nothing does."""
    fields = [name for name in Subject.model_fields if len({getattr(each, name) for each in assessments}) > 1]
    names = [" ".join(filter(None, (getattr(each, name) for name in fields))) for each in assessments]
    if fields == ["machine"]:  # a machine is not old or new
        names = [name or "unnamed machine" for name in names]
    places = ["old", "new"] if len(names) == 2 else [f"run {number + 1}" for number in range(len(names))]
    uses = Counter(names)
    return tuple(
        Side(
            name=place if not name else name if uses[name] == 1 else f"{name} ({place})",
            **each.model_dump(include=set(Subject.model_fields)),
        )
        for each, name, place in zip(assessments, names, places, strict=True)
    )


def called(side: Side, axis: Axis, age: str) -> str:
    """For a sentence. `age` is `old` or `new`."""
    return f"the {age} assessment" if axis == "version" else f"the assessment on {side.name}"


def trends(assessments: Sequence[Assessment], axis: Axis) -> Iterator[Trend]:
    """Every size that was measured at least twice."""
    bases: tuple[Basis, ...] = ("nodes", "cores") if axis == "machine" else ("shape",)
    for basis in bases:
        measured = by_size(assessments, basis)
        for size, uses in sorted(Counter(size for points in measured for size in points).items()):
            if uses > 1:
                costs = tuple(cost(points[size]) if size in points else None for points in measured)
                yield Trend(label=_label(size, basis, costs), basis=basis, costs=costs)


def _label(size: Size, basis: Basis, costs: Sequence[Cost | None]) -> str:
    if basis == "shape":
        return max((each.point for each in costs if each), key=len)
    return f"{size[0]} {basis.removesuffix('s') if size[0] == 1 else basis}"
