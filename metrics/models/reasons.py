"""Why a quantity is missing, when its reader did not say, and which run would supply it."""

from popassess.core.quantity import Quantity

_EVERY_THREAD = (
    "needs the useful time of every thread: profile all ranks with the built-in profiler, Score-P or VTune"
)
_EVERY_RANK = "needs the MPI time of every rank: run with the built-in profiler, Score-P or APS"
_HOSTS = "needs the host of every rank: run with the built-in profiler or Score-P"
_COUNTERS = (
    "needs hardware counters: run with the built-in profiler, with "
    "SCOREP_METRIC_PAPI=PAPI_TOT_INS,PAPI_TOT_CYC, or with VTune's hardware sampling"
)
_IO = "no I/O was recorded: the built-in profiler measures it, and so does a build with scorep --io=posix"
_KERNELS = "needs the kernel time of every device: run with Nsight Systems, or Score-P's accelerator support"

REASONS = {
    Quantity.RUNTIME: "needs the elapsed time: give the run's summary or whole result as well",
    Quantity.IDEAL_RUNTIME: (
        "needs a trace: run with the built-in profiler, or with Score-P and SCOREP_ENABLE_TRACING=true"
    ),
    Quantity.USEFUL_MEAN: _EVERY_THREAD,
    Quantity.USEFUL_MAX: _EVERY_THREAD,
    Quantity.USEFUL_NODE_MAX: _HOSTS,
    Quantity.OUTSIDE_MPI_MEAN: _EVERY_RANK,
    Quantity.OUTSIDE_MPI_MAX: _EVERY_RANK,
    Quantity.OUTSIDE_MPI_NODE_MAX: _HOSTS,
    Quantity.SERIAL_IDLE_MEAN: (
        "needs the parallel regions: run with the built-in profiler, or Score-P's OpenMP instrumentation"
    ),
    Quantity.INSTRUCTIONS: _COUNTERS,
    Quantity.CYCLES: _COUNTERS,
    Quantity.IO_DATA_MEAN: _IO,
    Quantity.IO_METADATA_MEAN: _IO,
    Quantity.IO_MAX: _IO,
    Quantity.ACCELERATOR_API_MEAN: (
        "needs the host's accelerator calls: run with Nsight Systems, or Score-P's accelerator support"
    ),
    Quantity.KERNEL_MEAN: _KERNELS,
    Quantity.KERNEL_MAX: _KERNELS,
    Quantity.KERNEL_SUM: _KERNELS,
    Quantity.DEVICE_BUSY_MAX: "needs the transfers of every device: trace with Nsight Systems or Score-P",
}
