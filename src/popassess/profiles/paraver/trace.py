"""The main threads' steps, messages and collective calls as a trace that can be replayed."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.profile import Measure
from popassess.core.trace import Indices, Messages, RankEvents, Trace
from popassess.profiles.paraver import scanning, segments
from popassess.profiles.paraver.call_paths import CallPaths
from popassess.profiles.paraver.collectives import CREATION, NoReplayError, match_collectives, meeting_of
from popassess.profiles.paraver.event_types import ONE_SIDED
from popassess.profiles.paraver.records import Records
from popassess.profiles.paraver.steps import MAX_EVENTS, Table, rows_by_rank

# Calls that wait for a message, and the states that stand for MPI calls where their events are missing.
_RECEIVES = re.compile(r"MPI_M?[Rr]ecv|\((other )?MPI .*")
_COMPLETES = re.compile(r"MPI_(Wait(all|any|some)?|Sendrecv\w*)")
_UNEXPLAINED = 0.05  # of a rank's time
Bytes = dict[Measure, list[tuple[Ints, Floats]]]  # for each rank: paths, and their bytes


@dataclass(frozen=True)
class _Rank:
    time: Ints  # one longer than `path`
    path: Indices
    is_recorded: NDArray[np.bool_]


def build_trace(records: Records, paths: CallPaths, program: str, *, is_whole: bool) -> tuple[Trace, Bytes]:
    """The trace and the bytes of its messages, or NoReplayError. A part of a run is not `is_whole`."""
    _require_all_communication(records)
    header, tree, regions = records.header, paths.tree, paths.regions
    ranks, calls = _ranks(records, paths)
    duration = max(int(rank.time[-1] - rank.time[0]) for rank in ranks)
    names = [region.name for region in tree.regions]
    met = match_collectives(calls, names, header.communicators, header.ranks, duration, is_whole=is_whole)
    is_mpi = np.array([region.kind.is_mpi for region in regions])
    sends, receives, sizes = _messages(records.steps.take("messages"), ranks, is_mpi)

    has_messages = any(len(each.step) for each in receives)
    waits = np.array([_awaits_others(region.name, has_messages=has_messages) for region in regions]) & is_mpi
    origin = min(rank.time[0] for rank in ranks)
    events: list[RankEvents] = []
    for sent, received, collectives in zip(sends, receives, met.by_rank, strict=True):
        rank = ranks.pop(0)  # each is let go as it is used
        ticks = np.diff(rank.time) * rank.is_recorded
        unexplained = ticks * waits[rank.path]
        unexplained[received.step] = unexplained[collectives.completed] = 0
        if header.ranks > 1 and unexplained.sum() > _UNEXPLAINED * ticks.sum():
            call = regions[np.bincount(rank.path, unexplained).argmax()].name
            raise NoReplayError(f"it does not record what rank {len(events)} waits for in {call}")
        time = np.cumsum(np.append(rank.time[0] - origin, ticks)) * header.tick_s
        events.append(RankEvents(time, rank.path, sent, received, collectives))
    return Trace(records.path, program, tree, tuple(events), met.communicators), sizes


def _require_all_communication(records: Records) -> None:
    if records.steps.is_past_limit:
        raise NoReplayError(f"it is past the limit of {MAX_EVENTS:,} states and messages: cut it in Paraver")
    if records.steps.workers_communicate and records.header.ranks > 1:
        raise NoReplayError("MPI is called from several threads of a rank")
    if records.counts[scanning.FOREIGN_MESSAGES]:
        raise NoReplayError("its ranks exchange messages with another application")
    if ONE_SIDED in records.nodes[records.nodes[:, segments.ROLE] == segments.MPI_CALL, segments.TYPE]:
        raise NoReplayError("it uses one-sided communication")


def _awaits_others(call: str, *, has_messages: bool) -> bool:
    """A wait may be for sends alone, but not in a trace from which all messages were filtered."""
    completes = not has_messages and _COMPLETES.fullmatch(call)
    return bool(_RECEIVES.fullmatch(call) or completes or meeting_of(call) == CREATION)


def _ranks(records: Records, paths: CallPaths) -> tuple[list[_Rank], Table]:
    """Each rank's steps, and the calls in which it meets others."""
    header = records.header
    steps, collectives = records.steps.take("steps"), records.steps.take("collectives")
    meeting = np.array([meeting_of(region.name) * region.kind.is_mpi for region in paths.regions], np.int8)
    of_node, ranks, calls = paths.of_node.astype(np.int32), [], []
    by_rank = (rows_by_rank(table.pop("rank"), header.ranks) for table in (steps, collectives))
    for rank, (rows, own) in enumerate(zip(*by_rank, strict=True)):
        start, node = steps["start"][rows], steps["node"][rows]
        is_step, unnamed = start != segments.NONE, np.flatnonzero(node == segments.UNNAMED)
        names = np.flatnonzero(~is_step)
        node[unnamed] = node[names[np.searchsorted(names, unnamed)]]
        path = of_node[node[is_step]]
        time = np.append(start[is_step], records.threads[header.main[rank], segments.STOP])
        ranks.append(_Rank(time, path.clip(min=0), path >= 0))

        path = ranks[-1].path
        met = np.flatnonzero(meeting[path])
        step = np.append(np.searchsorted(rows[is_step], collectives["row"][own]), met)
        columns = {
            name: np.append(values[own], np.zeros_like(met, values.dtype))
            for name, values in collectives.items()
        }
        columns["communicator"][len(own) :] = meeting[path[met]]
        columns |= {"step": step.astype(np.int32), "start": time[step], "stop": time[step + 1]}
        columns |= {"region": paths.tree.region[path[step]], "rank": np.full(len(step), rank, np.int32)}
        order = np.argsort(step, kind="stable")
        calls.append({name: values[order] for name, values in columns.items() if name != "row"})
    return ranks, {name: np.concatenate([own.pop(name) for own in calls]) for name in list(calls[0])}


def _messages(
    messages: Table, ranks: list[_Rank], is_mpi: NDArray[np.bool_]
) -> tuple[list[Messages], list[Messages], Bytes]:
    """Extrae has matched them, so each gets its own tag. One with an end in no MPI call is left out."""
    sides = {"sender": ("sent", "receiver"), "receiver": ("received", "sender")}
    steps = {side: np.empty(len(messages["size"]), np.int32) for side in sides}
    rows = {side: list(rows_by_rank(messages[side], len(ranks))) for side in sides}
    for side, (when, _) in sides.items():
        times = messages.pop(when)
        for rank, own in zip(ranks, rows[side], strict=True):
            steps[side][own] = _call_at(rank, times[own], is_mpi, at_its_end=side == "receiver")
    is_whole = (steps["sender"] >= 0) & (steps["receiver"] >= 0)
    found: dict[str, list[Messages]] = {side: [] for side in sides}
    sizes: Bytes = {Measure.BYTES_SENT: [], Measure.BYTES_RECEIVED: []}
    for (side, (_, peer)), by_path in zip(sides.items(), sizes.values(), strict=True):
        for rank, own in zip(ranks, rows.pop(side), strict=True):
            kept = own[is_whole[own]]
            kept = kept[np.argsort(steps[side][kept], kind="stable")]
            step, peers = steps[side][kept], messages[peer][kept].astype(np.int32)
            found[side].append(Messages(step, np.zeros_like(step), peers, kept.astype(np.int32)))
            size = np.bincount(rank.path[step], messages["size"][kept])
            by_path.append((np.flatnonzero(size), size[size != 0].astype(np.float64)))
    return found["sender"], found["receiver"], sizes


def _call_at(rank: _Rank, times: Ints, is_mpi: NDArray[np.bool_], *, at_its_end: bool) -> Ints:
    """The step of the MPI call that holds each time, or -1. Where two meet, a send is in the later one."""
    in_call = np.append(is_mpi[rank.path], False)  # which also serves step -1
    ending = np.searchsorted(rank.time, times, "left") - 1
    starting = np.searchsorted(rank.time, times, "right") - 1
    first, inwards = (ending, 1) if at_its_end else (starting, -1)
    second = np.clip(first + inwards, ending, starting)
    return np.where(in_call[first], first, np.where(in_call[second], second, -1))
