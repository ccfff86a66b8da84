"""Communication that a trace does not describe well enough for a replay."""

import re
from collections.abc import Sequence

import numpy as np

from popassess.core.arrays import Ints
from popassess.core.call_tree import CallTree
from popassess.core.kind import Kind
from popassess.core.profile import PathValues
from popassess.core.trace import Communicator, Flow, RankEvents
from popassess.profiles.region_names import mpi_call

_COLLECTIVE = (
    r"(barrier|bcast|(all)?gatherv?|scatterv?|alltoall[vw]?|(all)?reduce|reduce_scatter(_block)?|(ex)?scan)"
)
_UNSUPPORTED = {
    "one-sided communication": r"MPI_(R?put|R?get|R?accumulate|R?get_accumulate|Fetch_and_op|Compare_and_swap"
    r"|Win_(fence|start|post|lock|lock_all))|shmem_.*",
    "neighbourhood collectives, whose partners are not recorded": r"MPI_I?neighbor_.*",
    "partitioned communication": r"MPI_P(send|recv)_init",
    "persistent collectives": f"MPI_{_COLLECTIVE}_init",
    "processes outside the trace": r"MPI_Comm_(spawn|spawn_multiple|connect|accept|join)",
}
# Score-P records non-blocking collectives (before version 8) and matching probes (8.4) as mere regions.
_WAITING_CALL = f"MPI_(I?{_COLLECTIVE}|Mprobe)"
# These may rightly have no events, as with MPI_PROC_NULL, but then they return at once.
_MAY_WAIT = r"MPI_(Recv|Sendrecv(_replace)?|Comm_(split|dup|create)\w*|(Cart|Graph)_create|Cart_sub)"
_COMPLETING = r"MPI_(Wait|Test)(all|any|some)?"
_NOTICEABLE_SHARE = 0.01  # of the runtime


def find_obstacle(tree: CallTree, time: PathValues, ranks: int, described: Ints) -> str:
    """Why not to replay, if at all. MPI's events are in the `described` call paths."""
    names = [(region.kind.is_mpi and mpi_call(region.name)) or region.name for region in tree.regions]
    calls = [name for name, region in zip(names, tree.regions, strict=True) if region.kind is not Kind.USEFUL]
    for what, pattern in _UNSUPPORTED.items():
        if found := _matching(pattern, calls):
            return f"it uses {what} ({found[0]})"
    if ranks == 1:
        return ""
    with_events = {names[region] for region in tree.region[described]}
    silent = sorted(set(calls) - with_events)
    if found := _matching(_WAITING_CALL, silent):
        return f"it does not record what {found[0]} waits for"
    # A wait for sends has no event that is read, so waits count only where their receives have none either.
    pattern = f"{_MAY_WAIT}|{_COMPLETING}" if "MPI_Irecv" in silent else _MAY_WAIT
    for call in _matching(pattern, silent):
        paths = np.flatnonzero((np.array(names, dtype=object) == call)[tree.region])
        if time.total(paths).max() > _NOTICEABLE_SHARE * time.total(np.arange(len(tree.region))).max():
            return f"it does not record what {call} waits for"
    return ""


def find_start_skew(ranks: Sequence[RankEvents], communicators: Sequence[Communicator]) -> str:
    """EZTrace 2.0 starts each rank's clock by itself, so the first wait holds the tracer's own start-up.

    All ranks leave a collective operation of the whole job at about one time, which shows the skew.
    """
    is_whole_job = np.array([len(each.local) == len(ranks) for each in communicators])
    ends = []
    for events in ranks:
        calls = events.collectives
        steps = calls.completed[is_whole_job[calls.communicator] & (calls.flow == Flow.ALL_TO_ALL)]
        if not len(steps):
            return ""
        ends.append(events.time[steps[0] + 1])
    skew = max(ends) - min(ends)
    if skew > _NOTICEABLE_SHARE * max(events.time[-1] - events.time[0] for events in ranks):
        return f"its ranks began to record up to {skew:.2g} s apart, which would count as transfer"
    return ""


def _matching(pattern: str, names: list[str]) -> list[str]:
    return list(filter(re.compile(pattern, re.IGNORECASE).fullmatch, names))
