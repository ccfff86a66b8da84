"""What some ranks' main threads did when. Unlike the events, this covers the whole of any run."""

from collections.abc import Sequence

import numpy as np

from popassess.collector.rank_file import Activity, Process
from popassess.core.kind import Kind
from popassess.core.replay import TIMELINE_BINS, Timeline, make_timeline, timeline_ranks
from popassess.profiles.builtin.call_paths import KIND_OF

_KINDS = tuple(Kind)
_PROBES_IN_BIN = 5


def timeline(processes: Sequence[Process]) -> Timeline | None:
    """From the end of MPI_Init to the start of MPI_Finalize, where there are those."""
    start = min(process.init_end or process.start for process in processes)
    end = max(process.finalise_start or process.end for process in processes)
    if end <= start:
        return None
    count = TIMELINE_BINS * _PROBES_IN_BIN
    probes = ((np.arange(count) + 0.5) * (end - start) / count).astype(np.int64) + start
    ranks = timeline_ranks(len(processes))
    return make_timeline((end - start) / 1e9, ranks, [_lane(processes[rank], probes) for rank in ranks])


def _lane(process: Process, probes: np.ndarray) -> np.ndarray:
    kind_of = np.array([_KINDS.index(KIND_OF[activity]) for activity in Activity])
    bins = kind_of[np.frombuffer(process.timeline, np.uint8)]
    kinds = bins[np.clip((probes - process.start) // process.bin_ns, 0, len(bins) - 1)]
    is_running = (probes >= (process.init_end or process.start)) & (
        probes <= (process.finalise_start or process.end)
    )
    kinds = np.where(is_running, kinds, _KINDS.index(Kind.IDLE)).reshape(TIMELINE_BINS, -1)
    return np.asarray((kinds[:, :, None] == np.arange(len(_KINDS))).sum(axis=1).argmax(axis=1))
