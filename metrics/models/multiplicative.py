"""The formulas of the multiplicative hybrid model: each standard factor is MPI's times OpenMP's."""

from dataclasses import replace

from popassess.metrics.models import standard
from popassess.metrics.models.formula import Formula

MPI_PARALLEL = Formula(
    "mpi_parallel_efficiency",
    "MPI parallel efficiency",
    "mean time outside MPI / runtime",
    "The share of the runtime that an average rank spends outside MPI.",
    lambda outside_mpi_mean, runtime: outside_mpi_mean / runtime,
)
MPI_LOAD_BALANCE = Formula(
    "mpi_load_balance",
    "MPI load balance",
    "mean time outside MPI / largest time outside MPI",
    "How evenly the time outside MPI is spread over the ranks.",
    lambda outside_mpi_mean, outside_mpi_max: outside_mpi_mean / outside_mpi_max,
)
BETWEEN_NODES = replace(
    standard.BETWEEN_NODES,
    text="mean time outside MPI / the busiest node's mean",
    compute=lambda outside_mpi_mean, outside_mpi_node_max: outside_mpi_mean / outside_mpi_node_max,
)
INSIDE_NODES = replace(
    standard.INSIDE_NODES,
    text="the busiest node's mean time outside MPI / largest time outside MPI",
    compute=lambda outside_mpi_node_max, outside_mpi_max: outside_mpi_node_max / outside_mpi_max,
)
MPI_COMMUNICATION = Formula(
    "mpi_communication_efficiency",
    "MPI communication efficiency",
    "largest time outside MPI / runtime",
    "The share of the runtime that the busiest rank spends outside MPI.",
    lambda outside_mpi_max, runtime: outside_mpi_max / runtime,
)
OPENMP_PARALLEL = Formula(
    "openmp_parallel_efficiency",
    "OpenMP parallel efficiency",
    "parallel efficiency / MPI parallel efficiency",
    "The share of the time outside MPI that an average thread spends in useful computation.",
    lambda useful_mean, outside_mpi_mean: useful_mean / outside_mpi_mean,
    bounded=False,
)
OPENMP_LOAD_BALANCE = Formula(
    "openmp_load_balance",
    "OpenMP load balance",
    "load balance / MPI load balance",
    "The imbalance that threads add to that of the ranks, serial code included. It can exceed 100%.",
    lambda useful_mean, useful_max, outside_mpi_mean, outside_mpi_max: (
        (useful_mean / useful_max) / (outside_mpi_mean / outside_mpi_max)
    ),
    bounded=False,
)
OPENMP_COMMUNICATION = Formula(
    "openmp_communication_efficiency",
    "OpenMP communication efficiency",
    "communication efficiency / MPI communication efficiency",
    "What is left after the busiest thread's synchronisation and scheduling. It can exceed 100%.",
    lambda useful_max, outside_mpi_max: useful_max / outside_mpi_max,
    bounded=False,
)
