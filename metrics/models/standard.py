"""The formulas of the standard POP model, over all CPU threads."""

from dataclasses import replace

from popassess.metrics.models.formula import Formula

GLOBAL = Formula(
    "global_efficiency",
    "Global efficiency",
    "parallel efficiency × computation scaling",
    "The share of the core time that did work which the reference also had to do.",
    lambda work, cores, runtime, useful_mean, reference_cores, reference_useful_mean: (
        useful_mean / runtime * work * reference_cores * reference_useful_mean / (cores * useful_mean)
    ),
    bounded=False,
)
PARALLEL = Formula(
    "parallel_efficiency",
    "Parallel efficiency",
    "mean useful time / runtime",
    "The share of the runtime that an average thread spends in useful computation.",
    lambda useful_mean, runtime: useful_mean / runtime,
)
LOAD_BALANCE = Formula(
    "load_balance",
    "Load balance",
    "mean useful time / largest useful time",
    "How evenly useful time is spread over the threads.",
    lambda useful_mean, useful_max: useful_mean / useful_max,
)
BETWEEN_NODES = Formula(
    "load_balance_between_nodes",
    "Between nodes",
    "mean useful time / the busiest node's mean",
    "How evenly the work is spread over the nodes. A slow node also lowers it.",
    lambda useful_mean, useful_node_max: useful_mean / useful_node_max,
)
INSIDE_NODES = Formula(
    "load_balance_inside_nodes",
    "Inside nodes",
    "the busiest node's mean useful time / largest useful time",
    "The imbalance that remains when all nodes have the same load.",
    lambda useful_node_max, useful_max: useful_node_max / useful_max,
)
COMMUNICATION = Formula(
    "communication_efficiency",
    "Communication efficiency",
    "largest useful time / runtime",
    "The share of the runtime in which the busiest thread computes instead of communicating or waiting.",
    lambda useful_max, runtime: useful_max / runtime,
)
SERIALISATION = Formula(
    "serialisation_efficiency",
    "Serialisation efficiency",
    "largest useful time / ideal runtime",
    "What is left after the waiting that an ideal network would not remove: "
    "chains of dependencies, and imbalance that moves between ranks.",
    lambda useful_max, ideal_runtime: useful_max / ideal_runtime,
)
MPI_SERIALISATION = replace(
    SERIALISATION,
    text="largest time outside MPI / ideal runtime",
    compute=lambda outside_mpi_max, ideal_runtime: outside_mpi_max / ideal_runtime,
)
TRANSFER = Formula(
    "transfer_efficiency",
    "Transfer efficiency",
    "ideal runtime / runtime",
    "The share of the runtime that would remain on a network with no latency and unlimited bandwidth.",
    lambda ideal_runtime, runtime: ideal_runtime / runtime,
)
OUTSIDE_MPI = Formula(
    "outside_mpi_efficiency",
    "Efficiency outside MPI",
    "largest useful time / largest time outside MPI",
    "What is left after time that is neither MPI nor useful: I/O, accelerator calls, other runtimes, sleep.",
    lambda useful_max, outside_mpi_max: useful_max / outside_mpi_max,
)
COMPUTATION_SCALING = Formula(
    "computation_scaling",
    "Computation scaling",
    "work × the reference's total useful time / total useful time",
    "Falls when the same work takes more useful time in total than at the reference.",
    lambda work, cores, useful_mean, reference_cores, reference_useful_mean: (
        work * reference_cores * reference_useful_mean / (cores * useful_mean)
    ),
    bounded=False,
)
INSTRUCTION_SCALING = Formula(
    "instruction_scaling",
    "Instruction scaling",
    "work × the reference's useful instructions / useful instructions",
    "Falls when more instructions run for the same work, as when work is replicated on every rank.",
    lambda work, instructions, reference_instructions: work * reference_instructions / instructions,
    bounded=False,
)
IPC_SCALING = Formula(
    "ipc_scaling",
    "IPC scaling",
    "useful instructions per cycle / the same at the reference",
    "Falls when cores compete for memory, and rises when the data starts to fit in cache.",
    lambda instructions, cycles, reference_instructions, reference_cycles: (
        (instructions / cycles) / (reference_instructions / reference_cycles)
    ),
    bounded=False,
)
FREQUENCY_SCALING = Formula(
    "frequency_scaling",
    "Frequency scaling",
    "cycles per second of useful time / the same at the reference",
    "Falls when the clock slows as a node fills, or when threads share a core.",
    lambda cycles, cores, useful_mean, reference_cycles, reference_cores, reference_useful_mean: (
        (cycles / (cores * useful_mean)) / (reference_cycles / (reference_cores * reference_useful_mean))
    ),
    bounded=False,
)
