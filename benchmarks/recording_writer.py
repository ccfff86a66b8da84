"""A program's folder of the built-in profiler, of any size and with known factors.

In each step every rank computes, exchanges a message in a ring, and joins a reduction. The last rank computes
twice as long as the others, and the network takes a tenth of that time.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popassess.collector import rank_file as form
from popassess.collector.rank_file import Activity, EventType, Flag, FrameType, Table
from popassess.collector.recording import rank_file
from popassess.collector.symbol_table import SYMBOLS_FILE, Source, SymbolTable

WORK_NS, NETWORK_NS = 10**7, 2 * 10**6
STEP_NS = 2 * WORK_NS + NETWORK_NS
_BINARY = "/opt/app\nbuild-id:00"
_START = 10**9
_ROOT, _MAIN, _INIT, _EXCHANGE, _REDUCE, _SAMPLES = range(6)  # nodes
_ADDRESSES_IN_FUNCTION = 20


@dataclass(frozen=True)
class Ring:
    ranks: int
    steps: int = 10
    addresses: int = 40  # that each rank was sampled at, out of twice as many

    def write(self, folder: Path) -> Path:
        sources = {
            address: (
                Source(function=f"kernel_{address // _ADDRESSES_IN_FUNCTION}", file="app.c", line=address),
            )
            for address in range(1, 2 * self.addresses + 1)
        }
        symbols = SymbolTable(binaries={_BINARY: sources | {0: (Source(function="main"),)}})
        (folder / SYMBOLS_FILE).write_text(symbols.model_dump_json())
        for rank in range(self.ranks):
            rank_file(folder, rank).write_bytes(self.content(rank))
        return folder

    def content(self, rank: int) -> bytes:
        texts = ("app", _BINARY, "MPI_Init", "MPI_Sendrecv", "MPI_Allreduce", f"node{rank // 64}")
        names, (program, binary, *calls, host) = _names(texts)
        events = self._events(rank)
        nodes = self._nodes(rank, binary, calls)
        threads = np.zeros(1, form.THREAD)
        marks = np.zeros(self.steps, form.MARK)
        marks["start"] = marks["end"] = events["start"][1::3] - 1
        marks["node"] = _SAMPLES + np.arange(self.steps) % self.addresses
        tables = (names, nodes, self._cells(events), threads, events, marks, np.zeros(1, form.LANE))
        header = np.zeros(1, form.HEADER)
        for name, table in zip(form.TABLES, tables, strict=True):
            header[name] = len(table)
        end = events["end"][-1] + 1
        fields = {"magic": form.MAGIC, "format": form.FORMAT, "rank": rank, "ranks": self.ranks, "host": host}
        fields |= {"flags": Flag.USES_MPI | Flag.FINALISED | Flag.EXITED, "program": program, "bin_ns": end}
        for name, value in (fields | {"start": _START, "init_end": _START + 1, "end": end}).items():
            header[name] = value
        return with_checksum(b"".join(table.tobytes() for table in (header, *tables)))

    def _work_ns(self, rank: int) -> int:
        return 2 * WORK_NS if rank % self.ranks == self.ranks - 1 else WORK_NS

    def _events(self, rank: int) -> Table:
        """MPI_Init, and in each step a send, a receive and a reduction."""
        events = np.zeros(1 + 3 * self.steps, form.EVENT)
        step = np.arange(self.steps)
        begin = _START + 1 + step * STEP_NS
        arrival = begin + max(self._work_ns(rank), self._work_ns(rank - 1)) + 1
        reduction = EventType.COLLECTIVE | rank << 8
        rows = (
            (begin + self._work_ns(rank), arrival, _EXCHANGE, step, 1 + rank, EventType.SEND),
            (
                begin + self._work_ns(rank),
                arrival,
                _EXCHANGE,
                step,
                1 + (rank - 1) % self.ranks,
                EventType.RECEIVE,
            ),
            (arrival, begin + STEP_NS, _REDUCE, step + 1, 0, reduction),
        )
        fields = ("start", "end", "node", "sequence", "channel", "bits")
        for offset, row in enumerate(rows, 1):
            for name, values in zip(fields, row, strict=True):
                events[name][offset::3] = values
        for name, value in zip(fields, (_START, _START + 1, _INIT, 0, 0, reduction), strict=True):
            events[name][0] = value
        events["posted"], events["members"] = events["start"], self.ranks
        return events

    def _nodes(self, rank: int, binary: int, calls: list[int]) -> Table:
        activities = (Activity.MPI_STARTUP, Activity.MPI, Activity.MPI)
        sampled = 1 + np.random.default_rng(rank).choice(2 * self.addresses, self.addresses, replace=False)
        frames = [
            FrameType.ROOT << 60,
            FrameType.ADDRESS << 60 | binary << 40,
            *(FrameType.CALL << 60 | name << 40 | kind for name, kind in zip(calls, activities, strict=True)),
        ]
        nodes = np.zeros(_SAMPLES + self.addresses, form.NODE)
        nodes["frame"][:_SAMPLES] = frames
        nodes["frame"][_SAMPLES:] = sampled.astype(np.uint64) + np.uint64(frames[_MAIN])
        nodes["hash"], nodes["parent"] = nodes["frame"], _MAIN
        nodes["parent"][[_ROOT, _MAIN]] = form.NO_PARENT, _ROOT
        return nodes

    def _cells(self, events: Table) -> Table:
        calls = events[form.event_field(events, "type") != EventType.SEND]
        cells = np.zeros(_SAMPLES + self.addresses, form.CELL)
        cells["node"] = np.arange(len(cells))
        np.add.at(cells["ns"], calls["node"], calls["end"] - calls["start"])
        np.add.at(cells["visits"], calls["node"], 1)
        useful = events["end"][-1] - _START - cells["ns"].sum()
        cells["ns"][_ROOT], cells["ns"][_SAMPLES:] = useful, useful // self.addresses
        return cells


def with_checksum(content: bytes) -> bytes:
    return content + int(np.frombuffer(content, "<u8").sum()).to_bytes(8, "little")


def _names(texts: tuple[str, ...]) -> tuple[Table, list[int]]:
    content, numbers = bytes(16), []
    for text in map(str.encode, texts):
        numbers.append(len(content) // 8)
        content += bytes(8) + len(text).to_bytes(8, "little") + text + bytes(-len(text) % 8)
    return np.frombuffer(content, "<u8"), numbers
