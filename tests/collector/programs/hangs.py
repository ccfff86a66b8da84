"""Two ranks that poll for each other for ever."""

import signal
import time

from mpi4py import MPI


def await_neighbour(world):
    while not world.Iprobe(source=1 - world.rank, tag=3):
        time.sleep(0.02)


signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
await_neighbour(MPI.COMM_WORLD)
