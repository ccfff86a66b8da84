"""What a job size costs, and which one to recommend."""

import math
from collections.abc import Mapping, Sequence

from popassess.core.diagnosis import PER_GPU, Recommendation, SizeOption
from popassess.core.point import Point
from popassess.core.settings import SiteFacts
from popassess.metrics.diagnosis.ledger import core_hours
from popassess.metrics.layouts import BEYOND_NOISE, runtime, timed_efficiency

EFFICIENCIES = ("global_efficiency", "parallel_efficiency", "mpi_parallel_efficiency", "process_efficiency")


def charge(point: Point, cluster: SiteFacts | None) -> Point:
    if cluster is None or not cluster.whole_nodes or not point.size_known:
        return point
    nodes = point.nodes or math.ceil(point.cores / cluster.cores_per_node)
    return point.model_copy(update={"charged_cores": nodes * cluster.cores_per_node})


def recommend(points: Sequence[Point], trusted: Sequence[Point], threshold: float) -> Recommendation | None:
    """Every point with a runtime is an option; only a trusted one is chosen."""
    if len(trusted) > 1 and all(point.gpus and point.runtime_s for point in trusted):
        return _by_gpus(points, trusted, threshold)
    metric = next((key for key in EFFICIENCIES if any(point.value(key) for point in trusted)), None)
    if metric is None:
        return None
    efficiency = {point.label: timed_efficiency(point, points, metric) for point in points}
    judged = {point.label: value for point in trusted if (value := efficiency[point.label])}
    rated = [point for point in trusted if point.label in judged]
    chosen, keeps = by_cores = _by_cores(rated, judged, threshold)
    if all(point.charged_cores and point.runtime_s for point in rated):
        by_nodes = _by_nodes(rated, judged, threshold)
        chosen, keeps = by_cores if by_nodes[0] is chosen else by_nodes
    return Recommendation(
        point=chosen.label,
        keeps_threshold=keeps,
        metric=metric,
        options=_options(points, efficiency),
        by_cost=chosen is not by_cores[0],
    )


def _options(points: Sequence[Point], efficiency: Mapping[str, float | None]) -> tuple[SizeOption, ...]:
    return tuple(
        SizeOption(
            point=point.label,
            cores=point.cores,
            nodes=point.nodes,
            runtime_s=point.runtime_s,
            core_hours=core_hours(point, point.runtime_s),
            efficiency=efficiency.get(point.label),
            gpus=point.gpus,
            gpu_hours=point.gpus * point.runtime_s / 3600 if point.gpus else None,
        )
        for point in points
        if point.runtime_s is not None
    )


def _by_gpus(points: Sequence[Point], trusted: Sequence[Point], threshold: float) -> Recommendation:
    """A host that waits for a busy GPU loses nothing, so only time counts, also for its cores."""
    gpus = {point.label: point.gpus for point in points if point.gpus and point.runtime_s}
    fewest = min(gpus[point.label] for point in trusted)
    ideal = fewest * min(_pace(point) for point in trusted if point.gpus == fewest)
    efficiency = {
        each.label: ideal / (_pace(each) * gpus[each.label]) for each in points if each.label in gpus
    }
    most = max((gpus[each.label] for each in trusted if efficiency[each.label] >= threshold), default=fewest)
    alike = [point for point in trusted if point.gpus == most]
    quick_enough = BEYOND_NOISE * min(map(_pace, alike))
    chosen = min((point for point in alike if _pace(point) <= quick_enough), key=lambda point: point.cores)
    return Recommendation(
        point=chosen.label, keeps_threshold=True, metric=PER_GPU, options=_options(points, efficiency)
    )


def _by_cores(
    points: Sequence[Point], efficiency: Mapping[str, float], threshold: float
) -> tuple[Point, bool]:
    """The largest size that keeps the threshold, or else the smallest; of its layouts, the fastest."""
    keeping = [point for point in points if efficiency[point.label] >= threshold]
    cores = max(point.cores for point in keeping) if keeping else min(point.cores for point in points)
    layouts = (point for point in keeping or points if point.cores == cores)
    return min(layouts, key=lambda each: (_pace(each), -efficiency[each.label])), bool(keeping)


def _by_nodes(
    points: Sequence[Point], efficiency: Mapping[str, float], threshold: float
) -> tuple[Point, bool]:
    """Idle cores count against a size, as far as another size fills its nodes better."""
    filled = {point.label: min(point.cores / point.paid_cores, 1.0) for point in points}
    least = threshold * max(filled.values())
    if keeping := [point for point in points if efficiency[point.label] * filled[point.label] >= least]:
        return min(keeping, key=lambda each: (-each.paid_cores, _pace(each))), True
    return min(points, key=lambda each: _pace(each) * each.paid_cores), False


def _pace(point: Point) -> float:
    return runtime(point) / point.work or math.inf
