"""`popassess metrics` on generated OTF2 traces, beside `otf2-print --silent`, which only reads them."""

import ctypes
import json
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numba
import otf2
from _otf2.Config import conf

from benchmarks.measure import Comparison, Usage, fastest_in_turns, measure

EVENTS = 20_000_000
EVENTS_PER_STEP = 32
OPEN_FILES = 1024

# In nanoseconds. Ranks take turns to be slow, and every MPI call costs CALL beyond its waiting.
KERNEL, EXTRA, CALL = 10_000, 10_000, 1_000
KERNELS, CALLS = 4, 6
STEP = KERNELS * KERNEL + EXTRA + CALLS * CALL

FUNCTIONS = ("main", "step", "flux", "update", "limit", "boundary")
MPI_CALLS = ("MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce")
MAIN, TIME_STEP, FIRST_KERNEL = range(3)
IRECV, ISEND, WAITALL, ALLREDUCE = range(len(FUNCTIONS), len(FUNCTIONS) + len(MPI_CALLS))
ALLREDUCE_OPERATION = otf2.CollectiveOp.ALLREDUCE.value
NO_ROOT = 2**32 - 1


def _writer(record: str, fields: int) -> Callable[..., None]:
    function = conf.lib[f"OTF2_EvtWriter_{record}"]
    function.argtypes, function.restype = [ctypes.c_int64] * (3 + fields), None
    return function  # type: ignore[no-any-return]


enter, leave = _writer("Enter", 1), _writer("Leave", 1)
post, receive = _writer("MpiIrecvRequest", 1), _writer("MpiIrecv", 5)
send, complete = _writer("MpiIsend", 5), _writer("MpiIsendComplete", 1)
begin, end = _writer("MpiCollectiveBegin", 0), _writer("MpiCollectiveEnd", 5)


def address_of(writer: otf2.event_writer.EventWriter) -> int:
    return ctypes.addressof(writer.handle.contents)


def write_rank(out: int, rank: int, ranks: int, steps: int) -> None:
    """Kernels, a halo exchange on a ring and an all-reduce, in each step."""
    neighbours = ((rank + ranks - 1) % ranks, (rank + 1) % ranks)
    enter(out, 0, 0, MAIN)
    for step in range(steps):
        now = step * STEP
        enter(out, 0, now, TIME_STEP)
        for kernel in range(KERNELS):
            enter(out, 0, now, FIRST_KERNEL + kernel)
            now += KERNEL + EXTRA * (kernel == 0 and step % ranks == rank)
            leave(out, 0, now, FIRST_KERNEL + kernel)
        for side in range(2):
            enter(out, 0, now, IRECV)
            post(out, 0, now, 4 * step + side)
            leave(out, 0, now + CALL, IRECV)
            enter(out, 0, now + CALL, ISEND)
            send(out, 0, now + CALL, neighbours[side], 0, side, 8192, 4 * step + 2 + side)
            now += 2 * CALL
            leave(out, 0, now, ISEND)
        enter(out, 0, now, WAITALL)
        now = (step + 1) * STEP - CALL
        for side in range(2):
            receive(out, 0, now, neighbours[side], 0, 1 - side, 8192, 4 * step + side)
            complete(out, 0, now, 4 * step + 2 + side)
        leave(out, 0, now, WAITALL)
        enter(out, 0, now, ALLREDUCE)
        begin(out, 0, now)
        end(out, 0, now + CALL, ALLREDUCE_OPERATION, 0, NO_ROOT, 8, 8)
        leave(out, 0, now + CALL, ALLREDUCE)
        leave(out, 0, now + CALL, TIME_STEP)
    leave(out, 0, steps * STEP, MAIN)


write_rank_quickly = numba.njit(write_rank)


def generate(folder: Path, ranks: int, events: int) -> Path:
    steps = math.ceil(events / ranks / EVENTS_PER_STEP)
    with otf2.writer.open(str(folder), timer_resolution=10**9) as trace:
        define = trace.definitions
        for name in FUNCTIONS + MPI_CALLS:
            define.region(name, paradigm=otf2.Paradigm.MPI if name in MPI_CALLS else otf2.Paradigm.COMPILER)
        node = define.system_tree_node("node")
        threads = [
            define.location(
                "Master thread", group=define.location_group(f"MPI Rank {rank}", system_tree_parent=node)
            )
            for rank in range(ranks)
        ]
        for kind in (otf2.GroupType.COMM_LOCATIONS, otf2.GroupType.COMM_GROUP):
            group = define.group(str(kind), group_type=kind, paradigm=otf2.Paradigm.MPI, members=threads)
        define.comm("MPI_COMM_WORLD", group=group)
        for rank, thread in enumerate(threads):
            writer = trace.event_writer_from_location(thread)
            write_rank_quickly(address_of(writer), rank, ranks, steps)
            # The wheel counts only the events that pass through Python.
            thread._number_of_events_written = steps * EVENTS_PER_STEP + 2
        trace._update_timestamps(0)
        trace._update_timestamps(steps * STEP)
    return folder / "traces.otf2"


def assess(anchor: Path) -> Usage:
    """The whole command, under the usual limit on open files. Its answer is known by construction."""
    limited = ["sh", "-c", f'ulimit -n {OPEN_FILES} && exec "$@"', "sh"]
    usage = measure([*limited, sys.executable, "-m", "popassess", "metrics", str(anchor), "--format", "json"])
    transfer = json.loads(usage.stdout)["points"][0]["metrics"]["transfer_efficiency"]["value"]
    if transfer is None or not math.isclose(transfer, 1 - CALLS * CALL / STEP, rel_tol=1e-5):
        raise SystemExit(f"{anchor}: the transfer efficiency is wrong: {transfer}")
    return usage


def run() -> list[Comparison]:
    return [
        *_compared(EVENTS, 64, budget_mb=1000, rounds=6),  # the first may compile the loops
        *_compared(EVENTS, 1024, budget_mb=1000, rounds=3),
        *_compared(10 * EVENTS, 64, budget_mb=2000, rounds=2),
    ]


def _compared(events: int, ranks: int, *, budget_mb: int, rounds: int) -> list[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        anchor = generate(Path(scratch, "trace"), ranks, events)
        raised = ["sh", "-c", 'ulimit -n "$(ulimit -Hn)" && exec "$@"', "sh"]  # it opens all files at once
        ours, peer = fastest_in_turns(
            lambda: assess(anchor),
            lambda: measure([*raised, "otf2-print", "--silent", anchor]),
            rounds=rounds,
        )
    name, wall_s = f"Trace of {events // 10**6} M events, {ranks:,} ranks", (ours.wall_s, peer.wall_s)
    return [
        Comparison(f"{name}: CPU", "s", ours.cpu_s, "otf2-print --silent", peer.cpu_s, 2, wall_s),
        Comparison(f"{name}: memory", "MB", ours.peak_mb, "budget", budget_mb, 1),
    ]
