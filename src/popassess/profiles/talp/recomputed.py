"""A region of DLB 3.5 or later. Everything is recomputed from its raw times."""

import math
from collections.abc import Iterator
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.quantity import Quantity
from popassess.profiles.talp.region import FIX, ROUNDING, TalpRegion, between
from popassess.profiles.talp.times import TIME_SLACK, Times, without_workers_in_mpi

_IN_PARALLEL_REGIONS = (
    "MPI seems to be called inside parallel regions, where TALP's totals do not give the main threads' time"
    " in it: run with Score-P"
)


def from_times(path: Path, written: Times, version: tuple[int, ...]) -> TalpRegion:
    if written.mpi_time and not written.num_mpi_ranks:
        raise partial_output(path)
    if written.ranks > written.num_cpus:
        raise ProfileError(f"{path} has {written.ranks} ranks on {written.num_cpus} CPUs.", FIX)
    if max(written.states.values()) > (1 + TIME_SLACK) * written.cpu_time:
        raise ProfileError(f"{path} has more time in one state than its CPUs had in its elapsed time.", FIX)
    separated = without_workers_in_mpi(written, version)
    times = separated or written
    gaps = {}
    if separated is None:
        gaps = dict.fromkeys((Quantity.OUTSIDE_MPI_MEAN, Quantity.OUTSIDE_MPI_MAX), _IN_PARALLEL_REGIONS)
    elif times.ranks > 1 and not _workers_idle_in_mpi(times):
        gaps = {Quantity.OUTSIDE_MPI_MAX: _IN_PARALLEL_REGIONS}
    return TalpRegion(
        ranks=times.ranks,
        cpus=times.num_cpus,
        nodes=times.num_nodes,
        gpus=times.num_gpus,
        states=times.states,
        times=_host_times(times) | _device_times(times),
        gaps=gaps,
        instructions=times.instructions,
        cycles=times.cycles,
        contradictions=tuple(_contradictions(times, written)),
    )


def partial_output(path: Path) -> ProfileError:
    return ProfileError(
        f"{path} holds TALP's times for one process of an MPI job, which give no efficiency of the job.",
        "Run it again without --talp-partial-output.",
    )


def _workers_idle_in_mpi(times: Times) -> bool:
    """Only then is TALP's least MPI time for each CPU that of a main thread."""
    idle = times.mpi_worker_idle_time
    return idle is None or times.mpi_time * (times.threads - 1) - idle <= TIME_SLACK * times.cpu_time


def _host_times(times: Times) -> dict[Quantity, float | None]:
    elapsed, useful = times.elapsed_time, times.useful_time / times.num_cpus
    outside = elapsed - times.mpi_time / times.ranks  # only each rank's main thread is inside MPI
    found: dict[Quantity, float | None] = {
        Quantity.RUNTIME: elapsed,
        Quantity.USEFUL_MEAN: useful,
        Quantity.USEFUL_MAX: between(useful, _useful_max(times), elapsed),
        Quantity.OUTSIDE_MPI_MEAN: between(useful, outside, elapsed),
        Quantity.OUTSIDE_MPI_MAX: between(max(useful, outside), _outside_mpi_max(times), elapsed),
    }
    if times.threads > 1:
        is_sound = (
            times.ranks == 1 and not times.mpi_time and math.isclose(times.coverage, 1, abs_tol=TIME_SLACK)
        )
        found[Quantity.SERIAL_IDLE_MEAN] = times.omp_serialization_time / times.num_cpus if is_sound else None
    elif not times.gpu_runtime_time and found[Quantity.USEFUL_MAX] is not None:
        # With one thread a rank, whatever is not useful counts as MPI, so that the factors multiply out.
        found |= {Quantity.OUTSIDE_MPI_MEAN: useful, Quantity.OUTSIDE_MPI_MAX: found[Quantity.USEFUL_MAX]}
    return found


def _device_times(times: Times) -> dict[Quantity, float | None]:
    if not times.num_gpus:
        return {}
    elapsed, longest = times.elapsed_time, times.max_gpu_useful_time
    kernels = between(0, times.gpu_useful_time / times.num_gpus, elapsed)
    return {
        Quantity.KERNEL_MEAN: kernels,
        Quantity.KERNEL_SUM: times.gpu_useful_time,
        Quantity.KERNEL_MAX: between(kernels or 0, longest, elapsed),
        Quantity.DEVICE_BUSY_MAX: between(longest, times.max_gpu_active_time, elapsed),
    }


def _useful_max(times: Times) -> float | None:
    if times.num_cpus == 1:
        return times.useful_time
    if times.threads > 1:
        return None
    if times.max_useful_normd_proc is not None:
        return times.max_useful_normd_proc
    is_all_mpi_or_useful = not times.gpu_runtime_time and times.coverage > 1 - TIME_SLACK
    return _outside_mpi_max(times) if is_all_mpi_or_useful else None


def _outside_mpi_max(times: Times) -> float | None:
    if times.ranks == 1:
        return times.elapsed_time - times.mpi_time
    if times.min_mpi_normd_proc is None:
        return None
    # TALP divides a rank's MPI time by its CPUs. Only where it adds the workers' wait is that undone.
    threads = 1 if times.mpi_worker_idle_time is not None else times.threads
    return times.elapsed_time - times.min_mpi_normd_proc * threads


def _contradictions(times: Times, written: Times) -> Iterator[str]:
    if abs(times.coverage - 1) > TIME_SLACK:
        yield f"its recorded times add up to {times.coverage:.0%} of CPUs x elapsed time"
    # Where TALP counts the workers' wait twice, its own parallel efficiency is too low by that rule alone.
    efficiency = times.useful_time / times.cpu_time
    by_its_rule = times.useful_time / (times.cpu_time + written.mpi_time - times.mpi_time)
    is_explained = abs((times.parallel_efficiency or 0) - by_its_rule) <= ROUNDING
    checks = [] if is_explained else [("parallel", times.parallel_efficiency, efficiency)]
    if times.num_gpus:
        busy = times.gpu_useful_time / (times.num_gpus * times.elapsed_time)
        checks.append(("GPU parallel", times.gpu_parallel_efficiency, busy))
    for name, printed, recomputed in checks:
        if printed is not None and abs(printed - recomputed) > ROUNDING:
            yield f"it states a {name} efficiency of {printed:.2f} where its times give {recomputed:.2f}"
    if times.omp_serialization_time == times.omp_scheduling_time > 0:
        yield "its OpenMP serialisation time repeats its scheduling time"
    if min(times.instructions, times.cycles) < 0:
        yield "its hardware counters are negative"
