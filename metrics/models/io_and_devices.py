"""The formulas for I/O and accelerators, which are never multiplied into global efficiency."""

from popassess.metrics.models.formula import Formula

IO = Formula(
    "io_efficiency",
    "I/O efficiency",
    "useful time / (useful time + I/O time)",
    "How little time goes to files beside computation, MPI-IO included.",
    lambda useful_mean, io_data_mean, io_metadata_mean: (
        useful_mean / (useful_mean + io_data_mean + io_metadata_mean)
    ),
)
IO_DATA = Formula(
    "io_data_efficiency",
    "I/O data efficiency",
    "useful time / (useful time + read and write time)",
    "What is left after reading and writing.",
    lambda useful_mean, io_data_mean: useful_mean / (useful_mean + io_data_mean),
)
IO_METADATA = Formula(
    "io_metadata_efficiency",
    "I/O metadata efficiency",
    "(useful time + read and write time) / (useful time + I/O time)",
    "What is left after opening, closing and seeking.",
    lambda useful_mean, io_data_mean, io_metadata_mean: (
        (useful_mean + io_data_mean) / (useful_mean + io_data_mean + io_metadata_mean)
    ),
)
IO_WORST_THREAD = Formula(
    "io_worst_thread_efficiency",
    "I/O on the worst thread",
    "1 - largest I/O time / runtime",
    "The share of the runtime that the thread with most I/O spends on other things. "
    "It shows a phase writer, which I/O efficiency averages away.",
    lambda io_max, runtime: 1 - io_max / runtime,
)
OFFLOAD = Formula(
    "offload_efficiency",
    "Offload efficiency",
    "useful time / (useful time + time in accelerator calls)",
    "How little the host waits in CUDA, HIP, OpenCL or SYCL calls.",
    lambda useful_mean, accelerator_api_mean: useful_mean / (useful_mean + accelerator_api_mean),
)
DEVICE_PARALLEL = Formula(
    "device_parallel_efficiency",
    "Device parallel efficiency",
    "mean kernel time / runtime",
    "The share of the runtime in which an average device runs kernels, however good they are.",
    lambda kernel_mean, runtime: kernel_mean / runtime,
)
DEVICE_LOAD_BALANCE = Formula(
    "device_load_balance",
    "Device load balance",
    "mean kernel time / largest kernel time",
    "How evenly kernel time is spread over the devices.",
    lambda kernel_mean, kernel_max: kernel_mean / kernel_max,
)
DEVICE_COMMUNICATION = Formula(
    "device_communication_efficiency",
    "Device communication efficiency",
    "largest kernel time / largest time in kernels or transfers",
    "What is left after the transfers that no kernel hides.",
    lambda kernel_max, device_busy_max: kernel_max / device_busy_max,
)
DEVICE_ORCHESTRATION = Formula(
    "device_orchestration_efficiency",
    "Device orchestration efficiency",
    "largest time in kernels or transfers / runtime",
    "The share of the runtime in which the host keeps the busiest device supplied with work.",
    lambda device_busy_max, runtime: device_busy_max / runtime,
)
DEVICE_SCALING = Formula(
    "device_computation_scaling",
    "Device computation scaling",
    "work × the reference's total kernel time / total kernel time",
    "Falls when the same work takes more kernel time in total than at the reference.",
    lambda work, kernel_sum, reference_kernel_sum: work * reference_kernel_sum / kernel_sum,
    bounded=False,
)
