"""From the ranks' files to where they stand: stacks get names, and peers their ranks in the world."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from popassess.collector.rank_file import (
    NO_NODE,
    UNKNOWN_SEQUENCE,
    WORKER_COLUMNS,
    Activity,
    EndingType,
    Flag,
    FrameType,
    Process,
    RankFile,
    StandFlag,
    StandTables,
    WaitType,
    frame_parts,
    read_rank_file,
)
from popassess.collector.symbol_table import Source, SymbolTable
from popassess.core.trace import Flow
from popassess.profiles.builtin import frames
from popassess.profiles.builtin.hangs.stands import (
    ANY,
    UNKNOWN,
    Doing,
    Ending,
    Membership,
    Place,
    Rank,
    Run,
    Thread,
    Wait,
)

_MPI = range(Activity.MPI, Activity.MPI_METADATA + 1)
_OPENMP_WAITS = (Activity.OPENMP_BARRIER, Activity.OPENMP_LOCK)
# A condition or a semaphore may be signalled by a thread or a process that is not measured.
_WAITS_FOR_THREADS = re.compile(
    r"pthread_(join|mutex_lock|rwlock_(rd|wr)lock)|omp_set_(nest_)?lock_?|GOMP_critical(_name)?_start"
)
_COMPLEMENT = 2**64 - 1


class _Places:
    """Ranks share most of their stacks, and each is named once."""

    def __init__(self, symbols: SymbolTable) -> None:
        self._symbols = symbols.binaries
        self._known: dict[int, tuple[Place, int | None]] = {}

    def at(self, file: RankFile, node: int) -> tuple[Place, int | None]:
        """Also the activity, if the node is that of a timed call."""
        if node == NO_NODE:
            return Place(), None
        key = int(file.nodes["hash"][node])
        if key not in self._known:
            self._known[key] = self._name(file, node)
        return self._known[key]

    def _name(self, file: RankFile, node: int) -> tuple[Place, int | None]:
        path = []
        while node != NO_NODE:
            path.append(frame_parts(int(file.nodes["frame"][node])))
            node = int(file.nodes["parent"][node])
        stack: list[Source] = []
        call, activity, team_depth = "", None, 0
        for kind, name, value in reversed(path):
            own: list[Source] = []
            if kind == FrameType.CALL:
                call, activity = file.name(name), value
            elif kind == FrameType.TEAM:
                team_depth = len(stack)
            elif kind == FrameType.PYTHON:
                own = [source for source in [frames.python_source(file.name(name), value)] if source]
            elif kind in (FrameType.ADDRESS, FrameType.FUNCTION):
                binary = file.name(name)
                sources = self._symbols.get(binary, {}).get(value, ())
                if frames.starts_program(sources):
                    stack, call = stack[:team_depth], ""
                elif frames.library_of(binary) is frames.Library.PROGRAM:
                    own = frames.native_sources(binary, _with_body_named(sources, stack))
                elif sources and not call and stack:
                    call = re.sub(r"^_+(GI_+|libc_)?|^P(?=MPI_)", "", sources[0].function)
            if own:
                # A parallel region's body is part of the function that opens it.
                if 0 < team_depth == len(stack) and stack[-1].function == own[0].function:
                    stack.pop()
                stack, call, team_depth = stack + own, "", 0
        return Place(_without_fortran_start(stack[::-1]), call), activity


def _with_body_named(sources: tuple[Source, ...], stack: list[Source]) -> tuple[Source, ...]:
    """Clang gives a parallel region's body no name, but it has its own lines."""
    if not stack:
        return sources
    name = {"function": stack[-1].function}
    return tuple(
        each.model_copy(update=name) if each.line and not each.function else each for each in sources
    )


def _without_fortran_start(stack: list[Source]) -> tuple[Source, ...]:
    """gfortran writes a `main` that calls the main program."""
    is_made_up = len(stack) > 1 and stack[-1].function == "main" and re.search(r"(?i)\.f\w*$", stack[-1].file)
    return tuple(stack[:-1] if is_made_up else stack)


class _Communicators:
    """Each rank knows only its own place in a communicator."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._world_ranks: dict[int, dict[tuple[int, int], int]] = defaultdict(dict)
        self._sizes: dict[int, int] = {}
        self._peer_group: dict[tuple[int, int], int] = {}
        self._world: int | None = None

    def add(self, rank: int, memberships: np.ndarray) -> None:
        columns = ["communicator", "rank", "size", "remote_size", "is_remote_group", "is_world"]
        for communicator, own, size, remote_size, group, is_world in memberships[columns].tolist():
            self._world_ranks[communicator][group, own] = rank
            self._sizes[communicator] = size + remote_size
            if remote_size:
                self._peer_group[communicator, rank] = 1 - group
            if is_world:
                self._world = communicator

    def in_world(self, rank: int, wait: Wait) -> Wait:
        if wait.peer == ANY or wait.communicator == self._world:
            return wait
        group = self._peer_group.get((wait.communicator, rank), 0)
        return replace(wait, peer=self._world_ranks[wait.communicator].get((group, wait.peer), UNKNOWN))

    def members(self) -> dict[int, frozenset[int]]:
        return {
            communicator: frozenset(range(self._size))
            if communicator == self._world
            else frozenset([*ranks.values(), *[UNKNOWN] * (len(ranks) < self._sizes.get(communicator, 1))])
            for communicator, ranks in self._world_ranks.items()
        }


def read_stands(processes: Sequence[Process], symbols: SymbolTable) -> Run:
    first, start = processes[0], min(process.start for process in processes)
    places, communicators, ranks = _Places(symbols), _Communicators(first.ranks), []
    awaited = _awaited(processes)
    for process in processes:
        file = read_rank_file(process.path)
        if file.stand_tables:
            tables = _only(awaited, file.stand_tables)
            communicators.add(process.rank, tables.memberships)
            ranks.append(_rank(file, tables, places, start))
        else:
            seen, done = process.end - start, (process.finalise_start or process.end) - start
            ranks.append(Rank(process.rank, (), seen / 1e9, done / 1e9, has_finalised=True))

    def in_world(rank: Rank) -> Iterator[Thread]:
        for thread in rank.threads:
            yield replace(thread, waits=tuple(communicators.in_world(rank.number, w) for w in thread.waits))

    return Run(
        program=first.program,
        size=first.ranks,
        ranks={rank.number: replace(rank, threads=tuple(in_world(rank))) for rank in ranks},
        members=communicators.members(),
        uses_mpi=any(process.flags & Flag.USES_MPI for process in processes),
        counts_collectives=not any(process.flags & Flag.OTHER_THREADS_COMMUNICATE for process in processes),
    )


def _awaited(processes: Sequence[Process]) -> set[int]:
    """The communicators and channels that any rank waits on. A run may have millions of others."""
    found: set[int] = set()
    for process in processes:
        if tables := read_rank_file(process.path).stand_tables:
            channels = tables.waits["channel"]
            found.update(tables.waits["communicator"].tolist(), channels.tolist(), (~channels).tolist())
    return found


def _only(awaited: set[int], tables: StandTables) -> StandTables:
    def rows(table: np.ndarray, key: str) -> np.ndarray:
        return table.compress([each in awaited for each in table[key].tolist()])

    return replace(
        tables,
        memberships=rows(tables.memberships, "communicator"),
        message_counts=rows(tables.message_counts, "channel"),
    )


def _rank(file: RankFile, tables: StandTables, places: _Places, start: int) -> Rank:
    process, stands = file.process, tables.stands

    def seconds(time: int) -> float:
        return (int(time) + process.wall_offset - start) / 1e9

    waits = np.split(tables.waits, np.cumsum(stands["waits"], dtype=np.int64))
    order = sorted(
        range(len(stands)),
        key=lambda i: (not stands[i]["flags"] & StandFlag.IS_MAIN.value, stands[i]["column"]),
    )
    threads = [_thread(file, stands[i], waits[i], places, seconds(stands[i]["since"])) for i in order]
    counts = dict(tables.message_counts.tolist())
    return Rank(
        number=process.rank,
        threads=tuple(threads),
        seen=(process.end - start) / 1e9,
        progress=max(
            seconds(stands["progress"].max(initial=0)), ((process.init_end or process.start) - start) / 1e9
        ),
        ending=_ending(file, tables.header, places, seconds(tables.header["time"])),
        has_finalised=any(t.place.call == "MPI_Finalize" for t in threads),
        has_thread_multiple=bool(tables.header["has_thread_multiple"]),
        memberships={
            communicator: Membership(collectives, places.at(file, node)[0])
            for communicator, collectives, node in tables.memberships[
                ["communicator", "collectives", "last_collective"]
            ].tolist()
        },
        sent=counts,
        received={channel ^ _COMPLEMENT: count for channel, count in counts.items()},
    )


def _thread_name(file: RankFile, column: int) -> str:
    if column == file.process.main_column:
        return ""
    return f"OpenMP thread {column - WORKER_COLUMNS}" if column >= WORKER_COLUMNS else f"thread {column}"


def _thread(file: RankFile, stand: np.void, waits: np.ndarray, places: _Places, since: float) -> Thread:
    flags = StandFlag(int(stand["flags"]))
    place, activity = places.at(file, int(stand["node"]))
    is_in_call = StandFlag.IS_IN_CALL in flags
    if place.call.startswith("MPI_Init") and file.process.flags & Flag.USES_MPI:  # its first checkpoint
        is_in_call = False
    is_exact = is_in_call or bool(flags & (StandFlag.WAS_ASKED | StandFlag.IS_POLLING))
    if activity == Activity.OPENMP_BARRIER and file.process.flags & (Flag.USES_DEVICES | Flag.TASKS_MISSED):
        doing = Doing.OTHER_CALL  # it may wait for a task on the device, or run one unseen
    elif StandFlag.IS_POLLING in flags:
        doing = Doing.POLLING
    elif is_in_call and activity in _MPI:
        doing = Doing.MPI
    elif (is_in_call and activity in _OPENMP_WAITS) or (
        is_exact and _WAITS_FOR_THREADS.fullmatch(place.call)
    ):
        doing = Doing.THREAD_WAIT
    else:
        doing = Doing.OTHER_CALL if is_in_call else Doing.OWN_CODE
    return Thread(
        doing=doing,
        place=place,
        since=since,
        waits=tuple(
            Wait(
                WaitType(kind),
                communicator,
                max(peer, ANY),
                tag,
                channel,
                None if sequence == UNKNOWN_SEQUENCE else sequence,
                Flow(flow),
                bool(is_awaited),
            )
            for communicator, channel, peer, tag, sequence, kind, flow, is_awaited, _ in waits.tolist()
        ),
        name=_thread_name(file, int(stand["column"])) or "the main thread",
        usual_s=int(stand["usual_ns"]) / 1e9,
        is_exact=is_exact,
        has_all_waits=StandFlag.WAITS_MISSED not in flags,
    )


def _ending(file: RankFile, header: np.void, places: _Places, time: float) -> Ending | None:
    if not (kind := EndingType(header["ending"])):
        return None
    place, (call, activity) = places.at(file, int(header["node"]))[0], places.at(file, int(header["call"]))
    if activity in _MPI and (not place.stack or place.stack[:1] == call.stack[:1]):
        place = call
    return Ending(kind, time, int(header["code"]), place, _thread_name(file, int(header["column"])))
