"""What some ranks' threads did when. Unlike the events, this covers the whole of any run."""

from collections.abc import Sequence

import numpy as np

from popassess.collector.rank_file import Activity, Process, Table, read_rank_file
from popassess.core.arrays import Ints
from popassess.core.kind import Kind
from popassess.core.replay import TIMELINE_BINS, Timeline, make_timeline, timeline_ranks
from popassess.profiles.builtin.call_paths import KIND_OF

_KINDS = tuple(Kind)
_IDLE = _KINDS.index(Kind.IDLE)
_KIND_INDEX = np.array([_IDLE if each is Activity.IDLE else _KINDS.index(KIND_OF[each]) for each in Activity])
_PROBES_IN_BIN = 5
_MAX_THREADS = 8


def timeline(processes: Sequence[Process], threads_by_rank: Sequence[int]) -> Timeline | None:
    """From the end of MPI_Init to the start of MPI_Finalize, where there are those."""
    start = min(process.init_end or process.start for process in processes)
    end = max(process.finalise_start or process.end for process in processes)
    count = TIMELINE_BINS * _PROBES_IN_BIN
    probes = ((np.arange(count) + 0.5) * (end - start) / count).astype(np.int64) + start
    lanes = {
        (rank, thread): _lane(processes[rank], activity, probes)
        for rank in timeline_ranks(len(processes), min(max(threads_by_rank), _MAX_THREADS))
        for thread, activity in enumerate(read_rank_file(processes[rank].path).lanes["activity"])
        if thread < threads_by_rank[rank]
    }
    if end <= start or not lanes:
        return None
    ranks, threads = zip(*lanes, strict=True)
    return make_timeline((end - start) / 1e9, ranks, list(lanes.values()), threads)


def _lane(process: Process, activity: Table, probes: Ints) -> Ints:
    kinds = _KIND_INDEX[activity[np.clip((probes - process.start) // process.bin_ns, 0, len(activity) - 1)]]
    first, last = process.init_end or process.start, process.finalise_start or process.end
    kinds = np.where((probes >= first) & (probes <= last), kinds, _IDLE).reshape(TIMELINE_BINS, -1)
    return np.asarray((kinds[:, :, None] == np.arange(len(_KINDS))).sum(axis=1).argmax(axis=1))
