"""The devices inside the focus: how busy they were while the host was there, and what it issued there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
    HostSite,
    Issued,
    Kernel,
    OperationKind,
    OperationTotal,
    kernels_of,
)
from popassess.core.kind import Kind
from popassess.metrics.focus import WHOLE_RUN_ONLY, Mask, is_named
from popassess.metrics.reduction.device_idle import host_activities, idle_seconds, probes_by_site
from popassess.metrics.reduction.times import Times

MAX_OPERATIONS = 100  # by time, and as many again by number
_MIN_PROBES = 400  # in the focus, for a standard error of at most 0.025 in an efficiency
_TOO_SHORT = "the focus is too small a part of the run for device times: choose a longer region"
_OTHER_THREAD = "device times follow the main thread, which is not in the focus: assess the whole run"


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
        gap = _OTHER_THREAD if all(each.from_other_threads for each in detail.probes) else _TOO_SHORT
        return FocusedDevices(profile.devices, kernels_of(issued), gap=gap)
    runtime, copied = float(times.window.max()), [0] * len(profile.devices)
    for each in issued:
        copied[each.device] += each.bytes if each.kind is OperationKind.COPY else 0
    devices = tuple(
        _focused(device, probes, np.logical_or.reduce(ranks), runtime, size)
        for device, probes, ranks, size in zip(profile.devices, detail.probes, inside, copied, strict=True)
    )
    busy = [device.kernel_s + (device.exposed_transfer_s or 0) for device in devices]
    busiest = int(np.argmax(busy))
    device, probes = devices[busiest], detail.probes[busiest]
    main = times.layout.main[np.isin(profile.rank[times.layout.main], device.ranks)]
    idle = idle_seconds(profile, detail.sites, probes, inside[busiest], max(runtime - busy[busiest], 0), main)
    exposed = probes_by_site(detail.sites, probes, inside[busiest] & probes.in_transfer & ~probes.in_kernel)
    exposed *= (device.exposed_transfer_s or 0) / max(exposed.sum(), 1)
    awaited = _awaited(profile.tree, detail, busiest, exposed)
    work = DeviceWork(
        totals={
            kind: OperationTotal.model_validate(_sums(own))
            for kind in OperationKind
            if (own := [each for each in issued if each.kind is kind])
        },
        operations=_operations(profile.tree, issued, [each.kernel_s for each in devices], busiest, awaited),
        busiest_device=device.name,
        idle_s=float(idle.sum()),
        while_idle=host_activities(profile.tree, detail.sites, idle),
        steps=detail.steps,
        from_other_threads=probes.from_other_threads,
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
    tree: CallTree,
    issued: Iterable[Issued],
    kernel_s: Sequence[float],
    busiest: int,
    awaited: Mapping[HostSite, float],
) -> tuple[DeviceOperation, ...]:
    alike: dict[Issued, list[Issued]] = defaultdict(list)
    for each in issued:
        alike[each._replace(device=0, time_s=0, calls=0, bytes=0)].append(each)
    sums = {key: _sums(own) for key, own in alike.items()}
    fullest = int(np.argmax(kernel_s))
    for key, own in alike.items():
        on_fullest = sum(each.time_s for each in own if each.device == fullest)
        sums[key]["excess_s"] = on_fullest - sums[key]["time_s"] / len(kernel_s)
        if key.kind is not OperationKind.KERNEL:
            on_busiest = sum(each.time_s for each in own if each.device == busiest)
            sums[key]["awaited_s"] = on_busiest * awaited.get(key.site, 0)
    by_time = sorted(sums, key=lambda key: -sums[key]["time_s"])
    by_calls = sorted(sums, key=lambda key: -sums[key]["calls"])
    kept = {*by_time[:MAX_OPERATIONS], *by_calls[:MAX_OPERATIONS]}
    return tuple(
        DeviceOperation.model_validate(
            key._asdict()
            | sums[key]
            | {
                "path": tree.names(key.site.path)[1:],
                "file": key.site.own_line[0],
                "line": key.site.own_line[1],
            }
        )
        for key in by_time
        if key in kept
    )


def _awaited(tree: CallTree, detail: DeviceDetail, device: int, exposed: Floats) -> dict[HostSite, float]:
    """The part of each site's transfers that was waited for, from the `exposed` seconds at the host's sites.

    A copy that blocks has its own call's seconds. The others share those of their function's other calls.
    """
    moving: dict[HostSite, float] = defaultdict(float)
    for each in detail.issued:
        if each.device == device and each.kind is not OperationKind.KERNEL:
            moving[each.site] += each.time_s
    awaited, waits = dict.fromkeys(moving, 0.0), np.zeros(len(tree.parent))
    for index in np.flatnonzero(exposed).tolist():
        if (site := detail.sites[index]) in moving:
            awaited[site] = min(exposed[index], moving[site])
        elif tree.regions[tree.region[site.path]].kind is Kind.ACCELERATOR_API:
            waits[tree.parent[site.path]] += exposed[index]
    left = np.zeros(len(waits))
    for site, seconds in moving.items():
        left[tree.parent[site.path]] += seconds - awaited[site]
    share = np.minimum(waits, left) / np.where(left > 0, left, 1)
    return {
        site: (seconds + (moving[site] - seconds) * share[tree.parent[site.path]]) / moving[site]
        for site, seconds in awaited.items()
        if moving[site]
    }
