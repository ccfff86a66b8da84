"""Paraver traces whose factors are known by construction, laid out as Extrae's mpi2prv writes them."""

import gzip
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

Events = Mapping[int, int]
APPLICATION, INSTRUCTIONS, CYCLES = 40000001, 42000050, 42000059
POINT_TO_POINT, COLLECTIVE, OTHER = 50000001, 50000002, 50000003
IPC = 2
# The event's type and value, and the state.
CALLS = {
    "MPI_Send": (POINT_TO_POINT, 1, 4),
    "MPI_Recv": (POINT_TO_POINT, 2, 3),
    "MPI_Isend": (POINT_TO_POINT, 3, 10),
    "MPI_Irecv": (POINT_TO_POINT, 4, 11),
    "MPI_Waitall": (POINT_TO_POINT, 6, 8),
    "MPI_Test": (POINT_TO_POINT, 39, 6),
    "MPI_Bcast": (COLLECTIVE, 7, 13),
    "MPI_Barrier": (COLLECTIVE, 8, 5),
    "MPI_Allreduce": (COLLECTIVE, 10, 13),
    "MPI_Gather": (COLLECTIVE, 13, 13),
    "MPI_Iallreduce": (COLLECTIVE, 155, 13),
    "MPI_Comm_split": (OTHER, 23, 15),
    "MPI_Init": (OTHER, 31, 15),
    "MPI_Finalize": (OTHER, 32, 15),
    "MPI_Put": (50000004, 65, 17),
    "MPI_File_write_all": (50000005, 146, 12),
}


@dataclass
class Thread:
    """Each method takes the time at which its state ends. A cycle lasts one tick."""

    place: str
    lines: list[tuple[int, str]]
    now: int = 0

    def event(self, events: Events) -> None:
        pairs = "".join(f":{event_type}:{value}" for event_type, value in events.items())
        self.lines.append((self.now, f"2:{self.place}:{self.now}{pairs}"))

    def state(self, state: int, until: int, events: Events | None = None) -> None:
        """The first of the events is entered, and left at the end."""
        self.lines.append((self.now, f"1:{self.place}:{self.now}:{until}:{state}"))
        if events:
            self.event(events)
        self.now = until
        if events:
            self.event({next(iter(events)): 0, INSTRUCTIONS: 5000, CYCLES: 7000})

    def run(self, until: int, *, counts: bool = True) -> None:
        ticks = until - self.now
        self.state(1, until)
        if counts:
            self.event({INSTRUCTIONS: IPC * ticks, CYCLES: ticks})

    def mpi(self, call: str, until: int, events: Events | None = None, caller: int = 0) -> None:
        event_type, value, state = CALLS[call]
        details = {50100004: 1} if event_type == COLLECTIVE else {}
        details |= {70000001: caller, 80000001: caller, 70000002: 5} if caller else {}
        self.state(state, until, {event_type: value, **details, **(events or {})})

    @contextmanager
    def inside(self, event_type: int, value: int) -> Iterator[None]:
        self.event({event_type: value})
        yield
        self.event({event_type: 0})


# The values of callers, outlined functions and user functions, whose lines are ten times as much.
HALO, SOLVE, MAIN = 3, 4, 5
_FUNCTIONS = "0 End\n1 Unresolved\n2 _NOT_Found\n3 __grid_..OD_halo [__grid_MOD_halo]\n4 solve\n5 main\n"
_LINES = "0 End\n1 0 (Unresolved)\n3 30 (grid.f90, app)\n4 40 (solve.c, app)\n5 50 (main.c, app)\n"


def _pcf() -> str:
    blocks: list[tuple[tuple[int, ...], str]] = [
        ((70000001, 70000002, 60000018, 60000019, 60000023), _FUNCTIONS)
    ]
    blocks += [((80000001, 80000002, 60000118, 60000119), _LINES)]
    for event_type in dict.fromkeys(each[0] for each in CALLS.values()):
        values = "".join(f"{value}   {name}\n" for name, (of, value, _) in CALLS.items() if of == event_type)
        blocks.append(((event_type,), values))
    return (
        "DEFAULT_OPTIONS\n\nLEVEL               THREAD\n\n\nSTATES\n0    Idle\n1    Running\n\n\n"
        + "".join(
            "EVENT_TYPE\n" + "".join(f"0    {each}    Label\n" for each in types) + f"VALUES\n{values}\n\n"
            for types, values in blocks
        )
    )


@dataclass
class ParaverTrace:
    ranks: int
    threads: int = 1
    unit: str = "_ns"
    preamble: list[str] = field(default_factory=list)
    pcf: str = field(default_factory=_pcf)
    lines: list[tuple[int, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.teams = [
            [Thread(f"{rank + 1}:1:{rank + 1}:{thread + 1}", self.lines) for thread in range(self.threads)]
            for rank in range(self.ranks)
        ]
        self.mains = [team[0] for team in self.teams]

    def begin(self, init_until: int) -> None:
        for main in self.mains:
            main.event({APPLICATION: 1, 40000018: 1})
            main.mpi("MPI_Init", init_until)

    def end(self, finalize_until: int) -> None:
        for main in self.mains:
            main.mpi("MPI_Finalize", finalize_until)
            main.event({APPLICATION: 0})

    def message(self, sender: Thread, sent: int, receiver: Thread, received: int, size: int = 8) -> None:
        line = f"3:{sender.place}:{sent}:{sent}:{receiver.place}:{received}:{received}:{size}:0"
        self.lines.append((sent, line))

    def header(self, duration: int) -> str:
        tasks = ",".join(f"{self.threads}:{1 + 2 * rank // self.ranks}" for rank in range(self.ranks))
        world = ":".join(str(rank + 1) for rank in range(self.ranks))
        first = f"#Paraver (01/02/2024 at 10:30):{duration}{self.unit}:2(64,64):1:{self.ranks}({tasks}),1"
        return "\n".join([first, f"c:1:1:{self.ranks}:{world}", *self.preamble, ""])

    def records(self) -> str:
        return "".join(f"{line}\n" for _, line in sorted(self.lines, key=lambda each: each[0]))

    def write(self, path: Path, pieces: Sequence[str] | Iterator[str] = ()) -> Path:
        """`pieces` replace the header and the records."""
        duration = max(thread.now for team in self.teams for thread in team)
        with gzip.open(path, "wt", compresslevel=6) if path.suffix == ".gz" else path.open("w") as file:
            file.writelines(pieces or (self.header(duration), self.records()))
        stem = path.name.rpartition(".prv")[0]
        path.with_name(f"{stem}.pcf").write_text(self.pcf)
        path.with_name(f"{stem}.row").write_text("LEVEL CPU SIZE 1\n1.n1\n\nLEVEL NODE SIZE 2\nn1\nn2\n")
        return path


STEP = 1_000_000
WORK, EXTRA, CALL = 600_000, 300_000, 20_000


def ring_step(trace: ParaverTrace, start: int, slow: int) -> None:
    """Work, of which one rank has more, then an exchange around a ring and an all-reduce."""
    for rank, main in enumerate(trace.mains):
        main.now = start
        main.run(start + WORK + EXTRA * (rank == slow))
        main.mpi("MPI_Irecv", main.now + CALL, caller=HALO)
        trace.message(main, main.now, trace.mains[(rank + 1) % trace.ranks], start + STEP - 2 * CALL, 8192)
        main.mpi("MPI_Isend", main.now + CALL, caller=HALO)
        main.mpi("MPI_Waitall", start + STEP - 2 * CALL, caller=HALO)
        main.mpi("MPI_Allreduce", start + STEP, {50100001: 8, 50100002: 8}, caller=SOLVE)


def ring(ranks: int, steps: int, *, moving: bool = True) -> ParaverTrace:
    """Its transfer efficiency is 0.9. If the slow rank is not `moving`, it is the last."""
    trace = ParaverTrace(ranks)
    trace.begin(STEP)
    for step in range(1, steps + 1):
        ring_step(trace, step * STEP, step % ranks if moving else ranks - 1)
    trace.end((steps + 2) * STEP)
    return trace
