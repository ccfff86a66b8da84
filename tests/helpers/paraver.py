"""Parts of Paraver traces, in ticks of a millisecond."""

import pytest

from benchmarks.paraver_writer import ParaverTrace

PARALLEL, OUTLINED, USER_FUNCTION, FLUSH, FILE_IO = 60000001, 60000018, 60000019, 40000003, 40000004


def started(ranks, threads=1):
    trace = ParaverTrace(ranks, threads, unit="_ms")
    trace.begin(10)
    return trace


def seconds(point):
    return {region.name: pytest.approx(region.time_s) for region in point.regions if region.time_s}


def team_region(trace, rank, function, ends, *, parallel=PARALLEL, outlined=OUTLINED):
    """A fork of 1 ms, after which each thread works until its end."""
    team = trace.teams[rank]
    with team[0].inside(parallel, 3):
        team[0].state(7, team[0].now + 1)
        start = team[0].now
        for thread, end in zip(team, ends, strict=True):
            thread.now = start
            with thread.inside(outlined, function):
                thread.run(end)
        team[0].state(7, max(ends))
