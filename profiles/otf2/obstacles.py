"""Communication that a trace does not describe well enough for a replay."""

import re

import numpy as np

from ...core.profile import CallTree
from ...core.trace import RankEvents

_UNSUPPORTED = {
    "one-sided communication": r"MPI_(R?put|R?get|R?accumulate|R?get_accumulate|Fetch_and_op|Compare_and_swap"
    r"|Win_(fence|start|post|lock|lock_all))|shmem_.*",
    "neighbourhood collectives, whose partners are not recorded": r"MPI_I?neighbor_.*",
    "partitioned communication": r"MPI_P(send|recv)_init",
    "processes outside the trace": r"MPI_Comm_(spawn|spawn_multiple|connect|accept|join)",
}
_COLLECTIVE = (
    r"(barrier|bcast|(all)?gatherv?|scatterv?|alltoall[vw]?|(all)?reduce|reduce_scatter(_block)?|(ex)?scan)"
)
_NON_BLOCKING_COLLECTIVE = f"MPI_(I{_COLLECTIVE}|{_COLLECTIVE}_init)"


def find_obstacle(tree: CallTree, ranks: list[RankEvents], *, switched_off: bool, threaded: bool) -> str:
    """The reason not to replay, if there is one. `threaded`: a worker thread communicates."""
    if switched_off:
        return "recording was switched off for part of the run"
    if threaded:
        return "MPI is called from several threads of a rank"
    names = [region.name for region in tree.regions]
    for what, pattern in _UNSUPPORTED.items():
        if call := _first(pattern, names):
            return f"it uses {what} ({call})"
    # Score-P before version 8 records these calls as regions, with nothing on what they wait for.
    described = any(np.any(rank.collectives.started != rank.collectives.completed) for rank in ranks)
    if len(ranks) > 1 and not described and (call := _first(_NON_BLOCKING_COLLECTIVE, names)):
        return f"it does not record what {call} waits for"
    return ""


def _first(pattern: str, names: list[str]) -> str | None:
    return next(filter(re.compile(f"({pattern})(_c)?", re.IGNORECASE).fullmatch, names), None)
