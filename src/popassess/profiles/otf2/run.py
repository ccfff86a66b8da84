"""A trace's events, as the profile that they imply and what the replay needs."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from popassess.core import jit
from popassess.core.context import RunContext, Shape
from popassess.core.coverage import NEED_WAITING_TIMES
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.trace import Communicator, Trace
from popassess.profiles.cube.regions import Definition, mpi_by_name_notices
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.call_paths import merge_paths
from popassess.profiles.otf2.communicators import Communicators
from popassess.profiles.otf2.definitions import Definitions
from popassess.profiles.otf2.devices import read_devices
from popassess.profiles.otf2.isolation import isolated
from popassess.profiles.otf2.limits import UnreadableError
from popassess.profiles.otf2.obstacles import find_obstacle, find_start_skew
from popassess.profiles.otf2.parts import Part, PartReader, split_ranks
from popassess.profiles.otf2.storage import EventFile, StoredRanks
from popassess.profiles.otf2.threads import WORKERS_UNKNOWN, ActiveThreads
from popassess.profiles.otf2.totals import path_values
from popassess.profiles.otf2.writers import Writer


def read_run(anchor: Path, definitions: Definitions, cpu_s: int) -> Profile:
    """No process that reads may take longer than `cpu_s`."""
    events = sum(location.events for location in definitions.locations)
    communicators = Communicators(definitions)
    reader = PartReader(definitions, communicators, fast=jit.worth_compiling(events))
    with ExitStack() as closing:
        files = {ranks: EventFile(closing) for ranks in split_ranks(definitions)}
        works: list[Any] = [partial(reader.read, anchor, ranks, file) for ranks, file in files.items()]
        if definitions.accelerators:
            works.append(partial(read_devices, anchor, definitions, reader.events))
        parts: list[Any] = isolated(works, cpu_s)
        devices, kernels = parts.pop() if definitions.accelerators else ((), ())
        profile = _profile(anchor, definitions, parts, list(files.values()), communicators.members)
    return replace(profile, devices=devices, kernels=kernels)


def _profile(
    anchor: Path,
    definitions: Definitions,
    parts: list[Part],
    files: list[EventFile],
    communicators: tuple[Communicator, ...],
) -> Profile:
    paths, renumbered = merge_paths([part.paths for part in parts])
    writer, numbers = definitions.writer, np.unique(paths.region).tolist()
    tree = paths.tree(definitions.regions)
    used = [definitions.regions[number] for number in numbers if number >= 0]
    if any(part.overlapped for part in parts) and any(each.role == "task untied" for each in used):
        raise UnreadableError(
            "has untied tasks whose regions overlap and do not nest", "Use the run's profile, or tied tasks."
        )
    threads, ranks, totals, described = ActiveThreads(writer), StoredRanks(), [], []
    program = obstacle = ""
    for part, file, own in zip(parts, files, renumbered, strict=True):
        threads.update(part.threads)
        ranks.extend(file, part.ranks, own)
        totals += [(each, own) for each in part.totals]
        described += own[part.communicating].tolist()
        program, obstacle = program or part.program, part.obstacle or obstacle

    processes = definitions.processes
    column, rank, thread = threads.columns(processes)
    sees_threads = _shows_waiting_threads(writer, used)
    kept = np.flatnonzero((thread == 0) | sees_threads)
    values = path_values([totals[each] for each in column[kept].tolist()], len(tree.parent))
    if callbacks.RECORDING_OFF_REGION in numbers:
        obstacle = "recording was switched off for part of the run"
    obstacle = obstacle or find_obstacle(tree, values[Measure.TIME], len(processes), np.array(described, int))
    if writer is Writer.EZTRACE and not obstacle:
        obstacle = find_start_skew(ranks, communicators)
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
        trace=Trace(anchor, program, tree, ranks, communicators, obstacle),
        notices=(*mpi_by_name_notices(anchor, used), *_device_notices(definitions)),
        provenance={"profiler": creator} if creator else {},
        context=RunContext(shape=Shape(threads=int(thread.max()) + 1 if len(kept) < len(thread) else None)),
    )
    if not any(map(threads.runs_only_tasks, processes)):
        return profile
    stated = {Quantity.RUNTIME: threads.longest_span_s(processes)}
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
