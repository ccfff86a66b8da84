"""The formulas of the additive hybrid model: each value is 1 less a share of the runtime."""

from dataclasses import replace

from popassess.metrics.models import multiplicative, standard
from popassess.metrics.models.formula import Formula

PROCESS = replace(multiplicative.MPI_PARALLEL, key="process_efficiency", label="Process efficiency")
PROCESS_LOAD_BALANCE = Formula(
    "process_load_balance",
    "Process load balance",
    "1 - (largest - mean time outside MPI) / runtime",
    "What is left of the runtime after an average rank's wait for the busiest.",
    lambda outside_mpi_max, outside_mpi_mean, runtime: 1 - (outside_mpi_max - outside_mpi_mean) / runtime,
)
PROCESS_COMMUNICATION = replace(
    multiplicative.MPI_COMMUNICATION,
    key="process_communication_efficiency",
    label="Process communication efficiency",
)
PROCESS_SERIALISATION = Formula(
    "process_serialisation_efficiency",
    "Process serialisation efficiency",
    "1 - (ideal runtime - largest time outside MPI) / runtime",
    standard.SERIALISATION.meaning,
    lambda ideal_runtime, outside_mpi_max, runtime: 1 - (ideal_runtime - outside_mpi_max) / runtime,
)
PROCESS_TRANSFER = replace(
    standard.TRANSFER, key="process_transfer_efficiency", label="Process transfer efficiency"
)
THREAD = Formula(
    "thread_efficiency",
    "Thread efficiency",
    "1 - (mean time outside MPI - mean useful time) / runtime",
    "What is left of the runtime after all that threads lose outside MPI.",
    lambda outside_mpi_mean, useful_mean, runtime: 1 - (outside_mpi_mean - useful_mean) / runtime,
    bounded=False,  # workers can compute while their main thread is in MPI
)
SERIAL_REGION = Formula(
    "serial_region_efficiency",
    "Serial region efficiency",
    "1 - mean serial time × (1 - 1 / threads) / runtime",
    "What is left of the runtime after workers idle outside parallel regions: Amdahl's law.",
    lambda serial_idle_mean, runtime: 1 - serial_idle_mean / runtime,
)
OPENMP_REGION = Formula(
    "openmp_region_efficiency",
    "OpenMP region efficiency",
    "1 + thread efficiency - serial region efficiency",
    "What is left of the runtime after imbalance, synchronisation and scheduling in parallel regions, "
    "and after any I/O and accelerator calls.",
    lambda outside_mpi_mean, useful_mean, serial_idle_mean, runtime: (
        1 - (outside_mpi_mean - useful_mean - serial_idle_mean) / runtime
    ),
    bounded=False,
)
