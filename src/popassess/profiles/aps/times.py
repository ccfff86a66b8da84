"""A run's elapsed time and MPI time, from whichever of APS's reports there are."""

from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.profiles.aps.report import EXPORT, LEAST_MPI_TIME, Report

_AGREEMENT = 0.02
_ROUNDING_S = 0.01


@dataclass(frozen=True)
class Times:
    runtime_s: float
    mean_mpi_s: float
    mean_outside_s: float
    by_rank: dict[Kind, Floats] | None  # None unless every rank is listed
    longest_outside_s: float | None  # where that alone is known of single ranks


def times_of(report: Report, ranks: int) -> Times:
    runtime, table = _runtime(report), report.table
    by_rank = _by_rank(report, ranks, runtime)
    mpi = _mean_mpi(report, by_rank, ranks, runtime)
    lifetime = table.total.lifetime_s / ranks if table.total.lifetime_s and table.count == ranks else runtime
    if max(mpi, lifetime) > (1 + _AGREEMENT) * min(runtime, lifetime):
        raise ProfileError(f"{report.path} has totals that do not fit its ranks' times.", EXPORT)
    outside = max(0.0, lifetime - mpi)
    longest = None if by_rank else _longest_outside_mpi(report, runtime)
    if longest is not None:
        longest = max(longest, outside) if longest >= outside - _ROUNDING_S else None
    return Times(runtime, mpi, outside, by_rank, longest)


def _runtime(report: Report) -> float:
    ranks = report.table.listed.values()
    from_shares = [100 * each.mpi_s / each.mpi_percent for each in ranks if each.mpi_s and each.mpi_percent]
    longest = max((each.lifetime_s or 0.0 for each in ranks), default=0.0)
    runtime = max(report.number("elapsed time") or 0.0, longest) or max(from_shares, default=0.0)
    if not runtime:
        raise ProfileError(f"{report.path} is an APS report without an elapsed time.", EXPORT)
    return runtime


def _by_rank(report: Report, ranks: int, runtime: float) -> dict[Kind, Floats] | None:
    """A rank whose lifetime is not stated is taken to live for the whole run."""
    if max(report.table.listed, default=0) >= ranks:
        raise ProfileError(
            f"{report.path} lists rank {max(report.table.listed)} of a run with {ranks}.", EXPORT
        )
    known = [each for _, each in sorted(report.table.listed.items()) if each.mpi_s is not None]
    if len(known) < ranks:
        return None
    mpi = np.array([each.mpi_s for each in known])
    useful = np.array([each.lifetime_s or runtime for each in known]) - mpi
    if useful.min() < -_AGREEMENT * runtime:
        raise ProfileError(f"{report.path} has a rank that is in MPI for longer than it ran.", EXPORT)
    return {Kind.MPI: mpi, Kind.USEFUL: useful.clip(min=0)}


def _longest_outside_mpi(report: Report, runtime: float) -> float | None:
    """Load balance needs only the rank with least MPI time, which a page or a shortened table may give."""
    if report.table.lists_least_mpi:
        return max((each.lifetime_s or runtime) - (each.mpi_s or 0) for each in report.table.listed.values())
    least = report.number(LEAST_MPI_TIME)
    return None if least is None else runtime - least


def _mean_mpi(report: Report, by_rank: dict[Kind, Floats] | None, ranks: int, runtime: float) -> float:
    stated, table = report.number("mpi time"), report.table
    if by_rank is not None:
        mean = float(by_rank[Kind.MPI].mean())
    elif table.count and table.total.mpi_s is not None:
        mean = table.total.mpi_s / table.count
    elif stated is None and (ranks > 1 or table.listed or not report.text("memory stalls")):
        raise ProfileError(f"{report.path} has the MPI time of neither the run nor all its ranks.", EXPORT)
    else:
        mean = stated or 0.0
    if by_rank is None and mean > runtime:
        raise ProfileError(f"{report.path} has more MPI time than elapsed time.", EXPORT)
    if stated is not None and abs(mean - stated) > _AGREEMENT * stated + _ROUNDING_S:
        raise ProfileError(
            f"The reports in {report.path} are of different runs: the summary has {stated:.2f} s of MPI"
            f" time and the ranks have {mean:.2f} s.",
            EXPORT,
        )
    return mean
