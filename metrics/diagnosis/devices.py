"""Why devices stand idle or wait for data, and in which of the host's functions that is decided."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from popassess.core.device import DeviceOperation, DeviceWork, Direction, HostActivity, OperationKind
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.metrics.attribution.places import NOWHERE
from popassess.metrics.diagnosis.case import Case, Cause, Evidence, Place

DEVICE_SETUP = "device_setup"
_ORCHESTRATION = ("device_orchestration_efficiency",)
_COMMUNICATION = ("device_communication_efficiency",)
_CALLS = {
    "launch": re.compile(r"Launch|NDRange|EnqueueTask"),
    "sync": re.compile(r"Synchronize|Query|Finish|Flush|WaitForEvents"),
    "copy": re.compile(r"Memcpy|Memset|Enqueue(Read|Write|Copy|Fill|Map|Unmap|SVM|Migrate)"),
    "allocation": re.compile(r"[Aa]lloc|Free|HostRegister|CreateBuffer|ReleaseMemObject"),
}
_DATA_LOADER = re.compile(r"torch\.utils\.data\.|tensorflow\.python\.data\.")
_WAITING = ("imbalance", "serialisation", "communication", "transfer", "latency", "bandwidth")
_MANY = 50  # calls by each rank; fewer are no loop
_SMALL_COPY_BYTES = 4096  # such a copy fetches a result, and costs the wait for it
_TINY_KERNEL_S = 50e-6
_HOST_S_FOR_A_LAUNCH = 50e-6  # at most, in a framework that is written in Python
_LAUNCHES_FOR_A_SYNC = 20  # with more, the queue stays full
_MAX_PLACES = 3


class _Share(NamedTuple):
    """Seconds of a loss at one call path."""

    site: HostActivity | DeviceOperation
    seconds: float


def with_devices(case: Case, host: list[Cause]) -> list[Cause]:
    """The devices' causes, and the host's less what is only their symptom."""
    work = case.point.device_work
    if work is None or Quantity.DEVICE_BUSY_MAX not in case.values:
        return host
    idle = _sorted_idle_time(case, work)
    transfers = list(_transfers(case, work, idle))
    own = [*transfers, *_latency(case, work, idle), *_idle_host(case, idle)]
    uneven = _imbalance(case, work)
    kept, unexplained = [], uneven.loss_s
    for cause in sorted(host, key=lambda each: -each.loss_s):
        # Ranks wait for the one whose device has more work.
        if cause.symptom == "imbalance" and cause.loss_s <= 2 * unexplained:
            uneven, unexplained = (
                replace(uneven, waits_in=uneven.waits_in or cause.waits_in),
                unexplained - cause.loss_s,
            )
        elif cause.symptom != "other_runtime":
            kept.append(cause)
    # While the devices run kernels, the host's waiting costs nothing.
    room_s = case.values[Quantity.RUNTIME] - case.values.get(Quantity.KERNEL_MEAN, 0) - _sum(idle["setup"])
    lost_s = sum(max(cause.loss_s, 0) for cause in kept if _is_waiting(cause))
    share = min(max(room_s, 0) / lost_s, 1) if lost_s else 1
    kept = [replace(cause, loss_s=cause.loss_s * share) if _is_waiting(cause) else cause for cause in kept]
    return [*kept, uneven, *own]


def _is_waiting(cause: Cause) -> bool:
    return bool(cause.waits_in) or cause.symptom in _WAITING


def _sorted_idle_time(case: Case, work: DeviceWork) -> dict[str, list[_Share]]:
    """Time in MPI, files and OpenMP is left to the host's own rules."""
    visits = {call.name: (call.visits or 0) / case.point.ranks for call in case.of(Kind.ACCELERATOR_API)}
    fetching = {each.path for each in work.operations if _fetches_a_result(each)}
    idle: dict[str, list[_Share]] = {name: [] for name in (*_CALLS, "setup", "loader", "host")}
    for activity in work.while_idle:
        call = activity.path[-1] if activity.path else ""
        if activity.kind is Kind.ACCELERATOR_API:
            group = next((name for name, pattern in _CALLS.items() if pattern.search(call)), "setup")
            # The first call of any kind also starts the runtime.
            if group != "copy" and visits.get(call, 0) < _MANY:
                group = "setup"
            group = "sync" if activity.path in fetching else group
        elif any(name.startswith("import ") for name in activity.path):
            group = "setup"
        elif any(map(_DATA_LOADER.match, activity.path)):
            group = "loader"
        elif activity.kind in (Kind.USEFUL, Kind.OTHER_RUNTIME):
            group = "host"
        else:
            continue
        idle[group].append(_Share(activity, activity.time_s))
    return idle


def _fetches_a_result(operation: DeviceOperation) -> bool:
    is_small = operation.bytes < _SMALL_COPY_BYTES * operation.calls
    return operation.direction is Direction.TO_HOST and is_small and operation.calls >= _MANY


def _transfers(case: Case, work: DeviceWork, idle: dict[str, list[_Share]]) -> Iterator[Cause]:
    """The time of transfers that no kernel hides, and that in which the host prepares them."""
    exposed_s = case.values[Quantity.DEVICE_BUSY_MAX] - case.values[Quantity.KERNEL_MAX]
    moving = [each for each in work.operations if each.kind is not OperationKind.KERNEL]
    total_s = sum(each.time_s for each in moving)
    shares = [_Share(each, exposed_s * each.time_s / total_s) for each in moving if total_s]
    copies, collectives = list(idle["copy"]), []
    for operation, share in zip(moving, shares, strict=False):
        if operation.kind is OperationKind.COMMUNICATION:
            collectives.append(share)
        else:
            (idle["sync"] if _fetches_a_result(operation) else copies).append(share)
    for place, own in _by_place(case, copies):
        issued = [share.site for share in own if isinstance(share.site, DeviceOperation)]
        yield Cause("device_transfer", _COMMUNICATION, _sum(own), place, _copy_evidence(case, issued))
    yield _cause(case, "device_collectives", _COMMUNICATION, collectives, {})


def _copy_evidence(case: Case, copies: Sequence[DeviceOperation]) -> Evidence:
    seconds, ranks = sum(each.time_s for each in copies), case.point.ranks
    if not seconds:
        return {}
    directions = {each.direction for each in copies if each.time_s > seconds / 10}
    return {
        "transfer_bytes": sum(each.bytes for each in copies),
        "copies": round(sum(each.calls for each in copies) / ranks),
        "pageable_share": sum(each.time_s for each in copies if each.pageable) / seconds,
        "direction": "both"
        if {Direction.TO_DEVICE, Direction.TO_HOST} <= directions
        else copies[0].direction,
        "kernel_s": case.values.get(Quantity.KERNEL_MEAN),
    }


def _latency(case: Case, work: DeviceWork, idle: dict[str, list[_Share]]) -> Iterator[Cause]:
    """A launch costs its latency when the queue is empty: after each wait, or always if kernels are tiny."""
    ranks, kernels = case.point.ranks, work.totals.get(OperationKind.KERNEL)
    launches, kernel_s = (
        (kernels.calls / ranks, kernels.time_s / max(kernels.calls, 1)) if kernels else (0, 0)
    )
    waits = [call for call in case.of(Kind.ACCELERATOR_API) if _CALLS["sync"].search(call.name)]
    syncs = sum(call.visits or 0 for call in waits) / ranks
    syncs = max(syncs, sum(each.calls for each in work.operations if _fetches_a_result(each)) / ranks)
    launching = [_Share(each, each.calls) for each in work.operations if each.kind is OperationKind.KERNEL]
    lost = idle["launch"] + idle["sync"]
    if kernel_s < _TINY_KERNEL_S:
        lost += _between_launches(case, idle, launching, launches)
    evidence: Evidence = {"launches": round(launches), "mean_kernel_s": kernel_s}
    if syncs >= max(_MANY, launches / _LAUNCHES_FOR_A_SYNC):
        cause = _cause(case, "device_sync", _ORCHESTRATION, idle["sync"], {**evidence, "syncs": round(syncs)})
    else:
        most = max(launching, key=lambda share: share.seconds, default=None)
        name = most.site.name if most and isinstance(most.site, DeviceOperation) else None
        cause = _cause(case, "device_launches", _ORCHESTRATION, launching, {**evidence, "kernel": name})
    yield replace(cause, loss_s=_sum(lost))


def _between_launches(
    case: Case, idle: dict[str, list[_Share]], launching: Sequence[_Share], launches: float
) -> list[_Share]:
    """Takes from the host's work that of the functions which launch, if launching can account for it."""
    launchers = {_holder(case, share.site.path) for share in launching}
    own = [
        share
        for share in idle["host"]
        if isinstance(share.site, HostActivity)
        and not share.site.asleep
        and (share.site.kind is Kind.OTHER_RUNTIME or _holder(case, share.site.path) in launchers)
    ]
    if _sum(own) > launches * _HOST_S_FOR_A_LAUNCH:
        return []
    idle["host"] = [share for share in idle["host"] if share not in own]
    return own


def _idle_host(case: Case, idle: dict[str, list[_Share]]) -> Iterator[Cause]:
    values = case.values
    evidence = {
        "idle_s": values[Quantity.RUNTIME] - values[Quantity.DEVICE_BUSY_MAX],
        "kernel_s": values.get(Quantity.KERNEL_MEAN),
    }
    for place, own in _by_place(case, idle["host"]):
        yield Cause("device_idle", _ORCHESTRATION, _sum(own), place, evidence)
    yield _cause(case, "data_loader", _ORCHESTRATION, idle["loader"], evidence)
    yield _cause(case, "device_allocation", _ORCHESTRATION, idle["allocation"], evidence)
    yield Cause(DEVICE_SETUP, _ORCHESTRATION, _sum(idle["setup"]), None, evidence)


def _imbalance(case: Case, work: DeviceWork) -> Cause:
    most = case.values[Quantity.KERNEL_MAX]
    mean = case.values.get(Quantity.KERNEL_MEAN, most)
    busiest = max(case.point.devices, key=lambda device: device.kernel_s)
    kernels = [_Share(each, each.excess_s) for each in work.operations if each.kind is OperationKind.KERNEL]
    heaviest = max(kernels, key=lambda share: share.seconds, default=None)
    sharing = [len(device.ranks) for device in case.point.devices]
    is_crowded = len(busiest.ranks) > min(sharing)  # then the placement is at fault, and no code
    evidence: Evidence = {
        "device": busiest.name,
        "max_s": most,
        "mean_s": mean,
        "device_ranks": len(busiest.ranks) if is_crowded else None,
        "kernel": heaviest.site.name if heaviest and isinstance(heaviest.site, DeviceOperation) else None,
    }
    cause = _cause(
        case, "device_imbalance", ("device_load_balance",), [] if is_crowded else kernels, evidence
    )
    ranks = busiest.ranks if len(busiest.ranks) < case.point.ranks else ()
    return replace(cause, loss_s=most - mean, ranks=ranks, waits_in=())


def _sum(shares: Sequence[_Share]) -> float:
    return sum(share.seconds for share in shares)


def _cause(
    case: Case, symptom: str, metrics: tuple[str, ...], shares: Sequence[_Share], evidence: Evidence
) -> Cause:
    """One cause, placed where most of it lies."""
    place, own = next(_by_place(case, shares), (None, []))
    call = max(own, key=lambda share: share.seconds).site if own else None
    in_runtime = call is not None and (isinstance(call, DeviceOperation) or call.kind is Kind.ACCELERATOR_API)
    evidence = {
        **evidence,
        "region_s": _sum(own) if place and symptom in ("data_loader", "device_allocation") else None,
    }
    return Cause(
        symptom, metrics, _sum(shares), place, evidence, (), call.path if call and in_runtime else ()
    )


def _holder(case: Case, path: tuple[str, ...]) -> int:
    """The place for a path, which may be too short to be in the call tree."""
    rows = case.places.rows
    known = next((rows[path[:length]] for length in range(len(path), 0, -1) if path[:length] in rows), None)
    return NOWHERE if known is None else int(case.places.holder[known])


def _by_place(case: Case, shares: Sequence[_Share]) -> Iterator[tuple[Place | None, list[_Share]]]:
    """The functions that hold most of a loss. What is spread over a function's callees is that function's."""
    left = [(_holder(case, share.site.path), share) for share in shares if share.seconds > 0]
    for _ in range(_MAX_PLACES):
        if not left:
            return
        row = _deepest_holder(case, left)
        is_own = [
            each == row or (NOWHERE not in (row, each) and case.places.below[row, each]) for each, _ in left
        ]
        own = [share for (_, share), taken in zip(left, is_own, strict=True) if taken]
        left = [entry for entry, taken in zip(left, is_own, strict=True) if not taken]
        place, longest = case.place(row), max(own, key=lambda share: share.seconds).site
        if place and longest.file and place.path in (longest.path, longest.path[:-1]):
            place = replace(place, file=longest.file, line=longest.line)
        yield place, own


def _deepest_holder(case: Case, entries: Sequence[tuple[int, _Share]]) -> int:
    """The innermost place with a third of the loss in it and below it."""
    inclusive: Counter[int] = Counter()
    for row, share in entries:
        above = [
            each
            for each in range(row + 1)
            if case.places.below[each, row] and case.places.holder[each] == each
        ]
        inclusive.update(dict.fromkeys(above or [NOWHERE], share.seconds))
    least = sum(share.seconds for _, share in entries) / 3
    enough = [row for row, seconds in inclusive.items() if seconds >= least] or list(inclusive)
    innermost = [
        row
        for row in enough
        if row == NOWHERE
        or not any(case.places.below[row, each] for each in enough if each not in (row, NOWHERE))
    ]
    return max(innermost, key=inclusive.__getitem__)
