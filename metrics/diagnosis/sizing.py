"""The job size to recommend."""

from collections.abc import Sequence

from popassess.core.diagnosis import Recommendation, SizeOption
from popassess.core.point import Point
from popassess.metrics.diagnosis.ledger import core_hours

_EFFICIENCIES = ("global_efficiency", "parallel_efficiency", "mpi_parallel_efficiency", "process_efficiency")


def recommend(points: Sequence[Point], trusted: Sequence[Point], threshold: float) -> Recommendation | None:
    """Every point with a runtime is an option; only a trusted one is chosen."""
    metric = next((key for key in _EFFICIENCIES if any(point.value(key) for point in trusted)), None)
    if metric is None:
        return None
    judged = [(point.cores, value, point.label) for point in trusted if (value := point.value(metric))]
    keeping = [(cores, value, label) for cores, value, label in judged if value >= threshold]
    *_, chosen = max(keeping) if keeping else min(judged, key=lambda each: (each[0], -each[1]))
    options = tuple(
        SizeOption(
            point=point.label,
            cores=point.cores,
            nodes=point.nodes,
            runtime_s=point.runtime_s,
            core_hours=core_hours(point, point.runtime_s),
            efficiency=point.value(metric),
        )
        for point in points
        if point.runtime_s is not None
    )
    return Recommendation(point=chosen, keeps_threshold=bool(keeping), metric=metric, options=options)
