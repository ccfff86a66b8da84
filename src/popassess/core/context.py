"""What is known about a run from outside its profile."""

from popassess.core.record import Record


class Shape(Record):
    """Ranks and threads per rank. None leaves a number to be inferred from the profile."""

    ranks: int | None = None
    threads: int | None = None


class RunContext(Record):
    """What a study planned and observed. Everything is optional: a profile that was sent in has none."""

    shape: Shape = Shape()
    nodes: int | None = None
    gpus: int | None = None
    work: float | None = None  # declared problem size, in any unit that the series shares
    variant: str = ""
    job_id: str = ""
    hosts: tuple[str, ...] = ()
    wall_s: float | None = None  # of the launcher, start-up included
    baseline_wall_s: tuple[float, ...] = ()  # the same, for this point's runs without a profiler
    core_hours: float | None = None
    energy_j: float | None = None
