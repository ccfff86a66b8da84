"""One process's file, as `c/output.c` writes it: a header, seven tables and the sum of all its words.

That of a process that used an accelerator has a second header after the first, and four more tables.
So has that of a process that did not finish, after those: where its threads stand, and what they wait for.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from popassess.core.errors import ProfileError
from popassess.core.trace import Flow

Table = NDArray[Any]

MAGIC = b"POPRANK\n"
FORMAT = 1
MAX_FILE_BYTES = 32 * 2**20  # the collector's tables, when full, take 20 MB
TIMELINE_BINS = 1024
WORKER_COLUMNS = 1024  # plus its number, for a worker in the main thread's OpenMP teams
DEVICE_COLUMNS = 2048  # plus its number, for a device
NO_PARENT = NO_NODE = GAP = UNKNOWN_SEQUENCE = 2**32 - 1
_MAX_DEVICES, _MAX_PROBE_BITS = 16, 48
COPY_AGAIN = "Copy the run's folder again, or repeat the run."

Activity = IntEnum(
    "Activity",
    "USEFUL SLEEP MPI MPI_STARTUP MPI_READ MPI_WRITE MPI_METADATA OPENMP_BARRIER OPENMP_LOCK "
    "OPENMP_MANAGEMENT IO_READ IO_WRITE IO_METADATA THREAD_WAIT MEASUREMENT IDLE ACCELERATOR",
    start=0,
)
FrameType = IntEnum(
    "FrameType",
    "CUT ROOT ADDRESS FUNCTION PYTHON CALL FILE_NAME TEAM DEVICE_OPERATION RANGE ON_BEHALF",
    start=0,
)
Phase = IntEnum("Phase", "UNMARKED SWITCHED_ON SWITCHED_OFF", start=0)
EventType = IntEnum("EventType", "PLAIN SEND SEND_MATCHED RECEIVE PEEK MAY_PEEK COLLECTIVE", start=0)
Role = IntEnum("Role", "MEMBER IS_ROOT BYSTANDER", start=0)
Flag = IntFlag(
    "Flag",
    "USES_MPI FINALISED EXITED WAS_SPAWNED SPAWNS OTHER_THREADS_COMMUNICATE EVENTS_INCOMPLETE UNKNOWN_MPI "
    "NOT_SAMPLED HAS_COUNTERS THREADS_MISSED PCONTROL_ON_FIRST PCONTROL_OFF_FIRST TASKS_MISSED USES_SESSIONS "
    "ABORTED PATHS_CUT TREE_OVERFLOWED HAS_WORKERS USES_DEVICES DEVICES_MISSED USES_PYTORCH "
    "HAS_STANDS CRASHED",
)
StandFlag = IntFlag("StandFlag", "IS_MAIN WAS_ASKED IS_POLLING WAITS_MISSED IS_IN_CALL")
WaitType = IntEnum("WaitType", "SENDS SENDS_SYNCHRONOUSLY RECEIVES JOINS", start=0)
EndingType = IntEnum("EndingType", "NONE STOPPED CRASH STACK_OVERFLOW ABORT EXIT", start=0)


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


NODE = np.dtype([*_fields("<u8", "hash frame"), *_fields("<u4", "parent padding")])
CELL = np.dtype([*_fields("<u4", "node column"), *_fields("<i8", "ns visits bytes instructions cycles")])
THREAD = np.dtype(
    [
        *_fields("<u4", "column allowed_cpus"),
        *_fields("<i8", "cpu_ns core_wait_ns"),
        ("cpus", "u1", 128),
        ("open", CELL),
    ]
)
MARK = np.dtype([*_fields("<i8", "start end"), *_fields("<u4", "node sequence")])
EVENT = np.dtype([*MARK.descr, ("posted", "<i8"), ("channel", "<u8"), *_fields("<u4", "members bits")])
LANE = np.dtype([("activity", "u1", TIMELINE_BINS)])  # of the main thread, and then of its first workers
TABLES = {
    "name_words": np.dtype("<u8"),
    "nodes": NODE,
    "cells": CELL,
    "threads": THREAD,
    "events": EVENT,
    "marks": MARK,
    "lanes": LANE,
}
DEVICE = np.dtype(
    [*_fields("<u4", "identity model"), ("busy_ns", "<i8", 3), *_fields("<i8", "late_ns operations logged")]
)
INTERVAL = np.dtype(
    [("start", "<i8"), ("bits", "<u8")]
)  # its length, and at the top whether it is a transfer
DEVICE_TABLES = {
    "devices": DEVICE,
    "host_probes": np.dtype("<u8"),
    "busy_probes": np.dtype("<u8"),
    "intervals": INTERVAL,
}
DEVICE_HEADER = np.dtype(
    [
        *_fields("<u4", "reason host_bits busy_bits is_flushed"),
        ("reported_until", "<i8"),
        *_fields("<u8", " ".join(DEVICE_TABLES)),
    ]
)
STAND = np.dtype([*_fields("<u4", "column flags waits node"), *_fields("<i8", "since progress usual_ns")])
WAIT = np.dtype(
    [
        *_fields("<u8", "communicator channel"),
        *_fields("<i4", "peer tag"),
        ("sequence", "<u4"),
        *_fields("u1", "type flow is_awaited padding"),
    ]
)
MEMBERSHIP = np.dtype(
    [
        ("communicator", "<u8"),
        *_fields("<u4", "rank size remote_size collectives last_collective"),
        *_fields("u1", "is_remote_group is_world is_in_use padding"),
    ]
)
STAND_TABLES = {
    "stands": STAND,
    "waits": WAIT,  # of each stand in turn
    "memberships": MEMBERSHIP,
    "message_counts": np.dtype(_fields("<u8", "channel count")),
}
STAND_HEADER = np.dtype(
    [
        ("ending", "<u4"),
        ("code", "<i4"),
        *_fields("<u4", "column node call has_thread_multiple"),
        ("time", "<i8"),
        *_fields("<u8", " ".join(STAND_TABLES)),
    ]
)
_PARTS: dict[Flag, tuple[np.dtype[Any], Mapping[str, np.dtype[Any]]]] = {
    Flag.USES_DEVICES: (DEVICE_HEADER, DEVICE_TABLES),
    Flag.HAS_STANDS: (STAND_HEADER, STAND_TABLES),
}
_NUMBERS = "rank ranks signal main_column requested_threads requested_cpus"
_TEXTS = "host program library launch"
_TIMES = "start init_end finalise_start end"
_AMOUNTS = "cpu_ns children_cpu_ns peak_memory_bytes bin_ns"
HEADER = np.dtype(
    [
        ("magic", "S8"),
        *_fields("<u4", f"format flags {_NUMBERS} {_TEXTS}"),
        *_fields("<i8", f"wall_offset {_TIMES} {_AMOUNTS}"),
        *_fields("<u8", " ".join(TABLES)),
    ]
)
_EVENT_BITS = {"type": (0, 3), "flow": (3, 2), "role": (5, 2), "is_remote_group": (7, 1), "position": (8, 24)}


@dataclass(frozen=True)
class Process:
    """What the header says. Times are nanoseconds on the time of day; one that never came is None."""

    path: Path
    flags: Flag
    rank: int
    ranks: int
    signal: int
    main_column: int
    requested_threads: int
    requested_cpus: int
    host: str
    program: str
    library: str
    launch: str
    wall_offset: int  # to be added to the times of events and marks
    start: int
    init_end: int | None
    finalise_start: int | None
    end: int
    cpu_ns: int
    children_cpu_ns: int
    peak_memory_bytes: int
    bin_ns: int

    @property
    def elapsed_ns(self) -> int:
        return self.end - self.start

    @property
    def has_finished(self) -> bool:
        return bool(self.flags & (Flag.FINALISED if self.flags & Flag.USES_MPI else Flag.EXITED))


@dataclass(frozen=True)
class Probes:
    """Values at the multiples of 2 ** `bits` ns of the day, from the last one before the process started."""

    bits: int
    values: Table


@dataclass(frozen=True)
class DeviceTables:
    reason: int  # the name that says why operations are missing
    is_flushed: bool  # False: operations that ended after `reported_until` may be missing
    reported_until: int
    devices: Table
    cells: Table
    host_probes: Probes  # the main thread's node plus one
    busy_probes: Probes  # two bits for each device: in a kernel, and in a transfer
    intervals: Table  # of each device in turn


@dataclass(frozen=True)
class StandTables:
    """See `c/stands.h`."""

    header: np.void
    stands: Table
    waits: Table
    memberships: Table
    message_counts: Table


@dataclass(frozen=True)
class RankFile:
    process: Process
    names: bytes
    nodes: Table
    cells: Table
    threads: Table
    events: Table
    marks: Table
    lanes: Table
    device_tables: DeviceTables | None = None
    stand_tables: StandTables | None = None

    def name(self, number: int) -> str:
        return _name(self.names, number)


def frame_parts(frame: int) -> tuple[int, int, int]:
    """Its FrameType, the number of its name, and its value."""
    return frame >> 60, frame >> 40 & 0xFFFFF, frame & (2**40 - 1)


def event_field(events: Table, name: str) -> Table:
    shift, width = _EVENT_BITS[name]
    return np.asarray(events["bits"] >> shift & (2**width - 1))


def joined(tables: Sequence[Table]) -> Table:
    """numpy would copy field by field. For that reason `take` and `compress` also beat indexing."""
    return np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)


def read_process(path: Path) -> Process:
    with path.open("rb") as file:
        header, _ = _read_headers(path, file)
        return _process(path, header, file.read(8 * int(header["name_words"])))


def read_rank_file(path: Path) -> RankFile:
    with path.open("rb") as file:
        header, parts = _read_headers(path, file)
        offset = file.tell()
        file.seek(0)
        content = file.read()
    words = np.frombuffer(content, "<u8")
    if words[:-1].sum() != words[-1]:
        raise ProfileError(f"{path} is damaged: its checksum is wrong.", COPY_AGAIN)
    tables = {}
    for name, row, count in _layout(header, parts):
        tables[name] = np.frombuffer(content, row, count, offset)
        offset += tables[name].nbytes
    names = tables.pop("name_words").tobytes()
    devices = stands = None
    if Flag.USES_DEVICES in parts:
        devices = _take_device_tables(parts[Flag.USES_DEVICES], tables)
    if Flag.HAS_STANDS in parts:
        stands = StandTables(parts[Flag.HAS_STANDS], *map(tables.pop, STAND_TABLES))
    process = _process(path, header, names)
    rank = RankFile(process, names, device_tables=devices, stand_tables=stands, **tables)
    if not _is_consistent(rank):
        raise ProfileError(f"{path} is damaged: its tables do not fit one another.", COPY_AGAIN)
    return rank


def _layout(header: np.void, parts: dict[Flag, np.void]) -> list[tuple[str, np.dtype[Any], int]]:
    layout = [(name, row, int(header[name])) for name, row in TABLES.items()]
    for flag, part in parts.items():
        layout += [(name, row, int(part[name])) for name, row in _PARTS[flag][1].items()]
    return layout


def _take_device_tables(header: np.void, tables: dict[str, Table]) -> DeviceTables:
    cells = tables["cells"]
    tables["cells"] = cells.compress(cells["column"] < DEVICE_COLUMNS)
    return DeviceTables(
        reason=int(header["reason"]),
        is_flushed=bool(header["is_flushed"]),
        reported_until=int(header["reported_until"]),
        devices=tables.pop("devices"),
        cells=cells.compress(cells["column"] >= DEVICE_COLUMNS),
        host_probes=Probes(int(header["host_bits"]), tables.pop("host_probes").view("<u4")),
        busy_probes=Probes(int(header["busy_bits"]), tables.pop("busy_probes").view("<u4")),
        intervals=tables.pop("intervals"),
    )


def _read_headers(path: Path, file: BinaryIO) -> tuple[np.void, dict[Flag, np.void]]:
    size, start = os.fstat(file.fileno()).st_size, file.read(HEADER.itemsize)
    if not MAGIC.startswith(start[: len(MAGIC)]):
        raise ProfileError(
            f"{path} is not a file of the built-in profiler, or was copied as text.", COPY_AGAIN
        )
    if len(start) < HEADER.itemsize:
        raise ProfileError(f"{path} is cut off after {size} bytes.", COPY_AGAIN)
    header: np.void = np.frombuffer(start, HEADER)[0]
    if header["format"] != FORMAT:
        raise ProfileError(
            f"{path} has format {header['format']}; this popassess reads format {FORMAT}.",
            "Upgrade popassess.",
        )
    parts = {}
    for flag, (row, _) in _PARTS.items():
        if header["flags"] & flag.value:
            part = file.read(row.itemsize)
            if len(part) < row.itemsize:
                raise ProfileError(f"{path} is cut off after {size} bytes.", COPY_AGAIN)
            parts[flag] = np.frombuffer(part, row)[0]
    whole = file.tell() + sum(count * row.itemsize for _, row, count in _layout(header, parts)) + 8
    if whole > MAX_FILE_BYTES or size > whole:
        raise ProfileError(f"{path} is damaged: its size is not the one that its header gives.", COPY_AGAIN)
    if size < whole:
        raise ProfileError(f"{path} is cut off after {size:,} of {whole:,} bytes.", COPY_AGAIN)
    return header, parts


def _name(names: bytes, number: int) -> str:
    start = 8 * number + 16
    return names[start : start + int.from_bytes(names[start - 8 : start], "little")].decode(errors="replace")


def _process(path: Path, header: np.void, names: bytes) -> Process:
    offset = int(header["wall_offset"])
    fields: dict[str, Any] = {name: int(header[name]) for name in f"{_NUMBERS} {_AMOUNTS}".split()}
    fields |= {name: _name(names, int(header[name])) for name in _TEXTS.split()}
    fields |= {name: int(header[name]) + offset if header[name] else None for name in _TIMES.split()}
    if not (
        0 < header["start"] < header["end"] and header["rank"] < header["ranks"] and header["bin_ns"] > 0
    ):
        raise ProfileError(f"{path} is damaged: its header is impossible.", COPY_AGAIN)
    return Process(path=path, flags=Flag(int(header["flags"])), wall_offset=offset, **fields)


def _is_consistent(rank: RankFile) -> bool:
    count, parents = len(rank.nodes), rank.nodes["parent"]
    referred = (rank.cells["node"], rank.threads["open"]["node"], rank.events["node"], rank.marks["node"])
    by_column = (rank.cells, rank.threads, rank.threads["open"])
    return bool(
        ((parents < np.arange(count)) | (parents == NO_PARENT)).all()
        and (rank.nodes["frame"] >> 60 < len(FrameType)).all()
        and all((nodes < count).all() for nodes in referred[:2])
        and all(((nodes < count) | (nodes == GAP)).all() for nodes in referred[2:])
        and all((table["column"] < 2 * WORKER_COLUMNS).all() for table in by_column)
        and rank.process.main_column < WORKER_COLUMNS
        and (rank.lanes["activity"] < len(Activity)).all()
        and (rank.device_tables is None or _fit_nodes(rank.device_tables, count))
        and (rank.stand_tables is None or _stands_fit(rank.stand_tables, count))
    )


def _stands_fit(tables: StandTables, count: int) -> bool:
    header = tables.header
    nodes = np.r_[
        header["node"], header["call"], tables.stands["node"], tables.memberships["last_collective"]
    ]
    return bool(
        ((nodes < count) | (nodes == NO_NODE)).all()
        and header["ending"] < len(EndingType)
        and tables.stands["waits"].sum() == len(tables.waits)
        and (tables.waits["type"] < len(WaitType)).all()
        and (tables.waits["flow"] < len(Flow)).all()
    )


def _fit_nodes(tables: DeviceTables, nodes: int) -> bool:
    logged = tables.devices["logged"]
    return bool(
        (tables.cells["node"] < nodes).all()
        and (tables.host_probes.values <= nodes).all()
        and max(tables.host_probes.bits, tables.busy_probes.bits) < _MAX_PROBE_BITS
        and len(tables.devices) <= _MAX_DEVICES
        and (logged >= 0).all()
        and logged.sum() == len(tables.intervals)
    )
