"""Two ranks that poll for each other for ever."""

import time

from mpi4py import MPI


def await_neighbour(world):
    while not world.Iprobe(source=1 - world.rank, tag=3):
        time.sleep(0.02)


await_neighbour(MPI.COMM_WORLD)
