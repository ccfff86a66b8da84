"""Runs of small MPI programs, worked out exactly on an ideal network."""

from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from popassess.core.trace import NO_ROOT, Collectives, Communicator, Flow, Messages, RankEvents, Trace
from tests.helpers.made_profiles import made


def work(path, seconds):
    return path, "work", seconds


def send(caller, peer):
    return f"{caller}/MPI_Send", "send", peer


def receive(caller, peer):
    return f"{caller}/MPI_Recv", "receive", peer


def reduce_all(caller):
    return f"{caller}/MPI_Allreduce", "join", None


def ring_exchange(caller, rank, ranks):
    peers = (rank + 1) % ranks, (rank - 1) % ranks
    return [*(send(caller, peer) for peer in peers), *(receive(caller, peer) for peer in peers)]


def simulate(programs, *, traced=True, places=None):
    """A profile of the ranks' lists of steps. Paths such as `main/solve` lie below the program `app`."""
    clocks = _clocks(programs)
    times = {"app": np.zeros(len(programs))}
    for rank, (steps, clock) in enumerate(zip(programs, clocks, strict=True)):
        for (path, *_), seconds in zip(steps, np.diff(clock), strict=True):
            times.setdefault(f"app/{path}", np.zeros(len(programs)))[rank] += seconds
    profile = made(times, places=places)
    if not traced:
        return profile
    number = {"/".join(profile.tree.names(path)[1:]): path for path in range(len(profile.tree.region))}
    ranks = tuple(_events(*each, number) for each in zip(programs, clocks, strict=True))
    world = Communicator(_indices(range(len(programs))), _indices([]))
    return replace(profile, trace=Trace(Path("run"), "app", profile.tree, ranks, (world,)))


def _clocks(programs):
    clocks, posted = [[0.0] for _ in programs], {}
    turns = [_turns(steps) for steps in programs]
    while any(len(clock) <= len(steps) for clock, steps in zip(clocks, programs, strict=True)):
        for rank, (steps, clock) in enumerate(zip(programs, clocks, strict=True)):
            for at in range(len(clock) - 1, len(steps)):
                (_, action, value), turn = steps[at], turns[rank][at]
                posted[action, rank, value, turn] = clock[-1]
                needed = {
                    "receive": [("send", value, rank, turn)],
                    "join": [("join", other, None, turn) for other in range(len(programs))],
                }.get(action, [])
                if any(each not in posted for each in needed):
                    break
                clock.append(max([clock[-1] + (value if action == "work" else 0), *map(posted.get, needed)]))
    return clocks


def _turns(steps):
    """How many like it each step follows."""
    counters = {}
    return [next(counters.setdefault(step[1:], count())) for step in steps]


def _events(steps, clock, number):
    def at(action):
        return _indices([index for index, step in enumerate(steps) if step[1] == action])

    def messages(action):
        zeros = np.zeros_like(at(action))
        return Messages(at(action), zeros, _indices([steps[index][2] for index in at(action)]), zeros)

    joins = at("join")
    flow = np.full(len(joins), Flow.ALL_TO_ALL, np.int8)
    collectives = Collectives(joins, joins, np.zeros_like(joins), flow, np.full_like(joins, NO_ROOT))
    paths = _indices([number[path] for path, *_ in steps])
    return RankEvents(np.array(clock), paths, messages("send"), messages("receive"), collectives)


def _indices(values):
    return np.array(values, np.int32)
