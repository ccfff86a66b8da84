"""Devices and kernels, from the accelerator streams of a profile."""

import re
from dataclasses import dataclass

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.device import Device, Kernel
from popassess.core.kind import Kind
from popassess.profiles.cube.file import CubeFile

_LAUNCH = re.compile(r"clEnqueue(NDRangeKernel|Task)$|(cu|cuda|hip)\w*Launch(Kernel|CooperativeKernel|$)")
_RECORDED_SHARE = 0.99
_NO_STREAMS = (
    "the profile has accelerator calls and no device streams: "
    "run again with `kernel` in SCOREP_CUDA_ENABLE, SCOREP_HIP_ENABLE or SCOREP_OPENCL_ENABLE"
)


@dataclass(frozen=True)
class DeviceActivity:
    devices: tuple[Device, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    gap: str = ""  # why a program that used a device has no device times


def read_devices(cube: CubeFile) -> DeviceActivity:
    regions, devices = cube.tree.regions, cube.system.devices
    if not devices:
        uses_device = any(region.kind is Kind.ACCELERATOR_API for region in regions)
        return DeviceActivity(gap=_NO_STREAMS if uses_device else "")
    streams = np.concatenate(list(devices.values()))
    time = cube.values("time", streams)
    is_kernel = np.array([role not in ("artificial", "data transfer") for role in cube.anchor.roles])
    seconds = _by_region(cube, "time", streams) * is_kernel
    calls = _by_region(cube, "visits", streams) * is_kernel
    is_launch = np.array([_LAUNCH.match(region.name) is not None for region in regions])
    # One launch can pass through two layers of API, so the busiest call is the lower bound.
    launches = (_by_region(cube, "visits", cube.system.columns) * is_launch).max()
    if seconds.max() <= 0 or calls.sum() < _RECORDED_SHARE * launches:
        return DeviceActivity(gap=_lost(int(launches), int(calls.sum())))

    by_stream = time.total(np.flatnonzero(is_kernel[cube.tree.region]))
    by_device = np.split(by_stream, np.cumsum([len(columns) for columns in devices.values()])[:-1])
    return DeviceActivity(
        devices=tuple(
            Device(
                name=name, kernel_s=float(busy.sum()), streams_merged=bool(np.count_nonzero(busy > 1e-9) <= 1)
            )
            for name, busy in zip(devices, by_device, strict=True)
        ),
        kernels=tuple(
            Kernel(
                name=regions[at].name.removeprefix("$"),
                time_s=float(seconds[at]),
                calls=int(calls[at]) or None,
            )
            for at in np.argsort(-seconds)
            if seconds[at] > 0
        ),
    )


def _by_region(cube: CubeFile, metric: str, columns: Ints) -> Floats:
    count = len(cube.tree.regions)
    if not cube.has(metric):
        return np.zeros(count)
    return np.bincount(cube.tree.region, cube.values(metric, columns).survey().by_path, count).astype(float)


def _lost(launches: int, recorded: int) -> str:
    if not launches:
        return "no kernel was recorded: check that SCOREP_CUDA_ENABLE or its like includes `kernel`"
    return (
        f"Score-P recorded {recorded:,} of {launches:,} kernel launches, so the device's time is unknown: "
        "see its warnings (it loses OpenCL kernels that have their own cl_event, and those past its buffer)"
    )
