"""A run's main loop, apart from what the run does only once."""

from popassess.core.record import Record

_NOTABLE = 0.05  # of the runtime


class MainLoop(Record):
    """The longer a run, the nearer its efficiencies come to those of this loop."""

    runtime_s: float
    once_s: float  # the rest of the runtime: start-up and shut-down
    start_up_s: float | None = None  # the part of `once_s` before the loop; None without events
    parallel_efficiency: float  # that of MPI, where the profiler saw no threads
    global_efficiency: float | None = None  # against the reference's loop
    once_paths: tuple[tuple[str, ...], ...] = ()  # outermost call paths that lie outside the loop
    once_functions: tuple[str, ...] = ()  # those that the loop never calls

    @property
    def once_share(self) -> float:
        return self.once_s / (self.once_s + self.runtime_s)

    @property
    def has_notable_rest(self) -> bool:
        return self.once_share >= _NOTABLE

    @property
    def efficiency(self) -> float:
        return self.global_efficiency or self.parallel_efficiency
