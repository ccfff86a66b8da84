"""What some threads did at evenly spaced times, whose spacing doubles as the trace goes on."""

import numpy as np

from popassess.core.arrays import Ints
from popassess.core.kind import Kind
from popassess.core.replay import TIMELINE_BINS, Timeline, make_timeline, timeline_ranks
from popassess.profiles.paraver.files import Header
from popassess.profiles.paraver.segments import NODE, NONE, START, STOP, THREAD

_PROBES = 1 << 14
_PROBES_IN_BIN = 9
_MAX_THREADS = 8
_KINDS = tuple(Kind)


class Probes:
    def __init__(self, header: Header) -> None:
        self._header, sizes = header, np.diff(header.first_thread).clip(max=_MAX_THREADS)
        ranks = timeline_ranks(header.ranks, int(sizes.max()))
        self._threads = np.concatenate([header.main[rank] + np.arange(sizes[rank]) for rank in ranks])
        self._lane = np.full(header.threads, -1)
        self._lane[self._threads] = np.arange(len(self._threads))
        self._nodes = np.full((len(self._threads), _PROBES), NONE, np.int32)
        self._origin, self._spacing = -1, 1

    def begin_at(self, time: int) -> None:
        """Only the first call counts."""
        self._origin = time if self._origin < 0 else self._origin

    def add(self, segments: Ints) -> None:
        while segments[:, STOP].max(initial=0) - self._origin > _PROBES * self._spacing:
            self._spacing *= 2
            self._nodes = np.pad(self._nodes[:, ::2], ((0, 0), (0, _PROBES // 2)), constant_values=NONE)
        lane, shift = self._lane[segments[:, THREAD]], self._spacing.bit_length() - 1
        first, last = (
            np.maximum(segments[:, column] + (self._spacing - 1 - self._origin), 0) >> shift
            for column in (START, STOP)
        )
        rows = np.flatnonzero((last > first) & (lane >= 0))
        counts = (last - first)[rows]
        probe = np.arange(counts.sum()) + np.repeat(last[rows] - np.cumsum(counts), counts)
        self._nodes[np.repeat(lane[rows], counts), probe] = np.repeat(segments[rows, NODE], counts)

    def timeline(self, kinds: list[Kind], column: Ints, thread: Ints) -> Timeline | None:
        """`kinds` are the nodes'. `column` is each thread's in the profile, or -1, and indexes `thread`."""
        shown = self._threads[column[self._threads] >= 0]
        kind = np.array([_KINDS.index(each) for each in (*kinds, Kind.IDLE)])[self._nodes[self._lane[shown]]]
        kind = kind[:, (kind != _KINDS.index(Kind.IDLE)).any(axis=0)]  # without the time when tracing was off
        if not kind.size:
            return None
        count = TIMELINE_BINS * _PROBES_IN_BIN
        bins = kind[:, np.arange(count) * kind.shape[1] // count].reshape(len(shown), TIMELINE_BINS, -1)
        lanes = (bins[..., None] == np.arange(len(_KINDS))).sum(axis=2).argmax(axis=2)
        duration_s = kind.shape[1] * self._spacing * self._header.tick_s
        ranks = self._header.rank_of_thread[shown]
        return make_timeline(duration_s, ranks.tolist(), lanes, thread[column[shown]].tolist())
