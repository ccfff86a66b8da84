"""Reading and writing, each place with the waiting that it causes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.diagnosis import Delay
from popassess.core.file_io import Operation
from popassess.core.kind import Kind
from popassess.metrics.attribution.places import Mask, is_import
from popassess.metrics.attribution.totals import explain_excess
from popassess.metrics.diagnosis.case import Case, Cause, Evidence
from popassess.metrics.diagnosis.ledger import MPI_IO, Ledger, Part
from popassess.metrics.reduction.delays import FILE_IO, is_collective_io

IMPORTS = "io_imports"
_MUCH = 1 / 3
_SOME = 0.02  # formatting numbers takes far longer than the calls that write them
_METADATA = (Kind.IO_METADATA, Kind.MPI_IO_METADATA)
_READS = re.compile(r"read|get|scan", re.IGNORECASE)
_WRITES = re.compile(r"write|put|print|flush|sync", re.IGNORECASE)
_SHOWS_AS = {
    "ranks": (Part.IO, Part.IMBALANCE, Part.SERIALISATION, Part.COMMUNICATION, Part.TRANSFER),
    "serial": (Part.IO, Part.SERIAL_REGION),
    "threads": (Part.IO, Part.THREAD_IMBALANCE, Part.OPENMP),
}


@dataclass
class _Use:
    place: int
    paths: Mask
    loss_s: float = 0.0
    delays: list[Delay] = field(default_factory=list)


def is_file_io(case: Case, delay: Delay) -> bool:
    return delay.io_share >= (_SOME if case.is_on_few_ranks(delay) else _MUCH)


def in_files(case: Case, delays: Sequence[Delay], rest: Ledger) -> Iterator[Cause]:
    """Takes from `rest` what the causes cost."""
    places = case.places
    # All threads of a rank wait for its call to MPI.
    callers = np.where(places.of(*MPI_IO), case.point.ranks, case.summed_threads)
    seconds = places.own_s * places.of(*FILE_IO) / callers
    # The function that happens to import a library first has no say in the files that this opens.
    importing = np.array([any(map(is_import, names)) for names in places.names], bool)
    if imports_s := float(seconds @ importing):
        yield Cause(IMPORTS, ("io_efficiency",), sum(rest.take(imports_s, Part.IO).values()))
        seconds = seconds * ~importing
        delays = [delay for delay in delays if delay.hottest is None or not importing[delay.hottest]]
    if not seconds.any():
        return
    uses = [_Use(delay.place, places.below[delay.place]) for delay in delays if delay.place is not None]
    for use, delay in zip(uses, delays, strict=True):
        use.delays.append(delay)
    for culprit in explain_excess(places, seconds[:, None]):
        uses.append(_Use(culprit.place, culprit.paths, sum(rest.take(culprit.loss.sum(), Part.IO).values())))
    for use in _merged(case, uses):
        # Ranks that wait inside a collective call for the one that writes have been counted already.
        counted = float(seconds @ (use.paths & is_collective_io(places.tree)))
        for delay in use.delays:
            waiting = delay.time_s - (counted if delay.among == "ranks" else 0)
            use.loss_s += sum(rest.take(waiting, *_SHOWS_AS[delay.among]).values())
        yield _cause(case, use, seconds * use.paths)


def _merged(case: Case, uses: Sequence[_Use]) -> list[_Use]:
    """The first of those that lie in one another gives the place."""
    tree, below = case.places.tree, case.places.below
    merged: list[_Use] = []
    for use in uses:
        for first in merged:
            is_same = tree[first.place].name == tree[use.place].name
            if (
                is_same
                or first.paths[use.place]
                or (use.paths[first.place] and below[use.place, first.place])
            ):
                first.loss_s += use.loss_s
                first.paths, first.delays = first.paths | use.paths, first.delays + use.delays
                break
        else:
            merged.append(use)
    return merged


def _cause(case: Case, use: _Use, seconds: Floats) -> Cause:
    places = case.places
    metadata = float(seconds @ places.of(*_METADATA))
    data = float(seconds.sum()) - metadata
    formatting = sum(delay.mean_s * (1 - delay.io_share) for delay in use.delays[:1])
    is_metadata = metadata > data + formatting
    late = next((delay for delay in use.delays if delay.among == "ranks"), Delay(among="ranks", time_s=0))
    call = int((seconds * np.where(places.of(*_METADATA) == is_metadata, 1, 1e-9)).argmax())
    name = places.tree[call].name
    operation = Operation.WRITE if _WRITES.search(name) else Operation.READ if _READS.search(name) else None
    evidence = {
        "call": name,
        "data_s": data,
        "metadata_s": metadata,
        "operation": Operation.METADATA.value if is_metadata else operation and operation.value,
        **_files(case, use.paths, is_metadata=is_metadata),
    }
    if late.ranks:
        evidence |= {
            "region_max_s": late.max_s,
            "slowest_rank": late.slowest_rank,
            "ranks_at_fault": late.ranks_at_fault,
            "funnelled_ratio": late.max_s / late.mean_s,
        }
    symptom = "io_metadata" if is_metadata else "io"
    place = case.place(use.place, call)
    return Cause(symptom, ("io_efficiency",), use.loss_s, place, evidence, late.ranks, late.waits_in)


def _files(case: Case, paths: Mask, *, is_metadata: bool) -> Evidence:
    """What the built-in profiler knows of the calls."""
    own = {case.places.names[each] for each in np.flatnonzero(paths)}
    listed = case.point.file_io.files if case.point.file_io else ()
    uses = [use for use in listed if use.path in own and (use.operation is Operation.METADATA) == is_metadata]
    if not uses:
        return {}
    seconds: Counter[Operation] = Counter()
    for use in uses:
        seconds.update({use.operation: use.time_s})
    operation = seconds.most_common(1)[0][0]
    uses = [use for use in uses if use.operation is operation]
    return {
        "operation": operation.value,
        "file": uses[0].file or None,
        "bytes": sum(use.bytes for use in uses) or None,
        "calls": sum(use.calls for use in uses) or None,
    }
