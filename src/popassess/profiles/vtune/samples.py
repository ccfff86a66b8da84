"""The rows of a table as CPU time of one kind, in one place, on one thread."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from popassess.core.call_tree import Region
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.profiles.vtune.modules import Classifier, is_system, loop_line
from popassess.profiles.vtune.table import CPU_TIME, CYCLES, EXPORT_AGAIN, INSTRUCTIONS, Table
from popassess.profiles.vtune.unresolved import is_unresolved

_TID = re.compile(r"\(TID: *(\d+)\)", re.IGNORECASE)


class Thread(NamedTuple):
    """A table that is not grouped by thread or by process leaves those fields empty."""

    process: str = ""
    pid: str = ""
    name: str = ""
    tid: str = ""


class Sample(NamedTuple):
    thread: Thread
    region: Region
    seconds: float
    instructions: float = 0.0
    cycles: float = 0.0
    is_system: bool = False
    unresolved: str = ""  # the name of its row, where that stands for no function


def _names(*tails: str) -> tuple[str, ...]:
    """The 2015 releases have no `CPU Time:` before spin and overhead; a top-down tree adds `:Self`."""
    return tuple(
        f"{head}{tail}{end}" for tail in tails for head in ("cpu time:", "") for end in ("", ":self")
    )


EFFECTIVE = _names("effective time")
SPIN = _names("spin time")
_OVERHEAD = _names("overhead time")
_KNOWN_SPIN = {
    Kind.MPI: _names("spin time:mpi busy wait time", "spin time:communication (mpi)"),
    Kind.OPENMP_BARRIER: _names(
        "spin time:imbalance or serial spinning", "spin time:imbalance or serial spinning (openmp)"
    ),
    Kind.OPENMP_LOCK: _names("spin time:lock contention", "spin time:lock contention (openmp)"),
}
_LABELS = {
    Kind.USEFUL: "application",
    Kind.MPI: "MPI",
    Kind.OPENMP_BARRIER: "OpenMP barrier",
    Kind.OPENMP_LOCK: "lock contention",
    Kind.OPENMP_MANAGEMENT: "threading overhead",
    Kind.OTHER_RUNTIME: "spinning",
    Kind.ACCELERATOR_API: "GPU runtime",
    Kind.MEASUREMENT: "profiler",
}
FUNCTION = ("function", "source function", "function stack", "source function stack")


def unnamed(kind: Kind) -> Region:
    """The region for time of which only the kind is known."""
    return Region(f"[{_LABELS[kind]}]", kind)


def code_region(function: str, module: str, file: str, classifier: Classifier) -> tuple[Region, str]:
    """The region of a row, and the row's name if it stands for no function."""
    kind = classifier.kind(module or (function.strip("[]") if is_unresolved(function) else ""), function)
    known_file = "" if is_unresolved(file) else file
    name = function or module or file
    if is_unresolved(name):
        return (Region(NOT_BROKEN_DOWN), name) if kind is Kind.USEFUL else (unnamed(kind), "")
    if not name:
        return unnamed(kind), ""
    return Region(function or f"[{name}]", kind, known_file, loop_line(function)), ""


def from_table(table: Table) -> list[Sample]:
    region_at = cache(partial(code_region, classifier=Classifier()))
    places = zip(table.texts(*FUNCTION), table.texts("module"), table.texts("source file"), strict=True)
    instructions = table.numbers(*INSTRUCTIONS)
    if table.has(*CYCLES) or not any(instructions):
        cycles = table.numbers(*CYCLES)
    else:
        cycles = [count * cpi for count, cpi in zip(instructions, table.numbers("cpi rate"), strict=True)]
    samples = []
    for thread, place, (seconds, lost), *counts in zip(
        _threads(table), places, _times(table), instructions, cycles, strict=True
    ):
        region, unresolved = region_at(*place)
        sample = Sample(thread, region, seconds, counts[0], counts[1], is_system(place[1]), unresolved)
        samples += _split(sample, lost) if lost and region.kind is Kind.USEFUL else [sample]
    return samples


def _threads(table: Table) -> Iterator[Thread]:
    columns = (table.texts("process"), table.texts("pid", "process id"), table.texts("thread"))
    return map(cache(_thread), *columns, table.texts("tid"))


def _thread(process: str, pid: str, name: str, tid: str) -> Thread:
    in_name = _TID.search(name)
    return Thread(process, pid, name or tid, in_name[1] if in_name else tid)


def _times(table: Table) -> Iterator[tuple[float, dict[Kind, float]]]:
    """Each row's CPU time, and the parts of it that VTune does not call effective."""
    columns = [
        table.numbers(*names) for names in (CPU_TIME, EFFECTIVE, SPIN, _OVERHEAD, *_KNOWN_SPIN.values())
    ]
    has_effective = table.has(*EFFECTIVE)
    for row, seconds, effective, spin, overhead, *known in zip(table.rows, *columns, strict=True):
        if effective + spin + overhead > 1.01 * seconds + 0.002 and table.has(*CPU_TIME):
            raise ProfileError(
                f"{table.path}, line {row.line}: the parts of the CPU time add up to more than the whole.",
                EXPORT_AGAIN,
            )
        waste = min(seconds, seconds - effective if has_effective else spin + overhead)
        if waste <= 0:
            yield seconds, {}
            continue
        lost = {**dict(zip(_KNOWN_SPIN, known, strict=True)), Kind.OPENMP_MANAGEMENT: overhead}
        lost[Kind.OTHER_RUNTIME] = max(0.0, waste - sum(lost.values()))
        scale = waste / sum(lost.values())  # the printed parts are rounded
        yield seconds, {kind: part * scale for kind, part in lost.items() if part > 2e-6}


def _split(sample: Sample, lost: dict[Kind, float]) -> list[Sample]:
    """Application code in which VTune saw spinning or overhead."""
    useful = sample.seconds - sum(lost.values())
    if useful < 1e-5 and sample.region != unnamed(Kind.USEFUL) and not sample.unresolved:
        kind = max(lost, key=lambda each: lost[each])
        return [sample._replace(region=Region(sample.region.name, kind, sample.region.file))]
    wasted = [Sample(sample.thread, unnamed(kind), seconds) for kind, seconds in lost.items()]
    return [sample._replace(seconds=max(0.0, useful)), *wasted]


def seconds_in(samples: Iterable[Sample], *kinds: Kind) -> float:
    """CPU time of these kinds; of all, if none is named."""
    return sum(sample.seconds for sample in samples if not kinds or sample.region.kind in kinds)
