"""The pmpi format of version 0.1's built-in profiler: each rank's MPI calls, and the time between them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.call_tree import CallTree, Region
from popassess.core.context import RunContext, Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import DenseValues, Measure, Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.pmpi.format import (
    RANK_FILE,
    Place,
    Places,
    RankRecord,
    Site,
    rank_files,
    read_places,
    read_ranks,
)

MAX_CELLS = 50_000_000  # regions times ranks
_OTHER_THREADS_TOLERATED = 0.01  # their MPI time, as a share of the runtime
_THREADS_EVIDENT = 1.25  # CPU seconds per second
_STARVED_BELOW = 0.5
_ENDS = {  # their callers say nothing; in Python they are the interpreter's own
    "MPI_Init": "(work before MPI_Init)",
    "MPI_Init_thread": "(work before MPI_Init)",
    "MPI_Finalize": "(work before MPI_Finalize)",
    "exit": "(work after MPI_Finalize)",
}
_NEED_MAIN_THREAD_MPI = (
    Quantity.USEFUL_MEAN,
    Quantity.USEFUL_MAX,
    Quantity.OUTSIDE_MPI_MEAN,
    Quantity.OUTSIDE_MPI_MAX,
    Quantity.OUTSIDE_MPI_NODE_MAX,
)


def recognises(path: Path) -> bool:
    return bool(rank_files(path)) if path.is_dir() else RANK_FILE.fullmatch(path.name) is not None


def whole_run(path: Path) -> Path:
    """One rank's file stands for its folder."""
    return path if path.is_dir() else path.parent


def read(path: Path, shape: Shape | None = None) -> Profile:
    folder = whole_run(path)
    shape = shape or Shape()
    table = _Table(folder)
    ranks = []
    for record in read_ranks(folder, shape.ranks):
        table.add(record)
        ranks.append(record.model_copy(update={"sites": ()}))
    if not ranks:
        raise ProfileError(f"{folder} holds no rank-N.pmpi file.", "Name the `pmpi` folder of a run.")
    first = ranks[0]
    if len({record.first_switch is None for record in ranks}) > 1:
        raise ProfileError(
            f"{folder}: only some ranks called MPI_Pcontrol, so they measured different parts of the run.",
            "Call it on every rank, or on none.",
        )
    threads = shape.threads or first.threads
    tree, values = table.finish(first.program)
    gap = _other_threads_gap(ranks)
    return Profile(
        source=folder,
        tool="builtin",
        rank=np.arange(len(ranks)),
        thread=np.zeros(len(ranks), dtype=np.int64),
        tree=tree,
        values={measure: DenseValues(matrix) for measure, matrix in values.items()},
        hosts=tuple(record.host for record in ranks),
        gaps=dict.fromkeys(_NEED_MAIN_THREAD_MPI, gap) if gap else {},
        sees_threads=False,
        notices=tuple(_notices(ranks, threads, values[Measure.TIME], gap)),
        provenance={"program": first.program, "mpi": " ".join(first.library.split())},
        context=RunContext(shape=Shape(ranks=len(ranks), threads=threads)),
    )


@dataclass
class _Stretch:
    """The work that ends at one kind of call in one function, and that call."""

    call: str
    sums: Floats  # by rank: work_ns, mpi_ns, visits, bytes_sent
    work_by_line: defaultdict[tuple[str, int | None], int]


class _Table:
    """Sums by region. Names hold no line numbers, so that they match between versions of a code."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places = read_places(folder)
        self._stretches: dict[str, _Stretch] = {}
        self._known: dict[tuple[object, ...], tuple[str, Place]] = {}  # every rank has nearly the same sites

    def add(self, record: RankRecord) -> None:
        sites = [(site, *self._name(site)) for site in record.sites if _is_measured(site, record)]
        new = {name: site.call for site, name, _ in sites if name not in self._stretches}
        if 2 * (len(self._stretches) + len(new)) * record.ranks > MAX_CELLS:
            raise ProfileError(
                f"{self._folder} is past the limit of {MAX_CELLS:,} regions times ranks.",
                "Narrow the measurement with MPI_Pcontrol.",
            )
        for name, call in new.items():
            self._stretches[name] = _Stretch(call, np.zeros((record.ranks, 4)), defaultdict(int))
        for site, name, place in sites:
            stretch = self._stretches[name]
            stretch.sums[record.rank] += (site.work_ns, site.mpi_ns, site.visits, float(site.bytes_sent))
            stretch.work_by_line[place.file, place.line] += site.work_ns

    def _name(self, site: Site) -> tuple[str, Place]:
        key = site.call, site.object, site.offset, site.function, site.line
        if key not in self._known:
            place = _place_of(site, self._places)
            self._known[key] = _ENDS.get(site.call) or f"{place.function} (work before {site.call})", place
        return self._known[key]

    def finish(self, program: str) -> tuple[CallTree, dict[Measure, Floats]]:
        """The program, below it each stretch of work, and below that the call which ends it."""
        if not self._stretches:
            raise ProfileError(f"{self._folder} holds no measured time.", "Check the calls of MPI_Pcontrol.")
        nothing = np.zeros(len(next(iter(self._stretches.values())).sums))
        paths = [(Region(program), -1, nothing, nothing + 1, nothing)]
        for name, stretch in sorted(self._stretches.items()):
            work_ns, mpi_ns, visits, sent = stretch.sums.T
            file, line = max(stretch.work_by_line, key=stretch.work_by_line.__getitem__)
            paths.append((Region(name, file=file, line=line), 0, work_ns / 1e9, visits, nothing))
            if stretch.call not in ("exit", "MPI_Pcontrol"):
                paths.append(
                    (Region(stretch.call, _kind_of(stretch.call)), len(paths) - 1, mpi_ns / 1e9, visits, sent)
                )
        regions, parents, *rows = zip(*paths, strict=True)
        numbers = {region: number for number, region in enumerate(dict.fromkeys(regions))}
        tree = CallTree(tuple(numbers), np.array([numbers[region] for region in regions]), np.array(parents))
        measures = (Measure.TIME, Measure.VISITS, Measure.BYTES_SENT)
        return tree, {measure: np.array(row) for measure, row in zip(measures, rows, strict=True)}


def _is_measured(site: Site, record: RankRecord) -> bool:
    if record.first_switch is None:
        return True
    if site.call in ("MPI_Init", "MPI_Init_thread", "exit"):  # where MPI_Pcontrol may not be called
        return False
    # Measurement starts on, but a program that first switches it on means it to start there.
    return site.phase == "on" or (site.phase == "unmarked" and record.first_switch == 0)


def _place_of(site: Site, places: Places) -> Place:
    name = Path(site.object).name
    if site.function is not None:
        function = name if site.function == "<module>" else site.function
        return Place(function=function, file=site.object, line=site.line or None)
    known = places.places.get(site.object, {}).get(site.offset)
    return known or Place(function=re.sub(r"\.so[.\d]*$|\.cpython.*", "", name) or "unknown code", file=name)


def _kind_of(call: str) -> Kind:
    if call in ("MPI_Init", "MPI_Init_thread", "MPI_Finalize"):
        return Kind.MPI_STARTUP
    if re.match(r"MPI_File_(i?read|i?write|sync)", call):
        return Kind.MPI_IO_DATA
    return Kind.MPI_IO_METADATA if call.startswith("MPI_File_") else Kind.MPI


def _other_threads_gap(ranks: Sequence[RankRecord]) -> str | None:
    share = max(record.other_mpi_ns / record.elapsed_ns for record in ranks)
    if share <= _OTHER_THREADS_TOLERATED:
        return None
    return (
        f"threads besides the main one spent up to {share:.0%} of the run in MPI, and this profile "
        "cannot tell whether the main thread worked or waited meanwhile: measure the program again"
    )


def _notices(
    ranks: Sequence[RankRecord], threads: int | None, time: Floats, gap: str | None
) -> Iterator[Notice]:
    if ranks[0].first_switch is not None:
        whole_s = max(record.elapsed_ns for record in ranks) / 1e9
        yield Notice(
            code="pcontrol",
            message=f"MPI_Pcontrol limits the measurement to {time.sum(axis=0).max():.3g} s "
            f"of a run of {whole_s:.3g} s.",
        )
    if gap:
        yield Notice(code="mpi_from_threads", message=f"Efficiencies are left out: {gap}.")
    yield from _starved(ranks)
    busy = max(record.cpu_ns / record.elapsed_ns for record in ranks)
    if busy > _THREADS_EVIDENT and (threads or 1) == 1 and ranks[0].elapsed_ns > 1e9:
        yield Notice(
            code="unseen_threads",
            message=f"A rank kept {busy:.1f} cores busy, but counts as one thread. This profile "
            "holds MPI only, not threads: give the point as RANKSxTHREADS, or measure the program again.",
        )


def _starved(ranks: Sequence[RankRecord]) -> Iterator[Notice]:
    """This format cannot tell a rank that slept from one that waited for a core."""
    idlest = min(ranks, key=lambda record: record.cpu_ns / record.elapsed_ns)
    if idlest.cpu_ns < _STARVED_BELOW * idlest.elapsed_ns and idlest.elapsed_ns > 1e9:
        yield Notice(
            code="starved",
            message=f"Rank {idlest.rank} used {idlest.cpu_ns / 1e9:.3g} s of CPU time in "
            f"{idlest.elapsed_ns / 1e9:.3g} s. It slept, or was starved of a core, and that time counts as "
            "work. Measure the program again, with a core for each rank.",
        )
