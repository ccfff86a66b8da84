"""The devices inside the focus: how busy they were while the host was there, and what it issued there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.call_tree import CallTree
from popassess.core.device import (
    Device,
    DeviceOperation,
    DeviceProbes,
    DeviceWork,
    HostActivity,
    HostSite,
    Issued,
    Kernel,
    OperationKind,
    OperationTotal,
    kernels_of,
)
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.metrics.attribution.places import is_import, is_operator
from popassess.metrics.focus import WHOLE_RUN_ONLY, Mask, is_named
from popassess.metrics.reduction.times import Times

MAX_OPERATIONS = 100  # by time, and as many again by number
MAX_HOST_ACTIVITIES = 200  # and as many again that belong to no function
_MIN_PROBES = 400  # in the focus, for a standard error of at most 0.025 in an efficiency
_TOO_SHORT = "the focus is too small a part of the run for device times: choose a longer region"


class _Activity(NamedTuple):
    functions: tuple[str, ...]
    call: tuple[str, ...]  # a runtime's call, an import or an operator, which stays when the path is cut
    kind: Kind
    asleep: bool


@dataclass(frozen=True)
class FocusedDevices:
    devices: tuple[Device, ...]
    kernels: tuple[Kernel, ...]
    work: DeviceWork | None = None
    gap: str | None = None  # why the times of `devices` are not those inside the focus


def measure_devices(times: Times) -> FocusedDevices:
    profile, detail = times.profile, times.profile.device_detail
    if detail is None:
        return FocusedDevices(
            profile.devices, profile.kernels, gap=WHOLE_RUN_ONLY if is_named(times.focus) else None
        )
    paths = set(times.selection.paths.tolist())
    issued = [each for each in detail.issued if each.site.path in paths]
    is_inside = np.array([*(site.path in paths for site in detail.sites), False])
    inside = [is_inside[probes.sites] for probes in detail.probes]
    if is_named(times.focus) and max(np.count_nonzero(each.any(axis=0)) for each in inside) < _MIN_PROBES:
        return FocusedDevices(profile.devices, kernels_of(issued), gap=_TOO_SHORT)
    runtime, copied = float(times.window.max()), [0] * len(profile.devices)
    for each in issued:
        copied[each.device] += each.bytes if each.kind is OperationKind.COPY else 0
    devices = tuple(
        _focused(device, probes, np.logical_or.reduce(ranks), runtime, size)
        for device, probes, ranks, size in zip(profile.devices, detail.probes, inside, copied, strict=True)
    )
    busy = [device.kernel_s + (device.exposed_transfer_s or 0) for device in devices]
    busiest = int(np.argmax(busy))
    idle_s = max(runtime - busy[busiest], 0.0)
    idle_shares = _idle_shares(profile.tree, detail.sites, detail.probes[busiest], inside[busiest])
    work = DeviceWork(
        totals={
            kind: OperationTotal.model_validate(_sums(own))
            for kind in OperationKind
            if (own := [each for each in issued if each.kind is kind])
        },
        operations=_operations(profile.tree, issued, [device.kernel_s for device in devices]),
        busiest_device=devices[busiest].name,
        idle_s=idle_s,
        while_idle=_activities(profile.tree, detail.sites, idle_s * idle_shares),
        steps=detail.steps,
    )
    return FocusedDevices((*devices, *_unused_gpus(times)), kernels_of(issued), work)


def _unused_gpus(times: Times) -> list[Device]:
    """The job holds and pays for them, so they count, as idle threads do."""
    profile = times.profile
    if not times.layout.complete or any(device.is_cpu for device in profile.devices):
        return []
    unused = range(len(profile.devices), profile.context.gpus or 0)
    idle = {"kernel_s": 0, "exposed_transfer_s": 0, "transfer_s": 0, "transfer_bytes": 0}
    return [Device.model_validate({"name": f"Device {number} (unused)", **idle}) for number in unused]


def _focused(device: Device, probes: DeviceProbes, inside: Mask, runtime: float, copied: int) -> Device:
    """The times stay exact unless a probe finds the device busy while all its ranks are elsewhere."""

    def share(is_busy: Mask) -> float:
        return float(inside[is_busy].mean()) if is_busy.any() else 1.0

    kernel, transfer = share(probes.in_kernel), share(probes.in_transfer)
    exposed = share(probes.in_transfer & ~probes.in_kernel)
    kernel_s = min(kernel * device.kernel_s, runtime)
    transfer_s = min(transfer * (device.transfer_s or 0), runtime)
    update = {
        "kernel_s": kernel_s,
        "exposed_transfer_s": min(exposed * (device.exposed_transfer_s or 0), transfer_s, runtime - kernel_s),
        "transfer_s": transfer_s,
        "transfer_bytes": copied,
        "estimated": device.estimated or min(kernel, transfer) < 1,
    }
    return device.model_copy(update=update)


def _sums(issued: Sequence[Issued]) -> dict[str, float]:
    return {name: sum(getattr(each, name) for each in issued) for name in OperationTotal.model_fields}


def _operations(
    tree: CallTree, issued: Iterable[Issued], kernel_s: Sequence[float]
) -> tuple[DeviceOperation, ...]:
    alike: dict[Issued, list[Issued]] = defaultdict(list)
    for each in issued:
        alike[each._replace(device=0, time_s=0, calls=0, bytes=0)].append(each)
    sums = {key: _sums(own) for key, own in alike.items()}
    fullest = int(np.argmax(kernel_s))
    for key, own in alike.items():
        on_fullest = sum(each.time_s for each in own if each.device == fullest)
        sums[key]["excess_s"] = on_fullest - sums[key]["time_s"] / len(kernel_s)
    by_time = sorted(sums, key=lambda key: -sums[key]["time_s"])
    by_calls = sorted(sums, key=lambda key: -sums[key]["calls"])
    kept = {*by_time[:MAX_OPERATIONS], *by_calls[:MAX_OPERATIONS]}
    return tuple(
        DeviceOperation.model_validate(
            key._asdict()
            | sums[key]
            | {"path": tree.names(key.site.path)[1:], "file": key.site.file, "line": key.site.line}
        )
        for key in by_time
        if key in kept
    )


def _idle_shares(tree: CallTree, sites: Sequence[HostSite], probes: DeviceProbes, inside: Mask) -> Floats:
    """By site, and then that of start and exit. Ranks that are inside the focus share a probe equally."""
    is_busy = probes.in_kernel | probes.in_transfer
    counted = inside & ~is_busy
    weights = counted / np.maximum(counted.sum(axis=0), 1)
    is_between = np.logical_or.accumulate(is_busy) & np.logical_or.accumulate(is_busy[::-1])[::-1]
    in_no_function = np.array([*(_is_in_no_function(tree, site.path) for site in sites), False])
    where = np.where(in_no_function[probes.sites] & ~is_between, len(sites), probes.sites)
    shares = np.bincount(where[counted], weights[counted], len(sites) + 1)
    return np.asarray(shares / max(shares.sum(), 1), np.float64)


def _is_in_no_function(tree: CallTree, path: int) -> bool:
    return bool(tree.parent[path] == 0) and tree.regions[tree.region[path]].name == NOT_BROKEN_DOWN


def _activities(tree: CallTree, sites: Sequence[HostSite], seconds: Floats) -> tuple[HostActivity, ...]:
    """Each path is placed at the line on which it spends most."""
    sums: dict[_Activity, float] = defaultdict(float)
    places: dict[_Activity, HostSite] = {}
    for index in np.argsort(-seconds[:-1], kind="stable")[: np.count_nonzero(seconds[:-1])].tolist():
        site = sites[index]
        names, kind = tree.names(site.path)[1:], tree.regions[tree.region[site.path]].kind
        if imports := [depth for depth, name in enumerate(names) if is_import(name)]:
            key = _Activity(names[: imports[0]], names[imports[0] : imports[0] + 1], Kind.USEFUL, False)
        else:
            depth = len(names) - (kind is not Kind.USEFUL)
            key = _Activity(names[:depth], names[depth:], kind, site.asleep)
            places.setdefault(key, site)
        sums[key] += float(seconds[index])
    _move_short_paths_up(sums, float(seconds.sum()) / MAX_HOST_ACTIVITIES)
    activities = [
        HostActivity(
            path=key.functions + key.call,
            file=places[key].file if key in places else "",
            line=places[key].line if key in places else None,
            kind=key.kind,
            asleep=key.asleep,
            time_s=time_s,
        )
        for key, time_s in sums.items()
    ]
    if outside_s := float(seconds[-1]):
        outside = HostActivity(
            path=(NOT_BROKEN_DOWN,), kind=Kind.USEFUL, at_start_or_exit=True, time_s=outside_s
        )
        activities.append(outside)
    return tuple(sorted(activities, key=lambda each: -each.time_s)[: 2 * MAX_HOST_ACTIVITIES])


def _move_short_paths_up(sums: dict[_Activity, float], least_s: float) -> None:
    """A Python program's time is spread over thousands of paths, and none of it may be lost."""
    if len(sums) <= MAX_HOST_ACTIVITIES:
        return
    for depth in range(max(len(key.functions) for key in sums), 0, -1):
        for key in [key for key in sums if len(key.functions) == depth and sums[key] < least_s]:
            *above, last = key.functions
            call = (last,) if key.kind is Kind.USEFUL and is_operator(last) else key.call
            sums[key._replace(functions=tuple(above), call=call)] += sums.pop(key)
