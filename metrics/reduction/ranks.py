"""Useful time by rank and by host, cut down to what a chart can show."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from popassess.core.point import HostResult, RankBand
from popassess.core.profile import Measure
from popassess.metrics.reduction.times import Times

MAX_BANDS = 128
MAX_HOSTS = 128


def measure_bands(times: Times) -> tuple[RankBand, ...]:
    if not times.has_rank_times:
        return ()
    layout, useful = times.layout, times.useful
    bands = min(layout.ranks, MAX_BANDS)
    first = np.arange(bands) * layout.ranks // bands
    last = np.append(first[1:], layout.ranks) - 1
    starts, numbers = layout.main[first], times.profile.rank[layout.main]
    threads = np.add.reduceat(layout.observed_by_rank, first)
    has_unseen_threads = threads > np.diff(starts, append=len(useful))
    columns = {
        "first_rank": numbers[first],
        "last_rank": numbers[last],
        "mean_s": np.add.reduceat(useful, starts) / threads,
        "min_s": np.where(has_unseen_threads, 0.0, np.minimum.reduceat(useful, starts)),
        "max_s": np.maximum.reduceat(useful, starts),
        "mpi_s": np.add.reduceat(times.mpi, first) / (last - first + 1),
    }
    return tuple(
        RankBand(**{name: held[band].item() for name, held in columns.items()}) for band in range(bands)
    )


def mean_bands(repeats: Sequence[Sequence[RankBand]]) -> tuple[RankBand, ...]:
    if len(repeats) == 1:
        return tuple(repeats[0])
    times = ("mean_s", "min_s", "max_s", "mpi_s")
    return tuple(
        same[0].model_copy(update={name: fmean(getattr(band, name) for band in same) for name in times})
        for same in zip(*filter(None, repeats), strict=True)
    )


def measure_hosts(times: Times, counters: Sequence[Measure]) -> tuple[HostResult, ...]:
    layout = times.layout
    if not (layout.hosts and times.has_rank_times):
        return ()
    by_thread = {"useful_mean_s": times.useful} | {
        f"{measure}_mean": times.counters[measure] for measure in counters if measure in times.counters
    }
    means = {
        name: layout.node_means(layout.rank_sums(held), layout.observed_by_rank)
        for name, held in by_thread.items()
    }
    names, ranks = list(dict.fromkeys(layout.hosts)), np.bincount(layout.node_of_rank)
    return tuple(
        HostResult(
            name=names[node],
            ranks=int(ranks[node]),
            **{key: float(held[node]) for key, held in means.items()},
        )
        for node in representative(means["useful_mean_s"].tolist())
    )


def mean_hosts(repeats: Sequence[Sequence[HostResult]]) -> tuple[HostResult, ...]:
    """Each host's mean over the repeats that ran on it."""
    found: dict[str, list[HostResult]] = defaultdict(list)
    for hosts in repeats:
        for host in hosts:
            found[host.name].append(host)
    means = [
        same[0].model_copy(
            update={
                name: fmean(values)
                for name in ("useful_mean_s", "instructions_mean", "cycles_mean")
                if (values := [value for host in same if (value := getattr(host, name)) is not None])
            }
        )
        for same in found.values()
    ]
    return tuple(means[index] for index in representative([host.useful_mean_s for host in means]))


def representative(useful: Sequence[float]) -> list[int]:
    """Indexes of the least and most loaded hosts and an even sample between them, which keeps the median."""
    if len(useful) <= MAX_HOSTS:
        return list(range(len(useful)))
    order, extremes = np.argsort(useful), MAX_HOSTS // 8
    middle = np.linspace(extremes, len(useful) - extremes - 1, MAX_HOSTS - 2 * extremes).astype(int)
    return sorted(np.concatenate([order[:extremes], order[middle], order[-extremes:]]).tolist())
