"""Signs, across repeats and points, that a series cannot be taken at face value."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from popassess.core.point import Point
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.settings import Scaling, Thresholds
from popassess.metrics.models import Model
from popassess.metrics.points import wall_times
from popassess.metrics.reduction.checks import slack

# These depend on the reference, the scaling or the model, so a recomputation replaces them.
SERIES_CODES = frozenset({"bounds", "scaling_mismatch", "lost_work", "work_undeclared", "reference_in_doubt"})
_SERIES_DOUBTS = frozenset({"bounds", "lost_work"})

_NOISY = 0.25  # by which the slowest repeat exceeds the fastest
_LOST_INSTRUCTIONS = 0.1
_LOST_TIME = 0.25
MAX_CACHE_GAIN = 5  # times less useful time
_POOR_SPEEDUP = 0.5  # of the ideal
# Total work grows as cores to a power: 0 in ideal strong scaling and 1 in ideal weak scaling.
_LOOKS_WEAK = 0.75
_LOOKS_STRONG = 0.25
_WORK_KEPT = ("device_computation_scaling", "instruction_scaling", "computation_scaling")


@dataclass(frozen=True)
class _Problem:
    code: str
    message: str
    point: str = ""


def check_points(points: Sequence[Point], thresholds: Thresholds) -> Iterator[Notice]:
    """What is wrong with the measurements whatever the reference is."""
    for point in points:
        if point.overhead is not None and point.overhead > thresholds.overhead:
            yield Notice(
                code="overhead",
                message=f"At {point.label} the profiled runs took {point.overhead:.1%} longer than those "
                f"without a profiler; the limit is {thresholds.overhead * 100:g}%. {_overhead_advice(point)}",
            )
        yield from _repeats(point)
    yield from _unplanned_nodes(points)
    runs = [run for point in points for run in point.runs]
    if len(tools := sorted({run.tool for run in runs})) > 1:
        yield Notice(
            code="mixed_tools",
            message=f"The runs come from several tools ({', '.join(tools)}), which measure differently. They "
            "are never averaged, but scaling between their points includes that difference.",
        )
    if len(methods := sorted({run.ideal_method for run in runs if run.ideal_method})) > 1:
        yield Notice(
            code="mixed_methods",
            message=f"The ideal runtime comes from several methods ({', '.join(methods)}). Each value uses "
            "one; do not compare serialisation or transfer across methods.",
        )


def _overhead_advice(point: Point) -> str:
    profiled, baselines = wall_times(point.runs)
    if profiled and baselines and min(profiled) <= max(baselines):
        return "The repeats overlap, so this may be noise: lengthen the run, or use exclusive nodes."
    return "Filter or lengthen the run." if point.runs[0].tool == "scorep" else "Lengthen the run."


def _repeats(point: Point) -> Iterator[Notice]:
    for run in point.runs:
        if run.outlier:
            yield Notice(
                code="outlier",
                message=f"At {point.label}, {run.source} took {run.quantities[Quantity.RUNTIME]:.4g} s, "
                "far from the other repeats. It is kept in the means; check its case, build and nodes.",
            )
    timed = Quantity.USEFUL_MEAN if point.runtime_s is None else Quantity.RUNTIME
    usual = [run.quantities[timed] for run in point.runs if timed in run.quantities and not run.outlier]
    if usual and max(usual) > (1 + _NOISY) * min(usual):
        yield Notice(
            code="noisy",
            message=f"At {point.label} the repeats took from {min(usual):.4g} to {max(usual):.4g} s. Check "
            "that they ran the same case, and use exclusive nodes or longer runs.",
        )


def _unplanned_nodes(points: Sequence[Point]) -> Iterator[Notice]:
    by_shape: dict[str, list[Point]] = defaultdict(list)
    for point in points:
        by_shape[f"{point.ranks}x{point.threads}"].append(point)
    for shape, alike in by_shape.items():
        counts = {run.nodes for point in alike for run in point.runs if run.nodes and not run.context.nodes}
        if len(counts) > 1:
            outcome = (
                "so they are separate points."
                if len(alike) > 1
                else "as the scheduler chose, and the point is their mean. Set `nodes` to measure one layout."
            )
            message = f"The runs at {shape} were on {min(counts)} to {max(counts)} nodes, {outcome}"
            yield Notice(code="mixed_nodes", message=message)


def check_series(
    points: Sequence[Point], model: Model, scaling: Scaling
) -> tuple[list[Notice], dict[str, tuple[str, ...]]]:
    """The warnings, and by each point's label the codes of those that put it in doubt."""
    problems = [*_bounds(points, model), *_undeclared_work(points, scaling)]
    # A wrong declaration makes every point look as if it had lost or gained work.
    problems += list(_contradicted_scaling(points, scaling)) or _lost_work(points)
    doubts = {
        point.label: tuple(code for code in point.doubts if code not in SERIES_CODES) for point in points
    }
    for problem in problems:
        if problem.code in _SERIES_DOUBTS:
            doubts[problem.point] += (problem.code,)
    reference = next(point.label for point in points if point.is_reference)
    if doubts[reference] and (others := [label for label, codes in doubts.items() if not codes]):
        message = (
            f"The reference, {reference}, is in doubt, and so is the scaling of every other point. Repeat "
            "its runs, or choose another reference with --reference."
        )
        problems.append(_Problem("reference_in_doubt", message))
        doubts |= dict.fromkeys(others, ("reference_in_doubt",))
    return [Notice(code=each.code, message=each.message) for each in problems], doubts


def _bounds(points: Sequence[Point], model: Model) -> Iterator[_Problem]:
    for point in points:
        broken = [
            f"{formula.label.lower()} is {metric.value:.3f}"
            for formula in model.formulas
            if formula.bounded
            and (metric := point.metrics[formula.key]).value
            and metric.value > 1 + slack(bool(metric.estimated))
        ]
        if broken:
            advice = "These cannot exceed 1: check the numbers of ranks and threads, and repeat the run."
            yield _Problem("bounds", f"At {point.label} {', '.join(broken)}. {advice}", point.label)


def _undeclared_work(points: Sequence[Point], scaling: Scaling) -> Iterator[_Problem]:
    silent = [point.label for point in points if not point.runs[0].context.work]
    if 0 < len(silent) < len(points):
        yield _Problem(
            "work_undeclared",
            f"Some points declare their work and others do not ({', '.join(silent)}). Where a point or the "
            f"reference does not, {scaling} scaling is assumed. Declare the work of every point.",
        )


def _contradicted_scaling(points: Sequence[Point], scaling: Scaling) -> Iterator[_Problem]:
    reference = next(point for point in points if point.is_reference)
    if any(point.runs[0].context.work for point in points):
        return
    growths = []
    for point in points:
        size = point.cores / reference.cores
        # A host that only drives its device does as much however many there are.
        kept = next(filter(None, map(point.value, _WORK_KEPT)), None)
        if kept and max(size, 1 / size) >= 1.5:
            growth = point.work / kept
            growths.append(
                (abs(math.log(size)), math.log(growth) / math.log(size), growth, size, point.label)
            )
    if not growths:
        return
    powers = [power for _, power, *_ in growths]
    if min(powers) > _LOOKS_WEAK if scaling == "strong" else max(powers) < _LOOKS_STRONG:
        *_, growth, size, label = max(growths)
        other = "weak" if scaling == "strong" else "strong"
        shared = ", unless the ranks shared cores or all repeat the same work" if other == "weak" else ""
        yield _Problem(
            "scaling_mismatch",
            f"The series is assessed as {scaling} scaling, but {label} did {growth:.3g} times the "
            f"reference's total computation on {size:.3g} times its cores. That is {other} scaling{shared}. "
            f"A {other} series needs --scaling {other}, or `scaling: {other}` in its study.",
        )


def _lost_work(points: Sequence[Point]) -> Iterator[_Problem]:
    """Caches can cut the time that work takes, but then the run is fast; they never cut its instructions."""
    reference = next(point for point in points if point.is_reference)
    for point in points:
        instructions, seconds = point.value("instruction_scaling"), point.value("computation_scaling")
        size = point.cores / reference.cores
        if size >= 1 and seconds and seconds > MAX_CACHE_GAIN:
            evidence = f"{seconds:.3g} times less useful time than"
        elif size <= 1:
            continue
        elif instructions and 1 - 1 / instructions > _LOST_INSTRUCTIONS:
            evidence = f"{1 - 1 / instructions:.0%} fewer useful instructions than"
        elif (
            not instructions
            and seconds
            and 1 - 1 / seconds > _LOST_TIME
            and (point.speedup or size) < _POOR_SPEEDUP * size
        ):
            evidence = f"no matching speed-up, yet {1 - 1 / seconds:.0%} less useful time than"
        else:
            continue
        yield _Problem(
            "lost_work",
            f"{point.label} has {evidence} the same work takes at {reference.label}. The run did less work, "
            "was built or measured differently, or the profiler missed some threads, so its efficiencies are "
            "in doubt. Check its output and repeat it.",
            point.label,
        )
