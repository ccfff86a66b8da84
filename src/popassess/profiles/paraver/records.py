"""One pass over a trace's records, a piece of the file at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from popassess.core import jit
from popassess.core.arrays import Ints
from popassess.core.errors import ProfileError
from popassess.profiles.paraver import scanning, segments
from popassess.profiles.paraver.event_types import role_table
from popassess.profiles.paraver.files import COPY_AGAIN, Header, opened, read_header
from popassess.profiles.paraver.labels import Labels
from popassess.profiles.paraver.steps import Steps
from popassess.profiles.paraver.timeline import Probes
from popassess.profiles.paraver.totals import Totals

PIECE_BYTES = 2 << 20
MAX_LINE_BYTES = 1 << 20
_BYTES_PER_TURN = 3  # so that plain Python is used only while it is faster than loading numba
_SEGMENTS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Records:
    """What is kept of them. The tables' columns are those of `scanning` and `segments`."""

    path: Path
    header: Header
    counts: Ints
    ends_in_newline: bool
    threads: Ints
    nodes: Ints
    totals: Totals
    steps: Steps
    probes: Probes


def read_records(path: Path, labels: Labels, window: int = 0) -> Records:
    """Time before `window` is left out."""
    counts = np.zeros(scanning.COUNTS, np.int64)
    with opened(path, lambda: f" after line {counts[scanning.LINES]:,}") as file:
        header, text = read_header(path, file)
        counts[scanning.APPLICATIONS], counts[scanning.LINES] = header.applications, header.lines
        text += file.read(PIECE_BYTES)
        fast = jit.worth_compiling(len(text) // _BYTES_PER_TURN)
        scanner = _Scanner(path, header, labels, counts, fast=fast)
        follower = _Follower(path, header, window, fast=fast)
        for records, messages in scanner.pieces(file, text):
            follower.add(records)
            follower.steps.add_messages(messages)
    follower.finish(max(counts[scanning.LATEST], counts[scanning.LATEST_END]))
    return Records(
        path=path,
        header=header,
        counts=counts,
        ends_in_newline=scanner.ends_in_newline,
        threads=follower.threads,
        nodes=follower.nodes,
        totals=follower.totals,
        steps=follower.steps,
        probes=follower.probes,
    )


class _Scanner:
    def __init__(self, path: Path, header: Header, labels: Labels, counts: Ints, *, fast: bool) -> None:
        self._path, self._counts = path, counts
        self._scan = scanning.scan.chosen(fast=fast)
        self._tables = header.first_thread, role_table(labels)
        self.ends_in_newline = True

    def pieces(self, file: IO[bytes], text: bytes) -> Iterator[tuple[Ints, Ints]]:
        """Records and messages, which the next piece overwrites."""
        counts, most = self._counts, PIECE_BYTES + 2 * MAX_LINE_BYTES
        fields = np.empty(most // 2 + 1, np.int64)
        records = np.empty((most // len(":60002:0") + 1, scanning.RECORD_COLUMNS), np.int64)
        messages = np.empty((most // 30 + 1, scanning.MESSAGE_COLUMNS), np.int64)
        while text:
            rest = file.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES or len(text) + len(rest) >= most:
                line = counts[scanning.LINES] + text.count(b"\n") + 1
                raise ProfileError(
                    f"{self._path} is damaged near line {line:,}: a line never ends.", COPY_AGAIN
                )
            self.ends_in_newline = (rest or text).endswith(b"\n")
            text += rest if self.ends_in_newline else rest + b"\n"
            if fault := self._scan(text, *self._tables, fields, records, messages, counts):
                place = f"{self._path} is cut short or damaged at line {counts[scanning.LINES]:,}"
                raise ProfileError(f"{place}: {scanning.FAULTS[fault]}.", COPY_AGAIN)
            yield records[: counts[scanning.RECORDS]], messages[: counts[scanning.MESSAGES]]
            text = file.read(PIECE_BYTES)


class _Follower:
    def __init__(self, path: Path, header: Header, window: int, *, fast: bool) -> None:
        self._path = path
        self._follow = segments.follow.chosen(fast=fast)
        rank = header.rank_of_thread
        self.threads = np.zeros((header.threads, segments.THREAD_COLUMNS), np.int64)
        self.threads[:, segments.THREAD] = np.arange(header.threads)
        self.threads[:, segments.MAIN] = header.first_thread[rank]
        self.threads[:, segments.TEAM_END] = header.first_thread[rank + 1]
        self.threads[:, [segments.NODE, segments.ENTERED]] = segments.NONE
        self._files = np.zeros((header.threads, segments.MAX_DESCRIPTORS), np.int64)
        self._nodes = np.zeros((segments.MAX_NODES, segments.NODE_COLUMNS), np.int64)
        self._slots = np.zeros(segments.SLOTS, np.int64)
        # One record can end a parallel region, which closes a few segments on each thread of its team.
        room = _SEGMENTS_AT_ONCE + 8 * (int(np.diff(header.first_thread).max()) + 1)
        self._out = np.empty((room, segments.SEGMENT_COLUMNS), np.int64)
        self._counts = np.zeros(segments.COUNTS, np.int64)
        self._counts[segments.NODES] = segments.UNNAMED + 1
        self._counts[segments.WINDOW], self._counts[segments.MAX_SEGMENTS] = window, _SEGMENTS_AT_ONCE
        self.totals, self.steps, self.probes = Totals(), Steps(header), Probes(header)

    @property
    def nodes(self) -> Ints:
        return self._nodes[: self._counts[segments.NODES]]

    def add(self, records: Ints) -> None:
        counts = self._counts
        if len(records):
            self.probes.begin_at(max(records[0, 1], counts[segments.WINDOW]))
        while len(records):
            counts[segments.SEGMENTS] = 0
            taken = self._follow(
                records, self.threads, self._files, self._nodes, self._slots, self._out, counts
            )
            if counts[segments.NODES] == segments.MAX_NODES:
                raise ProfileError(
                    f"{self._path} is past the limit of {segments.MAX_NODES:,} call paths.",
                    "Trace fewer functions or callers.",
                )
            records, found = records[taken:], self._out[: counts[segments.SEGMENTS]]
            self.totals.add(found)
            self.steps.add(found, self.nodes)
            self.probes.add(found)

    def finish(self, time: int) -> None:
        records = np.zeros((len(self.threads), scanning.RECORD_COLUMNS), np.int64)
        records[:, 0], records[:, 1], records[:, 2] = np.arange(len(records)), time, segments.END
        self.add(records)
