"""What a run took of its nodes: memory, CPU time and cores."""

from popassess.core.record import Record, left_out_when_empty


class RankResources(Record):
    rank: int
    host: str
    peak_memory_bytes: int  # resident, with the pages that it shares with other ranks
    cpu_s: float  # of all its threads
    core_wait_s: float  # in which its threads could have run, and had no core
    cpus: tuple[tuple[int, ...], ...]  # by thread: the logical CPUs on which it was seen
    allowed_cpus: int = left_out_when_empty(0)  # for its most tightly bound thread; 0 if unknown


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

    @property
    def largest_rank(self) -> RankResources:
        return max(self.ranks, key=lambda rank: rank.peak_memory_bytes)

    @property
    def fullest_node(self) -> NodeResources:
        return max(self.nodes, key=lambda node: node.peak_memory_bytes)

    @property
    def waiting_share(self) -> float:
        """Of the time in which threads could have run, the part in which they had no core."""
        return self.core_wait_s / (self.cpu_s + self.core_wait_s) if self.core_wait_s else 0
