"""One pass over all the events of a trace, which gives its profile and what the replay needs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from popassess.core.context import RunContext, Shape
from popassess.core.coverage import NEED_WAITING_TIMES
from popassess.core.kind import Kind
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.trace import RankEvents, Trace
from popassess.profiles.cube.limits import CALL_PATHS, DamageError
from popassess.profiles.cube.regions import Definition, mpi_by_name_notices
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.communication import Communicators, MainThread
from popassess.profiles.otf2.definitions import Definitions, Location
from popassess.profiles.otf2.devices import Streams
from popassess.profiles.otf2.events import Batch, EventReader
from popassess.profiles.otf2.limits import UnreadableError
from popassess.profiles.otf2.obstacles import find_obstacle
from popassess.profiles.otf2.threads import WORKERS_UNKNOWN, ActiveThreads
from popassess.profiles.otf2.totals import Totals
from popassess.profiles.otf2.writers import Writer


class _Observations:
    """What the events say about the run as a whole."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self.program = ""
        self.obstacle = ""  # to a replay
        self.communicating = np.zeros(CALL_PATHS, np.bool_)
        self.threads = ActiveThreads(definitions.writer)

    def add(self, batch: Batch, location: Location, *, worker: bool) -> None:
        self.threads.add(batch, location)
        mpi = np.flatnonzero(batch.event >= callbacks.SEND)
        self.communicating[batch.path[mpi]] = True
        if worker and len(mpi):
            self.obstacle = "MPI is called from several threads of a rank"
        if batch.event[0] == callbacks.PROGRAM_BEGIN and not self.program:
            name = self._definitions.strings.get(int(batch.columns[callbacks.SUBJECT, 0]), "")
            self.program = PurePosixPath(name).name


def read_run(anchor: Path, definitions: Definitions, reader: EventReader) -> Iterator[RankEvents | Profile]:
    """Each rank's events, and last the profile, whose trace is still without them."""
    reader.open(anchor)
    lenient = definitions.writer.names_regions_only
    communicators = Communicators(definitions)
    regions = {number: each.region() for number, each in definitions.regions.items()}
    startup = [number for number, region in regions.items() if region.kind is Kind.MPI_STARTUP]
    totals, seen = Totals(list(definitions.counters)), _Observations(definitions)
    for rank, process in enumerate(definitions.processes):
        main = MainThread(rank, communicators, records_null_peers=lenient)
        for thread, location in enumerate(process.threads):
            for batch in reader.batches(location, worker=thread > 0):
                totals.add(batch)
                seen.add(batch, location, worker=thread > 0)
                if thread == 0:
                    main.add(batch)
            totals.end_thread()
        if seen.threads.runs_only_tasks(process):
            continue
        try:
            yield main.finish(reader.paths, startup)
        except DamageError as damage:
            if not lenient or not main.has_steps:
                raise
            # These writers confuse their communicators at times, which leaves the regions' times sound.
            seen.obstacle = str(damage)
    yield _profile(anchor, definitions, reader, totals, seen, communicators)


def _profile(
    anchor: Path,
    definitions: Definitions,
    reader: EventReader,
    totals: Totals,
    seen: _Observations,
    communicators: Communicators,
) -> Profile:
    writer, numbers = definitions.writer, np.unique(reader.paths.region).tolist()
    tree = reader.paths.tree(definitions.regions)  # before the streams add their kernels to the paths
    used = [definitions.regions[number] for number in numbers if number >= 0]
    if reader.paths.overlapped and any(each.role == "task untied" for each in used):
        raise UnreadableError(
            "has untied tasks whose regions overlap and do not nest", "Use the run's profile, or tied tasks."
        )
    streams = Streams(reader, definitions)
    devices = tuple(map(streams.device, definitions.accelerators))

    processes = definitions.processes
    column, rank, thread = seen.threads.columns(processes)
    sees_threads = _shows_waiting_threads(writer, used)
    kept = np.flatnonzero((thread == 0) | sees_threads)
    values = totals.values(len(tree.parent), column[kept].tolist())
    if callbacks.RECORDING_OFF_REGION in numbers:
        seen.obstacle = "recording was switched off for part of the run"
    described = np.flatnonzero(seen.communicating[: len(tree.parent)])
    obstacle = seen.obstacle or find_obstacle(tree, values[Measure.TIME], len(processes), described)
    creator = definitions.creator or writer.value
    profile = Profile(
        source=anchor,
        tool=writer.tool,
        rank=rank[kept],
        thread=thread[kept],
        tree=tree,
        values=values,
        hosts=tuple(process.host for process in processes if process.host),
        sees_threads=sees_threads,
        trace=Trace(anchor, seen.program, tree, (), communicators.members, obstacle),
        devices=devices,
        kernels=streams.kernels(),
        notices=(*mpi_by_name_notices(anchor, used), *_device_notices(definitions)),
        provenance={"profiler": creator} if creator else {},
        context=RunContext(shape=Shape(threads=int(thread.max()) + 1 if len(kept) < len(thread) else None)),
    )
    if not any(map(seen.threads.runs_only_tasks, processes)):
        return profile
    stated = {Quantity.RUNTIME: seen.threads.longest_span_s(processes)}
    return replace(
        profile, trace=None, stated=stated, gaps=dict.fromkeys(NEED_WAITING_TIMES, WORKERS_UNKNOWN)
    )


def _shows_waiting_threads(writer: Writer, used: list[Definition]) -> bool:
    """EZTrace and APEX record barriers in some modes only, and EZTrace times a lock with its body."""
    roles = {each.role for each in used if each.paradigm == "openmp"}
    if not writer.names_regions_only or "parallel" not in roles:
        return True
    return "barrier" in roles and not roles & {"critical", "ordered"}


def _device_notices(definitions: Definitions) -> list[Notice]:
    ambiguous = [device.name for device in definitions.accelerators if device.ambiguous]
    return [
        Notice(
            code="devices_merged",
            message=f"The trace knows {name} only by its model, and several contexts use it. It counts "
            "as one device; if the node has several, the device metrics are too high.",
        )
        for name in ambiguous[:1]
    ]
