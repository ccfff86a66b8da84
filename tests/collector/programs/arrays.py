"""Rank 1 spends its time in a Python loop, and rank 0 in a library's native code."""

import time
import zlib

from mpi4py import MPI


def slow_loop():
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        sum([number * number for number in range(2000)])


def compress():
    end, data = time.thread_time() + 0.4, bytes(range(256)) * 4000
    while time.thread_time() < end:
        zlib.compress(data)


def step():
    world = MPI.COMM_WORLD
    (slow_loop if world.rank else compress)()
    print(world.gather("x" * world.rank))


step()
