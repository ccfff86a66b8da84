"""One program's files as a Profile."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from popassess.collector.rank_file import WORKER_COLUMNS, Flag, Phase, Process, RankFile, read_rank_file
from popassess.core.context import RunContext, Shape
from popassess.core.coverage import NEED_WAITING_TIMES, is_unnamed_code
from popassess.core.device import kernels_of
from popassess.core.errors import ProfileError
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.builtin.call_paths import CallPaths
from popassess.profiles.builtin.devices import Devices
from popassess.profiles.builtin.files import find_files
from popassess.profiles.builtin.frames import UNWRAPPED_MPI
from popassess.profiles.builtin.hangs import explain_processes
from popassess.profiles.builtin.limits import Limit, RankFacts, common_shares, find_limits
from popassess.profiles.builtin.tables import Tables, rank_resources
from popassess.profiles.builtin.thread_times import rank_times
from popassess.profiles.builtin.timeline import timeline
from popassess.profiles.builtin.trace import EventLogs, NoTraceError

_PCONTROL = Flag.PCONTROL_ON_FIRST | Flag.PCONTROL_OFF_FIRST
_INCIDENTAL_TEAM = 0.02  # of the runtime
_NOTICEABLE = 0.1  # of the measured time
_NO_COUNTERS = (
    "needs hardware counters: run on nodes that have them, with kernel.perf_event_paranoid at most 2"
)


def read_run(folder: Path, shape: Shape) -> Profile:
    files = find_files(folder, shape.ranks)
    processes, first = files.processes, files.processes[0]
    paths = CallPaths(first.program, files.symbols, _measured_phases(folder, processes))
    tables, logs, devices = Tables(), EventLogs(processes), Devices(processes, paths)
    facts, resources, has_counters = [], [], []
    for process, share in zip(processes, common_shares(processes), strict=True):
        rank = read_rank_file(process.path)
        numbers = paths.add(rank)
        devices.add(rank, numbers)
        times = rank_times(rank, numbers, paths, has_team=_has_team(rank, shape))
        tables.add(times, share, paths.line_count)
        logs.add(rank, numbers)
        resources.append(rank_resources(rank, times.columns))
        has_counters.append(times.has_counters)
        facts.append(
            RankFacts(
                process,
                len(times.columns),
                times.other_threads,
                times.other_mpi_ns,
                times.starved_ns,
                times.blocked_ns,
            )
        )
    tree = paths.tree(tables.seconds_by_line[: paths.line_count])
    rank_of_column, thread = tables.ranks_and_threads()
    # A rank that hardly computes has no sample on which to count.
    is_counted = any(has_counters) and all(process.flags & Flag.HAS_COUNTERS for process in processes)
    physical, device_detail = devices.results()
    profile = Profile(
        source=folder,
        tool="builtin",
        rank=rank_of_column,
        thread=thread,
        tree=tree,
        values=tables.values(len(tree.region), has_counters=is_counted),
        hosts=tuple(process.host for process in processes),
        counts_threads=True,
        timeline=timeline(processes, tables.threads_by_rank),
        file_calls=tables.file_calls(tuple(paths.files)),
        resources=tuple(resources),
        devices=physical,
        kernels=kernels_of(device_detail.issued) if device_detail else (),
        device_detail=device_detail,
        provenance={"program": first.program}
        | ({"mpi": " ".join(first.library.split())} if first.library else {}),
        context=RunContext(shape=Shape(ranks=len(processes), threads=shape.threads)),
    )
    limits = [
        *find_limits(facts),
        *devices.limits(files.symbols.binaries),
        *_limits_in_times(profile, processes),
    ]
    gaps = {quantity: limit.reason for limit in reversed(limits) for quantity in limit.withheld}
    if not is_counted:
        gaps = dict.fromkeys((Quantity.INSTRUCTIONS, Quantity.CYCLES), _NO_COUNTERS) | gaps
    notices = [*files.notices, *(limit.notice(folder) for limit in limits)]
    if explanation := explain_processes(processes, files.symbols):
        code = explanation.kind if explanation.kind in ("crash", "deadlock") else "stopped"
        notices.append(Notice(code=code, message=f"{folder}: {explanation.text}"))
    profile = replace(profile, gaps=gaps, notices=tuple(notices))
    if Quantity.IDEAL_RUNTIME in gaps:
        return profile
    if not first.flags & (Flag.USES_MPI | Flag.USES_SESSIONS):
        return replace(profile, trace=logs.trace_without_messages(folder, paths, tree))
    try:
        return replace(profile, trace=logs.trace(folder, paths, tree))
    except NoTraceError as error:
        return replace(profile, gaps=gaps | {Quantity.IDEAL_RUNTIME: str(error)})


def _measured_phases(folder: Path, processes: Sequence[Process]) -> set[Phase]:
    switches = {process.flags & _PCONTROL for process in processes}
    if len(switches) > 1:
        raise ProfileError(
            f"{folder}: the ranks called MPI_Pcontrol differently, and so measured different parts.",
            "Call it alike on every rank, or on none.",
        )
    # Measurement starts on, but a program that first switches it on means it to start there.
    return {Phase.SWITCHED_ON} if Flag.PCONTROL_ON_FIRST in switches else {Phase.SWITCHED_ON, Phase.UNMARKED}


def _has_team(rank: RankFile, shape: Shape) -> bool:
    """A library may start a team of every core for a moment, in a job for which nobody asked for threads."""
    process = rank.process
    is_asked_for = max(shape.threads or 0, process.requested_threads, process.requested_cpus) > 1
    # A job on a GPU asks for cores for other reasons too, such as loading its data.
    if (is_asked_for or process.ranks == 1) and not process.flags & Flag.USES_DEVICES:
        return True
    if max(shape.threads or 0, process.requested_threads) > 1 and not process.flags & Flag.USES_PYTORCH:
        return True
    cells = rank.cells[rank.cells["column"] >= WORKER_COLUMNS]
    return bool(np.bincount(cells["column"], cells["ns"], 1).max() > _INCIDENTAL_TEAM * process.elapsed_ns)


def _limits_in_times(profile: Profile, processes: Sequence[Process]) -> Iterator[Limit]:
    tree, time = profile.tree, profile.values[Measure.TIME]
    by_thread = time.total(np.arange(len(tree.region)))
    if not by_thread.any():
        raise ProfileError(f"{profile.source} holds no measured time.", "Check the calls of MPI_Pcontrol.")

    def share_of(is_chosen: Sequence[bool]) -> float:
        return float(time.total(np.flatnonzero(np.array(is_chosen)[tree.region])).sum() / by_thread.sum())

    if processes[0].flags & _PCONTROL:
        whole_s = max(process.elapsed_ns for process in processes) / 1e9
        yield Limit(
            "pcontrol",
            f"MPI_Pcontrol limits the measurement to {by_thread.max():.3g} s of a run of {whole_s:.3g} s",
        )
    if (share := share_of([is_unnamed_code(region.name) for region in tree.regions])) > _NOTICEABLE:
        reason = (
            f"{share:.0%} of the time is in code without symbols, which is listed under the name of its "
            "program or library. To see its functions, run a build that is not stripped"
        )
        yield Limit("stripped", reason)
    if (share := share_of([region == UNWRAPPED_MPI for region in tree.regions])) > _NOTICEABLE / 10:
        reason = (
            f"the program spent about {share:.0%} of its time in MPI calls that bypass the profiler. "
            "It may be linked to another profiler: run a build without one"
        )
        yield Limit("mpi_bypassed", reason, NEED_WAITING_TIMES)
