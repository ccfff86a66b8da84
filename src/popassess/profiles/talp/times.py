"""One region's raw times, as DLB 3.5 and later write them."""

import math

from pydantic import ConfigDict, Field, NonNegativeFloat
from pydantic.alias_generators import to_camel

from popassess.core.call_tree import Region
from popassess.core.kind import Kind
from popassess.core.record import Record
from popassess.profiles.flat import MAX_THREADS

TIME_SLACK = 0.02  # of CPUs x elapsed time: the ranks do not enter and leave a region together
_FIRST_TO_ADD_WORKERS = (3, 6, 2)


class Times(Record):
    """Times are nanoseconds, summed over CPUs unless they are a `max`. A `normd` one is divided by CPUs."""

    model_config = ConfigDict(alias_generator=to_camel)

    num_cpus: int = Field(ge=1)
    num_mpi_ranks: int = Field(0, ge=0)
    num_nodes: int | None = Field(None, ge=0)
    num_gpus: int = Field(0, ge=0, le=MAX_THREADS)
    elapsed_time: float = Field(ge=1)
    useful_time: NonNegativeFloat
    mpi_time: NonNegativeFloat = 0
    mpi_worker_idle_time: NonNegativeFloat | None = None  # also a part of the serialisation time
    omp_load_imbalance_time: NonNegativeFloat = 0
    omp_scheduling_time: NonNegativeFloat = 0
    omp_serialization_time: NonNegativeFloat = 0
    gpu_runtime_time: NonNegativeFloat = 0
    max_useful_normd_proc: NonNegativeFloat | None = None
    min_mpi_normd_proc: NonNegativeFloat | None = None
    gpu_useful_time: NonNegativeFloat = 0
    max_gpu_useful_time: NonNegativeFloat = 0
    max_gpu_active_time: NonNegativeFloat = 0
    instructions: float = 0
    cycles: float = 0
    parallel_efficiency: float | None = None
    gpu_parallel_efficiency: float | None = None

    @property
    def ranks(self) -> int:
        return self.num_mpi_ranks or 1

    @property
    def threads(self) -> float:
        """The mean over the ranks."""
        return self.num_cpus / self.ranks

    @property
    def cpu_time(self) -> float:
        return self.num_cpus * self.elapsed_time

    @property
    def is_one_of_several_processes(self) -> bool:
        """After 3.7.0, partial output states the job's ranks. Its least MPI time is then simply its own."""
        own = (self.mpi_time + (self.mpi_worker_idle_time or 0)) / self.num_cpus
        return self.ranks > 1 and math.isclose(self.min_mpi_normd_proc or 0, own, abs_tol=1)

    @property
    def states(self) -> dict[Region, float]:
        return {
            Region("[application]"): self.useful_time,
            Region("[MPI]", Kind.MPI): self.mpi_time,
            Region("[OpenMP imbalance]", Kind.OPENMP_BARRIER): self.omp_load_imbalance_time,
            Region("[OpenMP scheduling]", Kind.OPENMP_MANAGEMENT): self.omp_scheduling_time,
            Region("[GPU runtime]", Kind.ACCELERATOR_API): self.gpu_runtime_time,
        }

    @property
    def coverage(self) -> float:
        """The share of CPUs x elapsed time that the recorded states account for."""
        return (sum(self.states.values()) + self.omp_serialization_time) / self.cpu_time


def without_workers_in_mpi(times: Times, version: tuple[int, ...]) -> Times | None:
    """The times with `mpi_time` on the main threads alone; None if they cannot be taken apart.

    DLB 3.6.2 and 3.7.0 multiply MPI time outside parallel regions by the rank's CPUs. The workers' part is
    in the serialisation time too, so the states add up to more than the CPUs had by just that part. This
    also exposes a development build whose version is older. Later code writes `mpiWorkerIdleTime` instead.
    """
    if times.mpi_worker_idle_time is not None or times.threads == 1:
        return times
    workers = times.mpi_time * (1 - 1 / times.threads)
    share, excess = workers / times.cpu_time, times.coverage - 1
    if version < _FIRST_TO_ADD_WORKERS and not (excess > TIME_SLACK >= abs(excess - share)):
        return times
    if share - max(excess, 0) > TIME_SLACK:  # calls inside parallel regions are not multiplied
        return None
    return times.model_copy(update={"mpi_time": times.mpi_time - workers, "mpi_worker_idle_time": workers})
