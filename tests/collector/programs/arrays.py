"""Rank 1 spends its time in a Python loop, and rank 0 in a library's native code."""

import time
import zlib

from mpi4py import MPI


def turns(cpu_s):
    """As BURN in burn.h."""
    cpu_end = time.thread_time() + cpu_s
    while (left := cpu_end - time.thread_time()) > 0:
        wall_end = time.monotonic() + left
        while time.monotonic() < wall_end:
            yield


def slow_loop():
    for _ in turns(0.4):
        sum([number * number for number in range(2000)])


def compress():
    data = bytes(range(256)) * 4000
    for _ in turns(0.4):
        zlib.compress(data)


def step():
    world = MPI.COMM_WORLD
    (slow_loop if world.rank else compress)()
    print(world.gather("x" * world.rank))


step()
