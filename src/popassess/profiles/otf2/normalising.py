"""Brings the events of EZTrace and APEX into the form that Score-P gives them."""

import numpy as np

from popassess.core.arrays import Ints
from popassess.profiles.cube.regions import Definition
from popassess.profiles.otf2.call_paths import WORKER_TASK
from popassess.profiles.otf2.callbacks import ENTER, EVENT, LEAVE, PROGRAM_END, SUBJECT
from popassess.profiles.otf2.definitions import Definitions
from popassess.profiles.otf2.writers import WHOLE_THREAD


class Normaliser:
    def __init__(self, definitions: Definitions) -> None:
        regions = dict(sorted(definitions.regions.items()))
        # EZTrace defines each region once for every rank, which would give each rank a call tree of its own.
        first: dict[Definition, int] = {}
        self._numbers = np.array([-1, *regions], np.int64)
        self._first = np.array([-1, *(first.setdefault(each, n) for n, each in regions.items())], np.int64)
        self._whole_thread = [n for each, n in first.items() if each.name == WHOLE_THREAD[definitions.writer]]
        self._implicit_tasks = [n for each, n in first.items() if each.role == "implicit task"]
        self._has_openmp = any(each.paradigm == "openmp" for each in first)

    def apply(self, columns: Ints, *, worker: bool) -> None:
        rows = np.flatnonzero((columns[EVENT] == ENTER) | (columns[EVENT] == LEAVE))
        stated = columns[SUBJECT, rows]
        places = np.searchsorted(self._numbers, stated).clip(max=len(self._numbers) - 1)
        region = np.where(self._numbers[places] == stated, self._first[places], stated)
        if worker:  # no event says which parallel region an implicit task belongs to
            region[np.isin(region, self._implicit_tasks)] = WORKER_TASK
        columns[SUBJECT, rows] = region
        # Outside other regions a main thread runs the program, and an OpenMP worker is idle.
        if not worker or self._has_openmp:
            columns[EVENT, rows[np.isin(region, self._whole_thread)]] = PROGRAM_END  # marks only a time
