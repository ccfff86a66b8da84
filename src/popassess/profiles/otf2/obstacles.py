"""Communication that a trace does not describe well enough for a replay."""

import re

from popassess.core.arrays import Ints
from popassess.core.call_tree import CallTree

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
_WAITING_CALL = f"MPI_(I?{_COLLECTIVE}|Mprobe)"


def find_obstacle(tree: CallTree, ranks: int, described: Ints, *, switched_off: bool, threaded: bool) -> str:
    """Why not to replay, if at all. MPI's events are in the `described` paths; if `threaded`, on workers."""
    if switched_off:
        return "recording was switched off for part of the run"
    if threaded:
        return "MPI is called from several threads of a rank"
    names = [region.name for region in tree.regions]
    for what, pattern in _UNSUPPORTED.items():
        if call := _first(pattern, names):
            return f"it uses {what} ({call})"
    silent = sorted(set(names) - {names[region] for region in tree.region[described]})
    # Score-P records non-blocking collectives (before version 8) and matching probes (8.4) as mere regions.
    if ranks > 1 and (call := _first(_WAITING_CALL, silent)):
        return f"it does not record what {call} waits for"
    return ""


def _first(pattern: str, names: list[str]) -> str | None:
    return next(filter(re.compile(f"({pattern})(_c)?", re.IGNORECASE).fullmatch, names), None)
