"""The nodes as a call tree, with a name and a kind for each."""

import re
from dataclasses import dataclass, replace

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree, Region
from popassess.core.coverage import OUTSIDE_ANY_REGION, START_UP
from popassess.core.kind import Kind
from popassess.profiles.call_kinds import kind_of_file_call, kind_of_mpi_call
from popassess.profiles.flat import Tally
from popassess.profiles.paraver import event_types as types
from popassess.profiles.paraver import segments as role
from popassess.profiles.paraver.event_types import call_name
from popassess.profiles.paraver.labels import Labels

SHORT_BURSTS = Region("(bursts below the threshold)")
BETWEEN_BURSTS = Region("(MPI calls between bursts)", Kind.MPI)
NO_STATE = Region("(no state recorded)", Kind.OTHER_RUNTIME)

_PARALLEL = "!$omp parallel"
_ENTRY = re.compile(r"main|MAIN_*|_start|__libc_start\w*")
_SYNCHRONISATION, _FORK_JOIN, _IO, _OTHERS = 5, 7, 12, 15
_MPI_STATES = {3: "receive", 4: "send", 6: "test", 8: "wait", 10: "send", 11: "receive", 13: "collective"}
_MPI_STATES |= {16: "send and receive"}


@dataclass(frozen=True)
class Circumstances:
    """What holds for the whole trace and decides what some of its time is."""

    has_bursts: bool
    flushes_in_mid_run: bool
    is_pure_mpi: bool


@dataclass(frozen=True)
class CallPaths:
    tree: CallTree
    of_node: Ints  # -1 for time in which tracing was off or the rank had ended
    short_bursts: int  # a path, in burst mode

    @property
    def regions(self) -> list[Region]:
        """By path."""
        return [self.tree.regions[each] for each in self.tree.region]


def name_nodes(nodes: Ints, seconds: Floats, labels: Labels, circumstances: Circumstances) -> CallPaths:
    """`seconds` is each node's time. Nodes with the same names become one path."""
    namer, tally = _Namer(nodes.tolist(), labels, circumstances), Tally()
    regions = [None, None, *map(namer.region, range(role.UNNAMED + 1, len(nodes)))]
    # The calls from one function share a name, and the line is that of the one with most work before it.
    longest = {each.name: each for node in np.argsort(seconds, kind="stable") if (each := regions[node])}
    of_node = [tally.path(Region(OUTSIDE_ANY_REGION))] * len(nodes)
    for node, (parent, its_role, _, value, *_) in enumerate(nodes.tolist()):
        if its_role == role.STATE and value in (role.TRACING_OFF, role.NOT_CREATED):
            of_node[node] = -1
        elif region := regions[node]:
            placed = replace(region, file=longest[region.name].file, line=longest[region.name].line)
            of_node[node] = tally.path(placed, of_node[parent])
        else:
            of_node[node] = of_node[parent]
    short_bursts = tally.path(SHORT_BURSTS, 0) if circumstances.has_bursts else -1
    return CallPaths(tally.tree(), np.array(of_node), short_bursts)


class _Namer:
    def __init__(self, nodes: list[list[int]], labels: Labels, circumstances: Circumstances) -> None:
        self._nodes, self._labels, self._circumstances = nodes, labels, circumstances
        self._levels = types.caller_levels(labels)

    def region(self, node: int) -> Region | None:
        """None for a node that only tells others apart."""
        parent, its_role, event, value, line, _ = self._nodes[node]
        match its_role:
            case role.STATE:
                return self._state(value)
            case role.MPI_CALL | role.OTHER_CALL:
                name = call_name(self._labels, event, value)
                return Region(name, _kind_of_call(event, name))
            case role.OUTLINED | role.FUNCTION:
                file, number = self._labels.place(types.LINE_TYPES[event], line)
                name = self._function(event, value, its_role)
                return Region(name, Kind.USEFUL, file, number, opens_team=its_role == role.OUTLINED)
            case role.PARALLEL:
                return Region(_PARALLEL, opens_team=True)
            case role.JOIN:
                return Region("!$omp implicit barrier", Kind.OPENMP_BARRIER)
            case role.LOCK:
                return Region("!$omp critical", Kind.OPENMP_LOCK)
            case role.OWN_WORK:
                return Region(self._own_work(event), Kind.MEASUREMENT)
            case role.STRETCH:
                return self._stretch(parent, event, value)
            case role.END:
                return self._last_stretch()
        return None

    def _function(self, event: int, value: int, its_role: int) -> str:
        unknown = "parallel region" if its_role == role.OUTLINED else "function"
        return self._labels.function(event, value) or f"(unnamed {unknown} {value})"

    def _own_work(self, event: int) -> str:
        if event != role.FLUSH_TYPE:
            return "(Extrae starts)"
        # Every thread flushes once at the end, which delays nobody.
        return "TRACE BUFFER FLUSH" if self._circumstances.flushes_in_mid_run else "(Extrae writes its trace)"

    def _stretch(self, site: int, event: int, value: int) -> Region | None:
        """The callers are those of the call that ends it. The work itself may be in any function."""
        if event in types.LINE_TYPES:
            return Region(f"(work before {self._function(event, value, role.OUTLINED)})")
        call = call_name(self._labels, event, value)
        if call in ("MPI_Init", "MPI_Init_thread"):
            return Region(START_UP)
        if call == "MPI_Finalize" and self._circumstances.has_bursts:  # then it holds all the bursts
            return None
        if call == "MPI_Finalize" or not self._levels:
            return Region(f"(work before {call})")
        outer, _, first, line = self._nodes[site][:4]
        values = first, self._nodes[outer][role.VALUE], self._nodes[outer][role.TYPE]
        inner, *others = map(self._labels.function, (types.CALLER + each for each in self._levels), values)
        shown = [
            name
            for name in (*reversed(others), inner)
            if name and (name == inner or not _ENTRY.fullmatch(name))
        ]
        file, number = self._labels.place(types.CALLER_LINE + self._levels[0], line)
        return Region(f"{' › '.join(shown)} (work before {call})".lstrip(), file=file, line=number)

    def _last_stretch(self) -> Region | None:
        ends = {(event, value) for _, its_role, event, value, *_ in self._nodes if its_role == role.STRETCH}
        if (types.OTHER_MPI, role.FINALIZE) in ends:
            return Region("(work after MPI_Finalize)")
        return Region("(work after the last recorded call)") if ends else None

    def _state(self, state: int) -> Region:
        """Time for which no event gives a cause, as in a call that began before a cut."""
        circumstances = self._circumstances
        if circumstances.has_bursts and state in (role.GAP, role.IDLE):
            return BETWEEN_BURSTS
        if state in _MPI_STATES:
            return Region(f"(MPI {_MPI_STATES[state]})", Kind.MPI)
        if circumstances.is_pure_mpi and state in (_SYNCHRONISATION, _OTHERS):
            return Region("(other MPI calls)", Kind.MPI)
        known = {
            role.GAP: NO_STATE,
            _SYNCHRONISATION: Region("!$omp barrier", Kind.OPENMP_BARRIER),
            _FORK_JOIN: Region("!$omp fork and scheduling", Kind.OPENMP_MANAGEMENT),
            _IO: Region("(file I/O)", Kind.IO_DATA),
        }
        name = self._labels.states.get(state, f"state {state}")
        return known.get(state, Region(f"({name})", Kind.OTHER_RUNTIME))


def _kind_of_call(event: int, name: str) -> Kind:
    if event in types.MPI_TYPES:
        is_unnamed_io = event == types.MPI_IO and not name.startswith("MPI_File_")
        return Kind.MPI_IO_DATA if is_unnamed_io else kind_of_mpi_call(name)
    if event == types.FILE_IO:
        return kind_of_file_call(name)
    return Kind.ACCELERATOR_API if event in types.ACCELERATOR_TYPES else Kind.OTHER_RUNTIME
