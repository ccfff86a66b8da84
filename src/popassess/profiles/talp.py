"""DLB TALP's JSON. Everything is recomputed from the raw times."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeFloat, ValidationError
from pydantic.alias_generators import to_camel

from popassess.core.call_tree import Region
from popassess.core.context import RunContext, Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice, Record
from popassess.profiles.flat import MAX_THREADS, Tally
from popassess.profiles.report_text import head_and_tail, read_text

_FIX = "Write it again with DLB_ARGS='--talp --talp-summary=pop-metrics --talp-output-file=talp.json'."
_WHOLE_RUN = ("Global", "Application", "MPI Execution")  # its name in 3.5 and later, 3.5a, and before
_NANOSECOND = 1e-9
_TIME_SLACK = 0.02
_ROUNDING = 0.011  # TALP prints two decimals
_TOTALS = "TALP gives totals over the threads: run with Score-P or VTune"


class _Times(Record):
    """One region. Times are nanoseconds, summed over CPUs unless they are a `max` or are `normd`."""

    model_config = ConfigDict(alias_generator=to_camel)

    num_cpus: int = Field(ge=1)
    num_mpi_ranks: int = Field(0, ge=0)
    num_nodes: int | None = Field(None, ge=0)
    num_gpus: int = Field(0, ge=0, le=MAX_THREADS)
    elapsed_time: float = Field(ge=1)
    useful_time: NonNegativeFloat
    mpi_time: NonNegativeFloat = 0
    mpi_worker_idle_time: NonNegativeFloat | None = None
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
        recorded = sum(self.states.values()) + self.omp_serialization_time
        return recorded / (self.num_cpus * self.elapsed_time)


def recognises(path: Path) -> bool:
    text = head_and_tail(path)
    return b'"dlbversion"' in text and (path.suffix.lower() == ".json" or b"{" in text[:8])


def read(path: Path, shape: Shape) -> Profile:
    """TALP counts its own ranks and CPUs, so `shape` is not needed."""
    data = _load(path)
    whole = next((name for name in _WHOLE_RUN if name in data["Application"]), None)
    if whole is None:
        raise ProfileError(f"{path} is TALP output without the POP metrics of the whole run.", _FIX)
    regions = {name: partial(_region, path, data, name) for name in data["Application"]}
    return replace(regions[whole](), timed_regions=regions)


def _region(path: Path, data: dict[str, Any], name: str) -> Profile:
    times = _times(path, data, name)
    rank = np.arange(times.num_cpus, dtype=np.int64) * times.ranks // times.num_cpus
    thread = np.arange(times.num_cpus, dtype=np.int64) - np.searchsorted(rank, rank)
    tally = Tally()
    for region, nanoseconds in times.states.items():
        if nanoseconds:
            tally.add(tally.path(region), nanoseconds * _NANOSECOND)
    stated, gaps = _quantities(times)
    contradictions = "; ".join(_contradictions(times))
    message = f"{path} contradicts itself: {contradictions}. The metrics were recomputed from its raw times."
    return Profile(
        source=path,
        tool="talp",
        rank=rank,
        thread=thread,
        tree=tally.tree(),
        values=tally.spread(times.num_cpus),
        stated=stated,
        gaps=gaps,
        totals_only=True,
        notices=(Notice(code="inconsistent", message=message),) if contradictions else (),
        provenance={"profiler": f"DLB TALP {str(data.get('dlbVersion', ''))[:40]}"},
        context=RunContext(
            shape=Shape(ranks=times.ranks, threads=int(thread.max()) + 1),
            nodes=times.num_nodes or None,
            gpus=times.num_gpus or None,
        ),
    )


def _load(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ProfileError(f"{path} is not valid JSON: {error}.", _FIX) from error
    if not isinstance(data, dict) or not isinstance(data.get("Application"), dict):
        raise ProfileError(f"{path} is TALP output without POP metrics.", _FIX)
    return data


def _times(path: Path, data: dict[str, Any], name: str) -> _Times:
    resources, region = (
        each if isinstance(each, dict) else {} for each in (data.get("resources"), data["Application"][name])
    )
    try:
        times = _Times.model_validate(resources | region)
    except ValidationError as error:
        first = error.errors()[0]
        raise ProfileError(
            f"{path} has no usable {first['loc'][0]} for {name!r}: {first['msg']}.", _FIX
        ) from error
    if times.num_cpus > MAX_THREADS:
        raise ProfileError(f"{path} is past the limit of {MAX_THREADS:,} threads.", "Check its numCpus.")
    if times.ranks > times.num_cpus:
        raise ProfileError(f"{path} has {times.ranks} ranks on {times.num_cpus} CPUs.", _FIX)
    if max(times.states.values()) > (1 + _TIME_SLACK) * times.num_cpus * times.elapsed_time:
        raise ProfileError(f"{path} has more time in one state than its CPUs had in its elapsed time.", _FIX)
    return times


def _quantities(times: _Times) -> tuple[dict[Quantity, float], dict[Quantity, str]]:
    elapsed, useful = times.elapsed_time, times.useful_time / times.num_cpus
    outside = elapsed - times.mpi_time / times.ranks  # only each rank's main thread is inside MPI
    found: dict[Quantity, float | None] = {
        Quantity.RUNTIME: elapsed,
        Quantity.USEFUL_MEAN: useful,
        Quantity.USEFUL_MAX: _between(useful, _useful_max(times), elapsed),
        Quantity.OUTSIDE_MPI_MEAN: _between(useful, outside, elapsed),
        Quantity.OUTSIDE_MPI_MAX: _between(max(useful, outside), _outside_mpi_max(times), elapsed),
    }
    if times.num_cpus > times.ranks:
        is_sound = (
            times.ranks == 1 and not times.mpi_time and math.isclose(times.coverage, 1, abs_tol=_TIME_SLACK)
        )
        found[Quantity.SERIAL_IDLE_MEAN] = times.omp_serialization_time / times.num_cpus if is_sound else None
    elif not times.gpu_runtime_time and found[Quantity.USEFUL_MAX] is not None:
        # With one thread a rank, whatever is not useful counts as MPI, so that the factors multiply out.
        found |= {Quantity.OUTSIDE_MPI_MEAN: useful, Quantity.OUTSIDE_MPI_MAX: found[Quantity.USEFUL_MAX]}
    if times.num_gpus:
        kernels = _between(0, times.gpu_useful_time / times.num_gpus, elapsed)
        found[Quantity.KERNEL_MEAN] = kernels
        found[Quantity.KERNEL_SUM] = times.gpu_useful_time
        found[Quantity.KERNEL_MAX] = _between(kernels or 0, times.max_gpu_useful_time, elapsed)
        found[Quantity.DEVICE_BUSY_MAX] = _between(
            times.max_gpu_useful_time, times.max_gpu_active_time, elapsed
        )
    stated = {quantity: value * _NANOSECOND for quantity, value in found.items() if value is not None}
    gaps = dict.fromkeys(found.keys() - stated.keys(), _TOTALS)
    gaps[Quantity.IDEAL_RUNTIME] = "needs a trace, which TALP does not take: run with Score-P tracing"
    if times.instructions > 0 and times.cycles > 0:
        stated |= {Quantity.INSTRUCTIONS: times.instructions, Quantity.CYCLES: times.cycles}
    else:
        reason = "TALP recorded no usable hardware counters: run with --talp-papi"
        gaps |= dict.fromkeys((Quantity.INSTRUCTIONS, Quantity.CYCLES), reason)
    return stated, gaps


def _between(low: float, value: float | None, high: float) -> float | None:
    """A value that breaks its bounds is not used."""
    slack = 1e-3 * high
    return value if value is not None and low - slack <= value <= high + slack else None


def _useful_max(times: _Times) -> float | None:
    if times.num_cpus == 1:
        return times.useful_time
    if times.num_cpus > times.ranks:
        return None
    if times.max_useful_normd_proc is not None:
        return times.max_useful_normd_proc
    is_all_mpi_or_useful = not times.gpu_runtime_time and times.coverage > 1 - _TIME_SLACK
    return _outside_mpi_max(times) if is_all_mpi_or_useful else None


def _outside_mpi_max(times: _Times) -> float | None:
    if times.ranks == 1:
        return times.elapsed_time - times.mpi_time
    if times.min_mpi_normd_proc is None:
        return None
    # TALP divides a rank's MPI time by its CPUs. Only where it adds the workers' wait is that undone.
    threads = 1 if times.mpi_worker_idle_time is not None else times.num_cpus / times.ranks
    return times.elapsed_time - times.min_mpi_normd_proc * threads


def _contradictions(times: _Times) -> Iterator[str]:
    if abs(times.coverage - 1) > _TIME_SLACK:
        yield f"its recorded times add up to {times.coverage:.0%} of CPUs x elapsed time"
    checks = [("parallel", times.parallel_efficiency, times.useful_time, times.num_cpus)]
    if times.num_gpus:
        checks.append(("GPU parallel", times.gpu_parallel_efficiency, times.gpu_useful_time, times.num_gpus))
    for name, printed, busy, units in checks:
        recomputed = busy / (units * times.elapsed_time)
        if printed is not None and abs(printed - recomputed) > _ROUNDING:
            yield f"it states a {name} efficiency of {printed:.2f} where its times give {recomputed:.2f}"
    if times.omp_serialization_time == times.omp_scheduling_time > 0:
        yield "its OpenMP serialisation time repeats its scheduling time"
    if min(times.instructions, times.cycles) < 0:
        yield "its hardware counters are negative"
