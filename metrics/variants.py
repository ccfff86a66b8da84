"""Build and parameter variants of one study, ranked by runtime."""

import math
from collections.abc import Mapping, Sequence

from popassess.core.assessment import VariantResult
from popassess.core.point import Point
from popassess.core.record import Notice
from popassess.metrics.evaluation import evaluate
from popassess.metrics.models.standard import PARALLEL

Variants = Mapping[str, Sequence[Point]]


def fastest(variants: Variants) -> str:
    """By the geometric mean runtime at the points that all share; failing that, the most complete.

    A variant with a run in doubt, which may have been fast by failing, comes after all the others.
    """
    timed = {
        name: {point.label: point.runtime_s for point in points if point.runtime_s}
        for name, points in variants.items()
    }
    shared = set.intersection(*(set(runtimes) for runtimes in timed.values()))

    def order(name: str) -> tuple[bool, float, int]:
        in_doubt = any(point.doubts for point in variants[name] if point.label in shared)
        return in_doubt, math.fsum(math.log(timed[name][label]) for label in shared), -len(timed[name])

    return min(timed, key=order)


def rank(variants: Variants) -> tuple[VariantResult, ...]:
    if len(variants) < 2:
        return ()
    results = [
        (point, _result(name, point, point.runtime_s))
        for name, points in variants.items()
        for point in points
        if point.runtime_s
    ]
    results.sort(key=lambda pair: (pair[0].cores, pair[0].threads, pair[0].label, pair[1].runtime_s))
    return tuple(result for _, result in results)


def _result(name: str, point: Point, runtime_s: float) -> VariantResult:
    return VariantResult(
        name=name,
        point=point.label,
        repeats=point.repeats,
        doubts=point.doubts,
        runtime_s=runtime_s,
        runtime_low_s=point.runtime_low_s,
        runtime_high_s=point.runtime_high_s,
        parallel_efficiency=evaluate(PARALLEL, point, point).value,
    )


def check_coverage(variants: Variants) -> list[Notice]:
    labels = dict.fromkeys(point.label for points in variants.values() for point in points)
    lacking = {
        name: [label for label in labels if all(point.label != label for point in points)]
        for name, points in variants.items()
    }
    return [
        Notice(
            code="variant_incomplete",
            message=f"The variant {name!r} has no run at {', '.join(missing)}. "
            "The fastest variant is chosen on the points that all variants share.",
        )
        for name, missing in lacking.items()
        if missing
    ]
