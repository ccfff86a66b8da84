"""Whether an instrumented run recorded enough of the program for its efficiencies to mean anything."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from popassess.core.coverage import NEED_WAITING_TIMES
from popassess.core.kind import Kind
from popassess.core.profile import Measure, Profile
from popassess.core.record import Notice

_MIN_REGIONS = 3  # more than the root and `main`
_ENTRY_FUNCTIONS = ("main", "MAIN__")
_NEARLY_ALL = 0.99
_NO_MPI = (
    "no MPI communication was recorded, so waiting cannot be told from work: instrument MPI and run again"
)
_GROUPS_OFF = (
    "some kinds of MPI call were not recorded, so waiting cannot be told from work: "
    "run again without setting SCOREP_MPI_ENABLE_GROUPS"
)


def with_coverage_checked(profile: Profile, defined: Collection[str]) -> Profile:
    """`defined` names all the regions that the file defines, whether or not they ran."""
    regions = profile.tree.regions
    communicates = any(
        (each.kind.is_mpi and each.kind is not Kind.MPI_STARTUP)
        or (each.kind is Kind.OTHER_RUNTIME and "shmem" in each.name)
        for each in regions
    )
    starts_mpi = any(each.kind is Kind.MPI_STARTUP for each in regions)
    problems = []
    is_bare = not communicates and _is_bare(profile)
    if is_bare:
        problems.append(
            "the profile covers almost nothing of the program, as nearly all its time is in one or two "
            "regions. Check the instrumentation and the filter."
        )
    gap = ""
    if profile.ranks > 1 and _lacks_mpi_groups(profile, defined):
        gap = _GROUPS_OFF
    elif profile.ranks > 1 and not communicates and (is_bare or not starts_mpi):
        gap = _NO_MPI
    if gap:
        problems.append(f"{gap[0].upper() if problems else gap[0]}{gap[1:]}.")
        profile = replace(profile, gaps={**dict.fromkeys(NEED_WAITING_TIMES, gap), **profile.gaps})
    if not problems:
        return profile
    notice = Notice(code="coverage", message=f"{profile.source}: {' '.join(problems)}")
    return replace(profile, notices=(*profile.notices, notice))


def _is_bare(profile: Profile) -> bool:
    tree, time = profile.tree, profile.values[Measure.TIME]
    counted = np.array([each.kind not in (Kind.MPI_STARTUP, Kind.MEASUREMENT) for each in tree.regions])
    if any(each.opens_team for each in tree.regions):
        return False
    if counted.sum() < _MIN_REGIONS:
        return True
    is_entry = np.array([each.name in _ENTRY_FUNCTIONS for each in tree.regions])
    if not is_entry.any():
        return False
    in_entry = time.total(np.flatnonzero(is_entry[tree.region])).sum()
    return bool(in_entry > _NEARLY_ALL * time.total(np.flatnonzero(counted[tree.region])).sum())


def _lacks_mpi_groups(profile: Profile, defined: Collection[str]) -> bool:
    """Score-P defines every call of the groups that it records, also those that the program never makes."""
    unused = set(defined) - {each.name for each in profile.tree.regions}
    lists_unused_calls = bool(unused & {"MPI_Is_thread_main", "MPI_Query_thread"})
    return lists_unused_calls and not {"MPI_Send", "MPI_Allreduce"} <= set(defined)
