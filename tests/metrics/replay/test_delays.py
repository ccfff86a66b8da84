"""Every second of waiting is charged to a call path."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popassess.metrics.replay.clocks import ideal_run
from popassess.metrics.replay.delays import measure_lateness
from popassess.metrics.replay.dependencies import find_dependencies
from tests.helpers.simulated import receive, reduce_all, ring_exchange, send, simulate, work


def charged(programs):
    """Seconds for the average rank, by call path."""
    trace = simulate(programs).trace
    names = [trace.tree.names(path)[-1] for path in range(len(trace.tree.region))]
    rows = np.array([-1 if name.startswith("MPI_") else path for path, name in enumerate(names)])
    excess = measure_lateness(
        trace, ideal_run(trace, find_dependencies(trace), rows >= 0), rows, len(rows)
    ).excess.sum(axis=1)
    return {name: seconds for name, seconds in zip(names, excess, strict=True) if abs(seconds) > 1e-12}, trace


def test_a_rank_that_is_late_because_it_waited_passes_the_blame_on():
    relay = [receive("main", 0), work("main/short", 1), send("main", 2)]
    programs = [[work("main/long", 6), send("main", 1)], relay, [receive("main", 1)]]
    assert charged(programs)[0] == pytest.approx({"long": 4, "short": 2 / 3})


@given(st.integers(2, 12), st.integers(0, 10_000))
def test_the_charges_add_up_to_all_waiting(ranks, seed):
    random = np.random.default_rng(seed)
    programs = [[] for _ in range(ranks)]
    for step, meeting in enumerate(random.integers(3, size=10)):
        for rank, program in enumerate(programs):
            program.append(work(f"main/f{step}", float(random.integers(3))))  # so that many arrive together
            program += [[], [reduce_all(f"main/r{step}")], ring_exchange(f"main/x{step}", rank, ranks)][
                meeting
            ]
    by_path, trace = charged(programs)
    working = sum(step[2] for program in programs for step in program if step[1] == "work") / ranks
    assert sum(by_path.values()) == pytest.approx(
        max(rank.time[-1] for rank in trace.ranks) - working, abs=1e-9
    )
