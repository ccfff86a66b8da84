"""The devices inside the focus: how busy they were while the host was there, and what it issued there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.call_tree import CallTree
from popassess.core.device import (
    Device,
    DeviceDetail,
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
from popassess.metrics.focus import WHOLE_RUN_ONLY, Mask, is_named
from popassess.metrics.reduction.times import Times

MAX_OPERATIONS = 100  # by time, and as many again by number
MAX_HOST_ACTIVITIES = 100
_MIN_PROBES = 400  # in the focus, for a standard error of at most 0.025 in an efficiency
_TOO_SHORT = "the focus is too small a part of the run for device times: choose a longer region"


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
    work = DeviceWork(
        totals={
            kind: OperationTotal.model_validate(_sums(own))
            for kind in OperationKind
            if (own := [each for each in issued if each.kind is kind])
        },
        operations=_operations(profile.tree, issued, [device.kernel_s for device in devices]),
        busiest_device=devices[busiest].name,
        idle_s=idle_s,
        while_idle=_activities(
            profile.tree, detail.sites, idle_s * _idle_shares(detail, detail.probes[busiest], inside[busiest])
        ),
    )
    return FocusedDevices(devices, kernels_of(issued), work)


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


def _idle_shares(detail: DeviceDetail, probes: DeviceProbes, inside: Mask) -> Floats:
    """By site. The ranks that are inside the focus at a probe share it equally."""
    counted = inside & ~probes.in_kernel & ~probes.in_transfer
    weights = counted / np.maximum(counted.sum(axis=0), 1)
    shares = np.bincount(probes.sites[counted], weights[counted], len(detail.sites))
    return np.asarray(shares / max(shares.sum(), 1), np.float64)


def _activities(tree: CallTree, sites: Sequence[HostSite], seconds: Floats) -> tuple[HostActivity, ...]:
    """Each path is placed at the line on which it spends most."""
    sums: dict[tuple[int, bool], float] = defaultdict(float)
    places: dict[tuple[int, bool], HostSite] = {}
    for index in np.argsort(-seconds, kind="stable")[: np.count_nonzero(seconds)].tolist():
        site = sites[index]
        sums[site.path, site.asleep] += float(seconds[index])
        places.setdefault((site.path, site.asleep), site)
    return tuple(
        HostActivity(
            path=tree.names(site.path)[1:],
            file=site.file,
            line=site.line,
            kind=tree.regions[tree.region[site.path]].kind,
            asleep=site.asleep,
            time_s=sums[site.path, site.asleep],
        )
        for site in map(places.__getitem__, sorted(sums, key=lambda key: -sums[key])[:MAX_HOST_ACTIVITIES])
    )
