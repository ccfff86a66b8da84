"""Runs gathered into points."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import PurePath
from statistics import fmean, median

from popassess.core.device import Kernel
from popassess.core.kind import Kind
from popassess.core.point import Point, Run
from popassess.core.quantity import Quantity
from popassess.core.replay import Wait
from popassess.metrics.long_run import mean_loop
from popassess.metrics.reduction.ranks import mean_bands, mean_hosts
from popassess.metrics.reduction.regions import mean_regions
from popassess.metrics.repeats import REPLAY, centre, half_width, outliers

MAX_WAITS = 100
MAX_KERNELS = 100
# These process their data for minutes inside the launcher, when that can no longer disturb the program.
_POSTPROCESSING_TOOLS = ("vtune", "nsys")

# What, besides ranks and threads, keeps two runs from being repeats; each as the words for a label.
_QUALIFIERS: tuple[Callable[[Point], str], ...] = (
    lambda run: _counted(_chosen_nodes(run.runs[0]), "node"),
    lambda run: _counted(run.gpus, "GPU"),
    lambda run: "" if (work := run.runs[0].context.work) is None else f"work {work:.15g}",
    lambda run: _counted(run.cores, "core"),
    lambda run: run.runs[0].tool,
    lambda run: "no runtime" if run.runtime_s is None else "",
)


def merge_repeats(runs: Iterable[Point]) -> list[Point]:
    """Merge points of one run each into points with repeats, sorted by cores."""
    shapes: dict[tuple[int, int], dict[tuple[str, ...], list[Point]]] = defaultdict(lambda: defaultdict(list))
    unsized = []
    for run in runs:
        if run.runs[0].shape_known:
            shapes[run.ranks, run.threads][tuple(describe(run) for describe in _QUALIFIERS)].append(run)
        else:
            unsized.append(run)
    points = list(_unsized_points(unsized))
    for groups in shapes.values():
        differing = [len(set(words)) > 1 for words in zip(*groups, strict=True)]
        for words, repeats in groups.items():
            telling = (word for word, differs in zip(words, differing, strict=True) if differs and word)
            points.append(_merge(repeats, ", ".join(telling)))
    return sorted(
        points, key=lambda each: (each.cores, each.threads, each.nodes or 0, each.gpus or 0, each.label)
    )


def _unsized_points(unsized: Sequence[Point]) -> Iterator[Point]:
    """Nothing says that runs of unknown size are repeats, so each is a point, named after its source."""
    by_source: dict[tuple[str, ...], list[Point]] = defaultdict(list)
    for run in unsized:
        by_source[PurePath(run.runs[0].source).parts].append(run)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*by_source, strict=False))))
    for parts, same in by_source.items():
        name = "/".join(parts[shared:])
        yield _merge(same, f"size unknown: {name}" if name else "size unknown")


def _chosen_nodes(run: Run) -> int | None:
    """A study that leaves the nodes to the scheduler asks for the mean over the placements that it gets."""
    return run.context.nodes if run.context.job_id else run.nodes


def _counted(count: int | None, noun: str) -> str:
    return "" if count is None else f"{count} {noun}{'' if count == 1 else 's'}"


def _merge(repeats: Sequence[Point], qualifier: str) -> Point:
    runs = [repeat.runs[0] for repeat in repeats]
    runtimes = [repeat.runtime_s for repeat in repeats if repeat.runtime_s is not None]
    flags = outliers(runtimes) or [False] * len(runs)
    runtime, width = fmean(runtimes) if runtimes else None, half_width(runtimes)
    middle = median(runtimes) if runtimes else 0.0
    # Pictures cannot be averaged, so they come from the most ordinary repeat that has one.
    typical = sorted(repeats, key=lambda repeat: abs((repeat.runtime_s or 0) - middle))
    # Nor can causes, which a replay finds best.
    explained = min(typical, key=lambda repeat: (bool(repeat.doubts), repeat.runs[0].ideal_method != REPLAY))
    return repeats[0].model_copy(
        update={
            "qualifier": qualifier,
            "repeats": len(runs),
            "doubts": tuple(dict.fromkeys(code for repeat in repeats for code in repeat.doubts)),
            "nodes": max(repeat.nodes or 0 for repeat in repeats) or None,
            "runtime_s": runtime,
            "runtime_low_s": max(runtime - width, 0.0) if runtime and width is not None else None,
            "runtime_high_s": runtime + width if runtime and width is not None else None,
            "quantities": centre(runs),
            "overhead": _overhead(runs),
            "regions": mean_regions([repeat.regions for repeat in repeats]),
            "call_tree": explained.call_tree,
            "delays": explained.delays,
            "time_by_kind": _mean_kinds(repeats),
            "rank_bands": mean_bands([repeat.rank_bands for repeat in repeats]),
            "hosts": mean_hosts([repeat.hosts for repeat in repeats]),
            "waits": _mean_waits(
                [repeat.waits for repeat in repeats if repeat.runs[0].ideal_method == REPLAY]
            ),
            "timeline": next((repeat.timeline for repeat in typical if repeat.timeline), None),
            "file_io": next((repeat.file_io for repeat in typical if repeat.file_io), None),
            "resources": next((repeat.resources for repeat in typical if repeat.resources), None),
            "main_loop": mean_loop([repeat.main_loop for repeat in repeats]),
            "node_level": next((repeat.node_level for repeat in typical if repeat.node_level), None),
            "devices": next((repeat.devices for repeat in typical if repeat.devices), ()),
            "device_work": next((repeat.device_work for repeat in typical if repeat.device_work), None),
            "kernels": _longest(next((repeat.kernels for repeat in typical if repeat.kernels), ())),
            "runs": tuple(
                run.model_copy(update={"outlier": flag}) for run, flag in zip(runs, flags, strict=True)
            ),
        }
    )


def _longest(kernels: Sequence[Kernel]) -> tuple[Kernel, ...]:
    return tuple(sorted(kernels, key=lambda kernel: -kernel.time_s)[:MAX_KERNELS])


def wall_times(runs: Sequence[Run]) -> tuple[list[float], list[float]]:
    """With the profiler, and without it."""
    walls = (
        run.quantities.get(Quantity.RUNTIME) if run.tool in _POSTPROCESSING_TOOLS else run.context.wall_s
        for run in runs
    )
    profiled = [wall_s for wall_s in walls if wall_s]
    baselines = [wall_s for run in runs for wall_s in run.context.baseline_wall_s if wall_s > 0]
    return profiled, baselines


def _overhead(runs: Sequence[Run]) -> float | None:
    """From medians, so that one slow launch is not taken for the profiler's cost."""
    profiled, baselines = wall_times(runs)
    if not profiled or not baselines:
        return None
    overhead = median(profiled) / median(baselines) - 1
    # Their times lack the launcher's start-up, which the baseline's hold: a gain is only that.
    return None if overhead < 0 and runs[0].tool in _POSTPROCESSING_TOOLS else overhead


def _mean_kinds(repeats: Sequence[Point]) -> dict[Kind, float]:
    splits = [repeat.time_by_kind for repeat in repeats]
    present = [kind for kind in Kind if any(kind in split for split in splits)] if all(splits) else []
    return {kind: fmean(split.get(kind, 0.0) for split in splits) for kind in present}


def _mean_waits(repeats: Sequence[Sequence[Wait]]) -> tuple[Wait, ...]:
    means: dict[Wait, float] = defaultdict(float)
    for waits in repeats:
        for wait in waits:
            means[wait.model_copy(update={"time_s": 0.0})] += wait.time_s / len(repeats)
    longest = sorted(means, key=lambda wait: -means[wait])[:MAX_WAITS]
    return tuple(wait.model_copy(update={"time_s": means[wait]}) for wait in longest)
