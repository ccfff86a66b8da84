"""Extrae's event types, and the role that each has in following a thread."""

import re
from itertools import count

import numpy as np

from popassess.core.arrays import Ints
from popassess.profiles.paraver import segments as role
from popassess.profiles.paraver.labels import Labels
from popassess.profiles.paraver.segments import ADD, MARK, SET

POINT_TO_POINT, COLLECTIVE, OTHER_MPI, ONE_SIDED, MPI_IO = MPI_TYPES = range(50000001, 50000006)
FILE_IO, FILE_NAME = 40000004, 40000059
ACCELERATOR_TYPES = (63000000, 63000001, 63500000, 64000000, 66000000)  # CUDA twice, HIP, OpenCL, OpenACC
CALLER, CALLER_LINE = 70000000, 80000000  # plus the caller's level

# The types that enter a function, and those that give its source line. The short ones are Extrae 4.2's.
_OUTLINED = {60000018: 60000118, 60012: 60013}
_FUNCTIONS = {60000019: 60000119, 60000023: 60000123, 60018: 60019}  # the user's, and tasks
LINE_TYPES = _OUTLINED | _FUNCTIONS
_SHORT_OPENMP_TYPES = range(60000, 60020)

_ROLES = {
    **dict.fromkeys(MPI_TYPES, role.MPI_CALL),
    # The last three are the calls of pthreads, OpenSHMEM and GASPI.
    **dict.fromkeys((FILE_IO, *ACCELERATOR_TYPES, 61000000, 52000000, 69000000), role.OTHER_CALL),
    **dict.fromkeys((60000001, 60002), role.PARALLEL),
    **dict.fromkeys(_OUTLINED, role.OUTLINED),
    **dict.fromkeys(_FUNCTIONS, role.FUNCTION),
    **dict.fromkeys(LINE_TYPES.values(), role.LINE),
    **dict.fromkeys((40000002, role.FLUSH_TYPE), role.OWN_WORK),
    **dict.fromkeys((role.INSTRUCTIONS_TYPE, 42000059), role.COUNTER),
    **dict.fromkeys((60000006, 60000007, 60000033, 60005, 60007), SET + role.LOCKING),  # with `ordered`
    **dict.fromkeys((50100001, 50000110, 40000011), SET + role.NEW_SENT),  # or read from or written to a file
    50100002: SET + role.NEW_RECEIVED,
    50100003: SET + role.NEW_ROOT,
    50100004: SET + role.NEW_COMMUNICATOR,
    40000010: SET + role.DESCRIPTOR,
    FILE_NAME: SET + role.FILE_NAME,
    40000001: MARK + role.APPLICATION,
    40000012: MARK + role.TRACING,
    40000018: MARK + role.MODE,
    54000000: MARK + role.BURST_SUMMARY,
    **dict.fromkeys((63100000, 63510000, 64100000), MARK + role.ON_DEVICE),
}
# Bits of the columns that MARK sets.
ENDED, BEGAN, BURSTS = 1, 2, 4

# For a trace without its .pcf file: runs of calls, by the value of the first.
_MPI_CALLS = {
    1: "Send Recv Isend Irecv Wait Waitall Bcast Barrier Reduce Allreduce Alltoall Alltoallv Gather Gatherv "
    "Scatter Scatterv Allgather Allgatherv Comm_rank Comm_size Comm_create Comm_dup Comm_split",
    25: "Comm_free",
    30: "Scan Init Finalize Bsend Ssend Rsend Ibsend Issend Irsend Test Cancel Sendrecv Sendrecv_replace "
    "Cart_create",
    49: "Cart_sub",
    59: "Waitany Waitsome Probe Iprobe",
    80: "Reduce_scatter",
    123: "Start Startall Testall Testany",
    141: "File_open File_close File_read File_read_all File_write File_write_all File_read_at "
    "File_read_at_all File_write_at File_write_at_all",
    168: "Reduce_scatter_block Ireduce_scatter_block Alltoallw",
    194: "Comm_split_type",
    214: "Exscan",
}
_IO_CALLS = "read write fread fwrite pread pwrite readv writev preadv pwritev open fopen ioctl close fclose"
_MPI_NAMES = {
    value: f"MPI_{name}" for first, run in _MPI_CALLS.items() for value, name in enumerate(run.split(), first)
}
_IO_NAMES = dict(enumerate(_IO_CALLS.split(), 1))


def call_name(labels: Labels, event_type: int, value: int) -> str:
    if event_type in MPI_TYPES:
        return labels.name(event_type, value) or _MPI_NAMES.get(value, f"MPI call {value}")
    if event_type == FILE_IO and value in _IO_NAMES:
        return _IO_NAMES[value]
    return labels.name(event_type, value) or f"call {value} of type {event_type}"


def caller_levels(labels: Labels) -> list[int]:
    """The three innermost that were recorded."""
    return [level for level in range(1, 100) if CALLER + level in labels.types][:3]


def role_table(labels: Labels) -> Ints:
    """A type's row is at its remainder by the table's length."""
    roles = {
        event_type: its_role
        for event_type, its_role in _ROLES.items()
        # A program's own events may have such small numbers too.
        if event_type not in _SHORT_OPENMP_TYPES
        or re.search("OpenMP|OMP", labels.types.get(event_type, "OMP"))
    }
    for place, level in enumerate(caller_levels(labels)):
        roles[CALLER + level] = SET + role.CALLER_1 + place
        roles |= {} if place else {CALLER_LINE + level: SET + role.CALLER_LINE}
    # These have changed their numbers and their meaning between versions.
    roles |= dict.fromkeys(_labelled(labels, 54000000, "Elapsed time in MPI"), ADD + role.BURST_MPI)
    roles |= dict.fromkeys(_labelled(labels, 50000300, "Elapsed time in .*"), ADD + role.POLLED)
    size = next(size for size in count(len(roles)) if len({each % size for each in roles}) == len(roles))
    table = np.zeros((size, 2), np.int64)
    table[np.array(list(roles)) % size] = list(roles.items())
    return table


def _labelled(labels: Labels, first: int, pattern: str) -> list[int]:
    near = range(first, first + 20)
    return [each for each in near if re.fullmatch(pattern, labels.types.get(each, ""), re.IGNORECASE)]
