"""What a run took of its nodes: memory, CPU time and cores."""

from popassess.core.record import Record


class RankResources(Record):
    rank: int
    host: str
    peak_memory_bytes: int  # resident, with the pages that it shares with other ranks
    cpu_s: float  # of all its threads
    core_wait_s: float  # in which its threads could have run, and had no core
    cpus: tuple[tuple[int, ...], ...]  # by thread: the logical CPUs on which it was seen


class NodeResources(Record):
    name: str
    ranks: int
    threads: int
    cpus: int  # the logical CPUs on which any of its threads was seen
    peak_memory_bytes: int  # the sum of its ranks' peaks, and so an upper bound
    cpu_s: float
    core_wait_s: float


class Resources(Record):
    """Of the whole run, whatever the focus. A large job lists a sample, with the largest users of memory."""

    cpu_s: float
    core_wait_s: float
    peak_memory_bytes: int  # summed over all ranks
    ranks: tuple[RankResources, ...]
    nodes: tuple[NodeResources, ...]
