"""Why devices stand idle or wait for data, and in which of the host's functions that is decided."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from popassess.core.device import DeviceOperation, DeviceWork, Direction, HostActivity, OperationKind
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.metrics.attribution.places import NOWHERE, has_own_source
from popassess.metrics.diagnosis.case import MIN_EXPLAINED, Case, Cause, Evidence, Place
from popassess.metrics.diagnosis.device_losses import (
    WAITS,
    Losses,
    Reason,
    Share,
    fetches_a_result,
    holder_of,
    launches_and_length,
    loop_calls,
    measured_ranks,
    sort_losses,
    total_s,
)
from popassess.metrics.diagnosis.file_io import IMPORTS

DEVICE_SETUP = "device_setup"
_ORCHESTRATION = ("device_orchestration_efficiency",)
_COMMUNICATION = ("device_communication_efficiency",)
_WAITING = ("imbalance", "serialisation", "communication", "transfer", "latency", "bandwidth")
_LAUNCHES_FOR_A_SYNC = 20  # with more, the queue stays full
_SURELY_NAMED = 0.02  # of the runtime, however small a part of its loss that is


def with_devices(case: Case, host: list[Cause]) -> list[Cause]:
    """The devices' causes, and the host's less what is only their symptom."""
    work = case.point.device_work
    if work is None or Quantity.DEVICE_BUSY_MAX not in case.values:
        return host
    losses = sort_losses(case, work)
    uneven = _imbalance(case, work)
    kept, unexplained = [], uneven.loss_s
    for cause in sorted(host, key=lambda each: -each.loss_s):
        # Ranks wait for the one whose device has more work.
        if cause.symptom == "imbalance" and cause.loss_s <= 2 * unexplained:
            uneven, unexplained = (
                replace(uneven, waits_in=uneven.waits_in or cause.waits_in),
                unexplained - cause.loss_s,
            )
        elif cause.symptom not in ("other_runtime", IMPORTS):
            kept.append(_unless_hidden(cause, work, losses))
    # While the devices run kernels, the host's waiting and its I/O cost nothing.
    room_s = case.values[Quantity.RUNTIME] - case.values.get(Quantity.KERNEL_MEAN, 0)
    room_s -= total_s(losses[Reason.SETUP])
    kept = _limited(kept, _is_waiting, room_s)
    kept = _limited(kept, _is_own_io, total_s(losses[Reason.OTHER]))
    return [
        *kept,
        uneven,
        *_transfers(case, losses),
        _latency(case, work, losses),
        *_idle_host(case, work, losses),
    ]


def _unless_hidden(cause: Cause, work: DeviceWork, losses: Losses) -> Cause:
    """A function costs at most the time in which the device is idle during it, or waits for another rank."""
    if cause.region is None or work.from_other_threads:
        return cause
    name = cause.region.name  # a cause sums all the paths that lead to its function
    during_s = sum(each.time_s for each in work.while_idle if name in each.path)
    elsewhere = [share for share in losses[Reason.OTHER] if name not in share.site.path]
    waiting_s = total_s([*elsewhere, *losses[Reason.COLLECTIVE]]) if _is_waiting(cause) else 0
    return replace(cause, loss_s=min(cause.loss_s, during_s + waiting_s))


def _limited(causes: list[Cause], is_chosen: Callable[[Cause], bool], room_s: float) -> list[Cause]:
    """Shrinks the chosen causes alike, until together they fit."""
    lost_s = sum(max(cause.loss_s, 0) for cause in causes if is_chosen(cause))
    share = min(max(room_s, 0) / lost_s, 1) if lost_s else 1
    return [replace(cause, loss_s=cause.loss_s * share) if is_chosen(cause) else cause for cause in causes]


def _is_own_io(cause: Cause) -> bool:
    return cause.symptom.startswith("io") and not _is_waiting(cause)


def _is_waiting(cause: Cause) -> bool:
    return bool(cause.waits_in) or cause.symptom in _WAITING


def _transfers(case: Case, losses: Losses) -> Iterator[Cause]:
    """The time of transfers that no kernel hides, and that in which the host prepares them."""
    for place, own in _by_place(case, losses[Reason.COPY]):
        issued = [share.site for share in own if isinstance(share.site, DeviceOperation)]
        yield Cause("device_transfer", _COMMUNICATION, total_s(own), place, _copy_evidence(case, issued))
    yield _cause(case, "device_collectives", _COMMUNICATION, losses[Reason.COLLECTIVE], {})


def _copy_evidence(case: Case, copies: Sequence[DeviceOperation]) -> Evidence:
    seconds = sum(each.time_s for each in copies)
    if not seconds:
        return {}
    directions = {each.direction for each in copies if each.time_s > seconds / 10}
    return {
        "transfer_bytes": sum(each.bytes for each in copies) or None,
        "copies": round(sum(each.calls for each in copies) / measured_ranks(case)),
        "pageable_share": sum(each.time_s for each in copies if each.pageable) / seconds,
        "direction": "both"
        if {Direction.TO_DEVICE, Direction.TO_HOST} <= directions
        else copies[0].direction,
        "kernel_s": case.values.get(Quantity.KERNEL_MEAN),
    }


def _latency(case: Case, work: DeviceWork, losses: Losses) -> Cause:
    """A launch costs its latency when the queue is empty: after each wait, or always if kernels are tiny."""
    launches, kernel_s = launches_and_length(case, work)
    waits = sum(call.visits or 0 for call in case.of(Kind.ACCELERATOR_API) if WAITS.search(call.name))
    fetches = sum(each.calls for each in work.operations if fetches_a_result(each, work))
    syncs = max(waits, fetches) / measured_ranks(case)
    evidence: Evidence = {"launches": round(launches), "mean_kernel_s": kernel_s}
    if syncs >= max(loop_calls(work), launches / _LAUNCHES_FOR_A_SYNC):
        evidence = {**evidence, "syncs": round(syncs)}
        cause = _cause(case, "device_sync", _ORCHESTRATION, losses[Reason.SYNC], evidence)
    else:
        kernels = [each for each in work.operations if each.kind is OperationKind.KERNEL]
        most = max(kernels, key=lambda each: each.calls, default=None)
        evidence = {**evidence, "kernel": most.name if most else None}
        cause = _cause(case, "device_launches", _ORCHESTRATION, losses[Reason.LAUNCH], evidence)
    return replace(cause, loss_s=total_s(losses[Reason.LAUNCH]) + total_s(losses[Reason.SYNC]))


def _idle_host(case: Case, work: DeviceWork, losses: Losses) -> Iterator[Cause]:
    values = case.values
    evidence = {
        "idle_s": values[Quantity.RUNTIME] - values[Quantity.DEVICE_BUSY_MAX],
        "kernel_s": values.get(Quantity.KERNEL_MEAN),
    }
    if work.from_other_threads:
        unseen = {**evidence, "issued_by": "other_threads"}
        yield Cause("device_idle", _ORCHESTRATION, total_s(losses[Reason.HOST]), None, unseen)
    else:
        for place, own in _by_place(case, losses[Reason.HOST]):
            yield Cause("device_idle", _ORCHESTRATION, total_s(own), place, evidence)
    yield _cause(case, "data_loader", _ORCHESTRATION, losses[Reason.LOADER], evidence)
    yield _cause(case, "device_allocation", _ORCHESTRATION, losses[Reason.ALLOCATION], evidence)
    yield Cause(DEVICE_SETUP, _ORCHESTRATION, total_s(losses[Reason.SETUP]), None, evidence)


def _imbalance(case: Case, work: DeviceWork) -> Cause:
    most, devices = case.values[Quantity.KERNEL_MAX], case.point.devices
    mean = case.values.get(Quantity.KERNEL_MEAN, most)
    busiest = max(devices, key=lambda device: device.kernel_s)
    kernels = [each for each in work.operations if each.kind is OperationKind.KERNEL]
    heaviest = max(kernels, key=lambda each: each.excess_s, default=None)
    sharing = [len(device.ranks) for device in devices]
    is_crowded = len(busiest.ranks) > min(sharing)  # then the placement is at fault, and no code
    evidence: Evidence = {
        "device": busiest.name,
        "max_s": most,
        "mean_s": mean,
        "device_ranks": len(busiest.ranks) if is_crowded else None,
        "unused_devices": sharing.count(0) or None,
        "kernel": heaviest.name if heaviest else None,
    }
    excess = [] if is_crowded else [Share(each, each.excess_s) for each in kernels]
    cause = _cause(case, "device_imbalance", ("device_load_balance",), excess, evidence)
    ranks = busiest.ranks if len(busiest.ranks) < case.point.ranks else ()
    return replace(cause, loss_s=most - mean, ranks=ranks, waits_in=())


def _cause(
    case: Case, symptom: str, metrics: tuple[str, ...], shares: Sequence[Share], evidence: Evidence
) -> Cause:
    """One cause, placed where most of it lies."""
    place, own = max(_by_place(case, shares), key=lambda each: total_s(each[1]), default=(None, []))
    call = max(own, key=lambda share: share.seconds).site if own else None
    in_runtime = call is not None and (isinstance(call, DeviceOperation) or call.kind is Kind.ACCELERATOR_API)
    evidence = {
        **evidence,
        "region_s": total_s(own) if place and symptom in ("data_loader", "device_allocation") else None,
    }
    return Cause(
        symptom, metrics, total_s(shares), place, evidence, (), call.path if call and in_runtime else ()
    )


def _by_place(case: Case, shares: Sequence[Share]) -> Iterator[tuple[Place | None, list[Share]]]:
    """The functions that hold much of a loss, and then all the rest, which has no place."""
    entries = [(holder_of(case, share.site.path), share) for share in shares if share.seconds > 0]
    least = MIN_EXPLAINED * sum(share.seconds for _, share in entries)
    rest = [share for row, share in entries if row == NOWHERE]
    left = [(row, share) for row, share in entries if row != NOWHERE]
    while left:
        holder = _deepest_holder(case, left)
        is_below = case.places.below[holder]
        own = [share for row, share in left if is_below[row]]
        left = [(row, share) for row, share in left if not is_below[row]]
        place, longest = case.place(holder), max(own, key=lambda share: share.seconds).site
        if place is None or total_s(own) < min(least, _SURELY_NAMED * case.values[Quantity.RUNTIME]):
            rest += own
        elif longest.file and _is_line_in(case, place, longest):
            yield replace(place, file=longest.file, line=longest.line), own
        else:
            yield place, own
    if rest:
        yield None, rest


def _is_line_in(case: Case, place: Place, site: HostActivity | DeviceOperation) -> bool:
    """A site's line is that of its innermost function which is not a library's."""
    deeper = (case.places.rows.get(site.path[:end]) for end in range(len(place.path) + 1, len(site.path) + 1))
    has_own_callee = any(row is not None and has_own_source(case.places.tree[row]) for row in deeper)
    return site.file == place.file and not has_own_callee


def _deepest_holder(case: Case, entries: Sequence[tuple[int, Share]]) -> int:
    """The innermost place with a third of the loss in it and below it, or else the place with most."""
    below, holder = case.places.below, case.places.holder
    own = np.bincount([row for row, _ in entries], [share.seconds for _, share in entries], len(holder))
    inclusive = (below @ own) * (holder == np.arange(len(holder)))
    enough = inclusive >= min(own.sum() / 3, inclusive.max())
    innermost = enough & (below[:, enough].sum(axis=1) == 1)
    return int((inclusive * innermost).argmax())
