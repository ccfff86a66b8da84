"""The few numbers of one run from which every POP metric is computed."""

from enum import StrEnum


class Quantity(StrEnum):
    """Times are seconds inside the focus. A mean runs over all CPU threads, idle ones included."""

    RUNTIME = "runtime"
    IDEAL_RUNTIME = "ideal_runtime"  # on a network with no latency and unlimited bandwidth
    USEFUL_MEAN = "useful_mean"
    USEFUL_MAX = "useful_max"
    USEFUL_NODE_MAX = "useful_node_max"  # the largest of the nodes' means
    OUTSIDE_MPI_MEAN = "outside_mpi_mean"  # of each rank's main thread, weighted by the rank's threads
    OUTSIDE_MPI_MAX = "outside_mpi_max"
    OUTSIDE_MPI_NODE_MAX = "outside_mpi_node_max"  # the largest of the nodes' means
    SERIAL_IDLE_MEAN = "serial_idle_mean"  # workers idle outside parallel regions: mean s * (1 - 1/m)
    INSTRUCTIONS = "instructions"  # in useful code, summed over threads
    CYCLES = "cycles"
    IO_DATA_MEAN = "io_data_mean"
    IO_METADATA_MEAN = "io_metadata_mean"
    IO_MAX = "io_max"
    ACCELERATOR_API_MEAN = "accelerator_api_mean"
    KERNEL_MEAN = "kernel_mean"  # over devices
    KERNEL_MAX = "kernel_max"
    KERNEL_SUM = "kernel_sum"
    DEVICE_BUSY_MAX = "device_busy_max"  # kernels plus the transfers that they do not hide
