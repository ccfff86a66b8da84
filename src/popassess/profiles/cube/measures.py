"""Which stored metrics give which measure, and whether their values can be trusted."""

from dataclasses import dataclass, field

import numpy as np

from popassess.core.profile import Measure, PathValues
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.cube.counts import WholeCounts
from popassess.profiles.cube.file import CubeFile
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.cube.rows import NUMBER_TYPES
from popassess.profiles.cube.time_metric import survey_time
from popassess.profiles.cube.values import CombinedValues, StoredValues, Survey

_MPI_WAITS = (
    "mpi_latesender",
    "mpi_latereceiver",
    "mpi_earlyreduce",
    "mpi_earlyscan",
    "mpi_latebroadcast",
    "mpi_wait_nxn",
    "mpi_barrier_wait",
    "mpi_finalize_wait",
)
# Alternatives, of which the first whose leading metric exists is summed.
_SOURCES: dict[Measure, tuple[tuple[str, ...], ...]] = {
    Measure.VISITS: (("visits",),),
    Measure.BYTES_SENT: (("bytes_sent", "bytes_cout"), ("bytes_sent_p2p", "bytes_sent_coll")),
    Measure.BYTES_RECEIVED: (
        ("bytes_received",),
        ("bytes_rcvd", "bytes_cin"),
        ("bytes_received_p2p", "bytes_received_coll"),
    ),
    Measure.INSTRUCTIONS: (("PAPI_TOT_INS",), ("instructions",)),
    Measure.CYCLES: (("PAPI_TOT_CYC",), ("cycles",), ("cpu_cycles",)),
    Measure.MPI_WAIT: (_MPI_WAITS,),
}
_COUNTED = {Measure.INSTRUCTIONS: Quantity.INSTRUCTIONS, Measure.CYCLES: Quantity.CYCLES}
_LONGEST_S = 1e9  # thirty years
_NEGATIVE_SHARE = 0.01  # of all time; sampling and rounding leave less


@dataclass
class Measures:
    values: dict[Measure, PathValues] = field(default_factory=dict)
    gaps: dict[Quantity, str] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


def read_measures(cube: CubeFile, file: object) -> Measures:
    found = Measures()
    time, survey = survey_time(cube)
    _require_below(survey, _LONGEST_S, "time")
    by_path = survey.by_path
    negative, total = -by_path[by_path < 0].sum(), by_path.sum()
    if total <= 0:
        raise DamageError("its time is zero everywhere")
    if negative > _NEGATIVE_SHARE * total:
        message = (
            f"In {file}, some regions are shorter than what they call, by {negative:.3g} s of {total:.3g} s. "
            "The file may be damaged: repeat the run before relying on it."
        )
        found.notices.append(Notice(code="negative_time", message=message))
    found.values[Measure.TIME] = time
    if cube.has("omp_idle_threads"):  # remapping added it to the time
        found.values[Measure.TIME] = CombinedValues((time,), (_seconds(cube, "omp_idle_threads"),))
    if cube.has("omp_fork") and cube.has("omp_management"):  # only a trace analysis measures it
        found.values[Measure.OPENMP_MANAGEMENT] = _seconds(cube, "omp_management")

    counters = {name: _whole(cube, cube.values(name)) for name in _counters(cube)}
    wrapped = [name for name, values in counters.items() if values.has_wrapped()]
    if wrapped:
        message = f"In {file}, counters wrapped round and are not used: {', '.join(wrapped)}."
        found.notices.append(Notice(code="wrapped_counter", message=message))
    for measure, alternatives in _SOURCES.items():
        names = next((list(filter(cube.has, names)) for names in alternatives if cube.has(names[0])), [])
        if measure in _COUNTED and set(names) & set(wrapped):
            found.gaps[_COUNTED[measure]] = f"the counter {names[0]} wrapped round: repeat the run"
        elif names:
            read = _seconds if measure is Measure.MPI_WAIT else _counts
            parts = tuple(counters.get(name) or read(cube, name) for name in names)
            found.values[measure] = CombinedValues(parts) if len(parts) > 1 else parts[0]
    return found


def _counters(cube: CubeFile) -> list[str]:
    used = {name for measure in _COUNTED for (name,) in _SOURCES[measure]}
    return [
        name
        for name, metric in cube.anchor.metrics.items()
        if cube.has(name)
        and NUMBER_TYPES[metric.dtype] != "f8"
        and (name in used or (metric.dtype == "UINT64" and metric.layout == "INCLUSIVE"))
    ]


def _seconds(cube: CubeFile, name: str) -> StoredValues:
    values = cube.values(name)
    _require_below(values.survey(), _LONGEST_S, name)
    return values


def _counts(cube: CubeFile, name: str) -> PathValues:
    values = cube.values(name)
    if values.rows.dtype.kind != "f":  # whole numbers are finite, and need no pass over them
        return _whole(cube, values)
    _require_below(values.survey(), 2.0**63, name)
    return values


def _whole(cube: CubeFile, values: StoredValues) -> WholeCounts:
    return WholeCounts(values, np.flatnonzero(cube.system.thread == 0))


def _require_below(survey: Survey, bound: float, name: str) -> None:
    if not survey.largest_mean < bound:
        raise DamageError(f"the metric {name} holds impossible values")
