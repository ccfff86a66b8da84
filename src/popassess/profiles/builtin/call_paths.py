"""All ranks' stacks as one call tree of functions.

A node of a rank's file is one address in one stack. Many nodes, of many ranks, make one call path.
"""

from dataclasses import replace
from enum import IntEnum
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popassess.collector.rank_file import NO_PARENT, Activity, FrameType, Phase, RankFile, frame_parts
from popassess.collector.symbol_table import Source, SymbolTable
from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree, Region
from popassess.core.coverage import RECORDING_OFF
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.profiles.builtin import frames

MAX_NODES = 4_000_000
KIND_OF = {
    Activity.USEFUL: Kind.USEFUL,
    Activity.SLEEP: Kind.USEFUL,
    Activity.MPI: Kind.MPI,
    Activity.MPI_STARTUP: Kind.MPI_STARTUP,
    Activity.MPI_READ: Kind.MPI_IO_DATA,
    Activity.MPI_WRITE: Kind.MPI_IO_DATA,
    Activity.MPI_METADATA: Kind.MPI_IO_METADATA,
    Activity.OPENMP_BARRIER: Kind.OPENMP_BARRIER,
    Activity.OPENMP_LOCK: Kind.OPENMP_LOCK,
    Activity.OPENMP_MANAGEMENT: Kind.OPENMP_MANAGEMENT,
    Activity.IO_READ: Kind.IO_DATA,
    Activity.IO_WRITE: Kind.IO_DATA,
    Activity.IO_METADATA: Kind.IO_METADATA,
    Activity.THREAD_WAIT: Kind.OTHER_RUNTIME,
    Activity.MEASUREMENT: Kind.MEASUREMENT,
    Activity.IDLE: Kind.MEASUREMENT,
    Activity.ACCELERATOR: Kind.ACCELERATOR_API,
}
ROOT_PATH, OFF_PATH = 0, 1


class Role(IntEnum):
    """What the time in a node's cells is."""

    SCOPE = 0  # the exact useful time of a thread in a parallel region or a range, or outside all
    SAMPLE = 1  # a weight, by which the time of its scope is divided
    CALL = 2  # exact


class Node(NamedTuple):
    path: int
    caller: int  # the path of the function in which it lies
    sleeper: int  # the same, less a header's helpers that are inlined there
    line: int  # indexes the lines of `CallPaths`, for the function of `caller`
    sleeper_line: int
    scope: int  # a node
    role: int
    activity: int = Activity.USEFUL
    file: int = 0
    own_line: int = 0  # as `line`, for the innermost function whose source is not a Python library's


NODE = np.dtype([(name, np.int64) for name in Node._fields])


class CallPaths:
    """Grows with each rank. `measured` are the phases of MPI_Pcontrol that count."""

    def __init__(self, program: str, symbols: SymbolTable, measured: set[Phase]) -> None:
        self._symbols, self._measured = symbols.binaries, measured
        self._number_of_hash: dict[int, int] = {}
        self._nodes: list[Node] = []
        self._above_stub: dict[Node, Node] = {}
        self._table = np.zeros(1024, NODE)
        self._regions: dict[tuple[str, Kind, bool], int] = {}
        self._region_list: list[Region] = []
        self._paths: dict[tuple[int, int], int] = {}
        self._lines: dict[tuple[int, str, int | None], int] = {(0, "", None): 0}
        self._line_list: list[tuple[int, str, int | None]] = []
        self.files: dict[str, int] = {"": 0}
        self.region: list[int] = []
        self.parent: list[int] = []
        self.child(-1, Region(program))
        # The replay needs what happened while measuring was off, and leaves out whatever has this kind.
        self.child(ROOT_PATH, Region(RECORDING_OFF, Kind.MPI_STARTUP))

    @property
    def nodes(self) -> NDArray[np.void]:
        return self._table[: len(self._nodes)]

    @property
    def line_count(self) -> int:
        return len(self._lines)

    def region_of(self, path: int) -> Region:
        return self._region_list[self.region[path]]

    def place(self, line: int) -> tuple[str, int | None]:
        """The file and the line that a node's `line` stands for."""
        if line >= len(self._line_list):
            self._line_list = list(self._lines)
        return self._line_list[line][1:]

    def child(self, parent: int, region: Region) -> int:
        key = (region.name, region.kind, region.opens_team)
        if key not in self._regions:
            self._regions[key] = len(self._region_list)
            self._region_list.append(region)
        number = self._regions[key]
        if (parent, number) not in self._paths:
            self._paths[parent, number] = len(self.region)
            self.region.append(number)
            self.parent.append(parent)
        return self._paths[parent, number]

    def add(self, rank: RankFile) -> Ints:
        """The number, in `nodes`, of each node in the rank's file."""
        known, hashes = self._number_of_hash, rank.nodes["hash"].tolist()
        numbers = np.fromiter(map(known.get, hashes, repeat(-1)), np.int64, len(hashes))
        new = np.flatnonzero(numbers < 0)
        if (first := len(self._nodes)) + len(new) > MAX_NODES:
            raise ProfileError(
                f"{rank.process.path.parent} is past the limit of {MAX_NODES:,} different stack frames.",
                "Record a shorter run, or one with fewer ranks.",
            )
        columns = (new.tolist(), rank.nodes["frame"][new].tolist(), rank.nodes["parent"][new].tolist())
        for index, frame, parent in zip(*columns, strict=True):
            numbers[index] = known.setdefault(hashes[index], len(self._nodes))
            if numbers[index] == len(self._nodes):
                above = None if parent == NO_PARENT else self._nodes[numbers[parent]]
                self._nodes.append(self._node(rank, above, *frame_parts(frame)))
        if len(self._nodes) > len(self._table):
            self._table = np.resize(self._table, 2 * len(self._nodes))
        self._table[first : len(self._nodes)] = self._nodes[first:]
        return numbers

    def _node(self, rank: RankFile, above: Node | None, kind: int, name: int, value: int) -> Node:
        if above is None:
            path = ROOT_PATH if value in self._measured else OFF_PATH
            return Node(path, path, path, 0, 0, len(self._nodes), Role.SCOPE)
        if above.path == OFF_PATH:
            return above._replace(role=Role.CALL)
        if kind == FrameType.CALL:
            return self._call(
                above, rank.name(name), Activity(value) if value < len(Activity) else Activity.IDLE
            )
        if kind == FrameType.DEVICE_OPERATION:
            return above
        if kind == FrameType.FILE_NAME:
            return above._replace(file=self.files.setdefault(rank.name(name), len(self.files)))
        if kind == FrameType.TEAM:
            path = self.child(above.path, Region(self.region_of(above.caller).name, opens_team=True))
            return self._scope_in(path, above)
        if kind == FrameType.RANGE:
            path = self.child(above.path, Region(rank.name(name)))
            return Node(path, path, path, 0, 0, len(self._nodes), Role.SCOPE)
        if kind == FrameType.ON_BEHALF:
            return self._scope_in(above.caller, above)
        above = above._replace(role=Role.SAMPLE)
        if kind == FrameType.PYTHON:
            source = frames.python_source(rank.name(name), value)
            return self._in_functions(above, [source] if source else [])
        if kind == FrameType.CUT:
            path = self.child(above.path, Region(NOT_BROKEN_DOWN))
            return Node(path, path, path, 0, 0, above.scope, Role.SAMPLE)
        return self._native(above, rank.name(name), value)

    def _scope_in(self, path: int, above: Node) -> Node:
        line = above.line
        return Node(path, path, path, line, line, len(self._nodes), Role.SCOPE, own_line=above.own_line)

    def _call(self, above: Node, name: str, activity: Activity) -> Node:
        if activity is Activity.SLEEP:
            return above._replace(
                path=above.sleeper, line=above.sleeper_line, role=Role.CALL, activity=activity
            )
        path = self.child(above.caller, Region(name, KIND_OF[activity]))
        return above._replace(path=path, role=Role.CALL, activity=activity)

    def _native(self, above: Node, binary: str, address: int) -> Node:
        sources = self._symbols.get(binary, {}).get(address, ())
        if frames.starts_program(sources):
            return self._nodes[above.scope]._replace(role=Role.SAMPLE)
        library = frames.library_of(binary)
        if library is frames.Library.PYTORCH:
            return self._in_functions(above, frames.pytorch_sources(sources))
        if library is frames.Library.PROGRAM:
            above = self._in_program(above, sources, frames.native_sources(binary, sources))
        region = frames.runtime_region(library, sources) if above.path == above.caller else None
        return above._replace(path=self.child(above.path, region)) if region else above

    def _in_program(self, above: Node, sources: tuple[Source, ...], shown: list[Source]) -> Node:
        """nvcc's stub for a launch has the kernel's name and line. Only its callee tells what it is."""
        if frames.launches_kernel(sources, self.region_of(above.caller).name):
            above = self._above_stub.get(above, above)
        node = self._in_functions(above, shown)
        if shown and shown[-1].file.endswith((".cu", ".cuh")):
            self._above_stub[node] = self._in_functions(above, shown[:-1])
        return node

    def _in_functions(self, above: Node, sources: list[Source]) -> Node:
        if not sources:
            return above
        path, sleeper, line, sleeper_line = above.caller, above.sleeper, above.line, above.sleeper_line
        own_line = above.own_line
        for depth, source in enumerate(sources):
            name, calling = source.function, self.region_of(path).name
            if name == "operator()":  # all that GCC says of a lambda that it has inlined
                name = calling if calling.endswith("::{lambda}") else f"{calling}::{{lambda}}"
            if name != calling or path == ROOT_PATH:
                path = self.child(path, Region(name))
            line = self._lines.setdefault((self.region[path], source.file, source.line), len(self._lines))
            if not (depth and frames.is_in_header(source)):
                sleeper, sleeper_line = path, line
            own_line = line if frames.is_own_file(source.file) else own_line
        return Node(path, path, sleeper, line, sleeper_line, above.scope, Role.SAMPLE, own_line=own_line)

    def tree(self, seconds_by_line: Floats) -> CallTree:
        """Each function is placed at the line on which it spends most time."""
        places: dict[tuple[str, Kind], tuple[str, int | None]] = {}
        lines = list(self._lines)
        for index in np.argsort(seconds_by_line, kind="stable").tolist():
            number, file, line = lines[index]
            region = self._region_list[number]
            if file and (line or (region.name, region.kind) not in places):
                places[region.name, region.kind] = file, line
        regions = []
        for region in self._region_list:
            file, line = places.get((region.name, region.kind), ("", None))
            regions.append(replace(region, file=file, line=line))
        return CallTree(tuple(regions), np.array(self.region), np.array(self.parent))
