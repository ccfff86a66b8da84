"""The classes into which all time falls."""

from enum import StrEnum


class Kind(StrEnum):
    USEFUL = "useful"
    MPI = "mpi"
    MPI_STARTUP = "mpi_startup"  # MPI_Init* and MPI_Finalize, which the default focus leaves out
    MPI_IO_DATA = "mpi_io_data"
    MPI_IO_METADATA = "mpi_io_metadata"
    OPENMP_BARRIER = "openmp_barrier"  # barriers and task waits
    OPENMP_LOCK = "openmp_lock"  # waiting for critical, atomic, ordered and locks
    OPENMP_MANAGEMENT = "openmp_management"  # also runtime time that a sampler cannot split further
    IO_DATA = "io_data"
    IO_METADATA = "io_metadata"
    ACCELERATOR_API = "accelerator_api"
    OTHER_RUNTIME = "other_runtime"  # pthreads, SHMEM
    MEASUREMENT = "measurement"  # trace flushes, the profiler's own library
    IDLE = "idle"  # never a region's kind: the rest of the runtime, in which a thread did nothing

    @property
    def is_mpi(self) -> bool:
        return self.startswith("mpi")
