"""A location's events, in batches of columns, with their times in seconds and their call paths."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from popassess.core import jit
from popassess.core.arrays import Floats, Ints
from popassess.core.profile import Measure
from popassess.core.trace import Indices
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.call_paths import IDLE, ROOT, CallPaths
from popassess.profiles.otf2.callbacks import (
    BATCH,
    CAPACITY,
    COLUMNS,
    EVENT,
    FLUSH_END,
    HEADER,
    SUBJECT,
    TEAM_BEGIN,
    TIME,
)
from popassess.profiles.otf2.definitions import Definitions, Location
from popassess.profiles.otf2.library import Archive
from popassess.profiles.otf2.normalising import Normaliser

_ROUNDING_S = 1e-3  # how far a corrected clock may step back
_CLOCK_MARGIN_S = 1.0  # how far corrected clocks may lie outside the declared span


@dataclass(frozen=True)
class Batch:
    """`columns` is overwritten by the next batch."""

    columns: Ints
    time: Floats
    path: Indices  # after each event

    @property
    def event(self) -> Ints:
        return self.columns[EVENT]  # type: ignore[no-any-return]


class EventReader:
    """Creating it loads or compiles all the code that reading needs. Only `open` touches the trace."""

    def __init__(self, definitions: Definitions, *, fast: bool) -> None:
        self._definitions = definitions
        self.is_compiled = fast
        self._callbacks = callbacks.event_callbacks(fast=fast)
        self.paths = CallPaths(fast=fast, skips_stray_leaves=definitions.writer.names_regions_only)
        self._to_seconds = _to_seconds.chosen(fast=fast)
        self._normaliser = Normaliser(definitions) if definitions.writer.names_regions_only else None
        self._forks: dict[int, list[Indices]] = defaultdict(list)
        self._data = np.zeros(HEADER + COLUMNS * CAPACITY, np.int64)
        self._data[callbacks.COUNTER_CLASS] = definitions.counter_class or 0
        self._data[callbacks.INSTRUCTIONS_PLACE] = definitions.counters.get(Measure.INSTRUCTIONS, 0)
        self._data[callbacks.CYCLES_PLACE] = definitions.counters.get(Measure.CYCLES, 0)
        if not definitions.counters:
            del self._callbacks["Metric"]

    def open(self, anchor: Path, locations: Sequence[Location]) -> None:
        """For reading these locations, in this order."""
        self._archive = Archive(anchor)
        numbers = [location.id for location in locations if location.events]
        self._archive.prepare_events(numbers, self._callbacks, ctypes.c_void_p(self._data.ctypes.data))

    def batches(self, location: Location, *, worker: bool) -> Iterator[Batch]:
        """Read a team's leader before its workers, whose regions then hang below the leader's call path."""
        if not location.events:
            return
        file = self._archive.event_file(location.id)
        self._archive.open_location(location.id)
        self.paths.begin_location(worker=worker)
        if not worker:  # no team spans processes, but EZTrace uses the same team numbers in each
            self._forks.clear()
        self._joined: dict[int, int] = defaultdict(int)
        self._clock = np.full(2, -_CLOCK_MARGIN_S)
        total, found = 0, BATCH
        while found == BATCH and total <= location.events:
            self._data[callbacks.ROWS] = self._data[callbacks.HAS_TEAMS] = 0
            found = self._archive.read_events(BATCH)
            total += found
            columns = self._data[HEADER:].reshape(COLUMNS, CAPACITY)[:, : self._data[callbacks.ROWS]]
            if self._normaliser:
                self._normaliser.apply(columns, worker=worker)
            if columns.size:
                time = self._seconds(columns, file)
                yield Batch(columns, time, self._follow(columns, location, file, worker=worker))
        if total != location.events:
            raise DamageError(f"{file} does not hold the {location.events:,} events declared")
        self._archive.close_location()

    def _seconds(self, columns: Ints, file: str) -> Floats:
        known, time = self._definitions, np.empty(columns.shape[1])
        rate = float(known.ticks_per_second)
        is_forward = self._to_seconds(
            columns[EVENT], columns[TIME], known.first_tick, rate, self._clock, time
        )
        if not is_forward or (known.ticks and time[-1] > known.ticks / rate + _CLOCK_MARGIN_S):
            raise DamageError(f"{file} has impossible time stamps")
        return time

    def _follow(self, columns: Ints, location: Location, file: str, *, worker: bool) -> Indices:
        if not self._data[callbacks.HAS_TEAMS]:
            return self.paths.follow(columns[EVENT], columns[SUBJECT], file)
        begins = np.flatnonzero(columns[EVENT] == TEAM_BEGIN)
        teams = columns[SUBJECT, begins]
        led = {}
        order = teams.argsort(kind="stable")
        teams, begins = teams[order], begins[order]
        cuts = np.flatnonzero(teams[1:] != teams[:-1]) + 1
        for first, last in pairwise([0, *cuts.tolist(), len(teams)]):
            team, rows = int(teams[first]), begins[first:last]
            if not worker or self._definitions.team_leaders.get(team, location.id) == location.id:
                led[team] = rows
                columns[SUBJECT, rows] = IDLE
            else:
                columns[SUBJECT, rows] = self._next_forks(team, len(rows))
        path = self.paths.follow(columns[EVENT], columns[SUBJECT], file)
        for team, rows in led.items():
            self._forks[team].append(np.maximum(path[rows], ROOT))
        return path

    def _next_forks(self, team: int, count: int) -> Indices:
        """The leader's call paths in the next `count` parallel regions of a team."""
        known = self._forks[team]
        if len(known) != 1:
            known[:] = [np.concatenate([np.empty(0, np.int32), *known])]
        forks = known[0][self._joined[team] :][:count]
        self._joined[team] += count
        return np.append(forks, np.full(count - len(forks), ROOT, np.int32))


@jit.loop("boolean(int64[::1], int64[::1], int64, float64, float64[::1], float64[::1])")
def _to_seconds(event: Ints, ticks: Ints, first_tick: int, rate: float, clock: Floats, time: Floats) -> bool:
    """Fills `time`, unless it runs backwards. `clock` carries the last stamp and the latest between batches.

    The events after a flush carry times from before its end, so they are moved to its end.
    """
    previous, latest = clock[0], clock[1]
    for row in range(len(event)):
        now = (int(ticks[row]) - first_tick) / rate
        if now - previous < -_ROUNDING_S:
            return False
        previous = -np.inf if event[row] == FLUSH_END else now
        time[row] = latest = max(latest, now)
    clock[0], clock[1] = previous, latest
    return True
