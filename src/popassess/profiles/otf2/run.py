"""One pass over all the events of a trace, which gives its profile and what the replay needs."""

from pathlib import Path, PurePosixPath

import numpy as np

from popassess.core.kind import Kind
from popassess.core.profile import Profile
from popassess.core.record import Notice
from popassess.core.trace import RankEvents, Trace
from popassess.profiles.cube.limits import CALL_PATHS
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.communication import Communicators, MainThread
from popassess.profiles.otf2.definitions import Definitions
from popassess.profiles.otf2.devices import Streams
from popassess.profiles.otf2.events import Batch, EventReader
from popassess.profiles.otf2.obstacles import find_obstacle
from popassess.profiles.otf2.totals import Totals


class _Remarks:
    """What the events say about the run as a whole."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self.program = ""
        self.switched_off = False
        self.workers_communicate = False
        self.communicating = np.zeros(CALL_PATHS, np.bool_)

    def add(self, batch: Batch, *, worker: bool) -> None:
        mpi = np.flatnonzero(batch.event >= callbacks.SEND)
        self.communicating[batch.path[mpi]] = True
        self.workers_communicate |= worker and len(mpi) > 0
        self.switched_off |= callbacks.SWITCH_OFF in batch.event
        if batch.event[0] == callbacks.PROGRAM_BEGIN and not self.program:
            name = self._definitions.strings.get(int(batch.columns[callbacks.SUBJECT, 0]), "")
            self.program = PurePosixPath(name).name

    def notices(self) -> tuple[Notice, ...]:
        messages = {}
        if self.switched_off:
            messages["recording_off"] = (
                "Recording was switched off for part of the run. That time counts as useful, MPI included; "
                "choose a focus that was recorded throughout."
            )
        if ambiguous := [device.name for device in self._definitions.accelerators if device.ambiguous]:
            messages["devices_merged"] = (
                f"The trace knows {ambiguous[0]} only by its model, and several contexts use it. It counts "
                "as one device; if the node has several, the device metrics are too high."
            )
        return tuple(Notice(code=code, message=message) for code, message in messages.items())


def read_run(anchor: Path, definitions: Definitions, reader: EventReader) -> Profile:
    reader.open(anchor)
    communicators = Communicators(definitions)
    startup = [number for number, region in definitions.regions.items() if region.kind == Kind.MPI_STARTUP]
    totals, remarks = Totals(list(definitions.counters)), _Remarks(definitions)
    ranks: list[RankEvents] = []
    for rank, process in enumerate(definitions.processes):
        main = MainThread(rank, communicators)
        for thread, location in enumerate(process.threads):
            for batch in reader.batches(location, worker=thread > 0):
                totals.add(batch)
                remarks.add(batch, worker=thread > 0)
                if thread == 0:
                    main.add(batch)
            totals.end_thread()
        ranks.append(main.finish(reader.paths, startup))

    tree = reader.paths.tree(definitions.regions)  # before the streams add their kernels to the paths
    streams = Streams(reader, definitions)
    devices = tuple(map(streams.device, definitions.accelerators))
    obstacle = find_obstacle(
        tree,
        len(ranks),
        np.flatnonzero(remarks.communicating[: len(tree.parent)]),
        switched_off=remarks.switched_off,
        threaded=remarks.workers_communicate,
    )
    threads = [len(process.threads) for process in definitions.processes]
    return Profile(
        source=anchor,
        tool="scorep",
        rank=np.repeat(np.arange(len(threads)), threads),
        thread=np.concatenate([np.arange(count) for count in threads]),
        tree=tree,
        values=totals.values(len(tree.parent)),
        hosts=tuple(process.host for process in definitions.processes),
        trace=Trace(anchor, remarks.program, tree, tuple(ranks), communicators.members, obstacle),
        devices=devices,
        kernels=streams.kernels(),
        notices=remarks.notices(),
        provenance={"profiler": definitions.creator} if definitions.creator else {},
    )
