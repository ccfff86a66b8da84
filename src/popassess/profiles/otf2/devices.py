"""Kernels and transfers on accelerator streams."""

from collections import Counter
from pathlib import Path

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.device import Device, Kernel
from popassess.profiles.intervals import device_from_intervals
from popassess.profiles.otf2 import callbacks
from popassess.profiles.otf2.call_paths import FLUSH, IDLE, regions_of
from popassess.profiles.otf2.definitions import Accelerator, Definitions, Location
from popassess.profiles.otf2.events import EventReader
from popassess.profiles.otf2.requests import Requests

_NOT_KERNELS = ("artificial", "data transfer", "rma", "allocate", "deallocate", "reallocate", "task wait")
_TRANSFERS = ("data transfer", "rma")

DeviceActivity = tuple[tuple[Device, ...], tuple[Kernel, ...]]


def read_devices(anchor: Path, definitions: Definitions, reader: EventReader) -> DeviceActivity:
    reader.open(anchor, [stream for device in definitions.accelerators for stream in device.streams])
    streams = _Streams(reader, definitions)
    return tuple(map(streams.device, definitions.accelerators)), streams.kernels()


class _Streams:
    """Reads one device after another, and sums the kernels of all."""

    def __init__(self, reader: EventReader, definitions: Definitions) -> None:
        self._reader = reader
        self._definitions = definitions
        self._requests = Requests(
            begin=[callbacks.TRANSFER_BEGIN], end=[callbacks.TRANSFER_END], fast=reader.is_compiled
        )
        roles = [(number, each.role) for number, each in definitions.regions.items()]
        self._not_kernels = [FLUSH, *(region for region, role in roles if role in _NOT_KERNELS)]
        self._transfers = [region for region, role in roles if role in _TRANSFERS]
        self._seconds: dict[str, float] = {}
        self._calls: Counter[str] = Counter()

    def device(self, accelerator: Accelerator) -> Device:
        kernels, transfers, sizes = zip(*map(self._stream, accelerator.streams), strict=True)
        copies = np.concatenate(transfers)
        # Score-P records copies only when asked to, so none in the trace does not mean that none were made.
        return device_from_intervals(
            accelerator.name, np.concatenate(kernels), copies if len(copies) else None, sum(sizes) or None
        )

    def kernels(self) -> tuple[Kernel, ...]:
        longest = sorted(self._seconds.items(), key=lambda kernel: -kernel[1])
        return tuple(Kernel(name=name, time_s=seconds, calls=self._calls[name]) for name, seconds in longest)

    def _stream(self, location: Location) -> tuple[Floats, Floats, int]:
        """The intervals of its kernels and of its transfers, and the bytes transferred."""
        wanted = [callbacks.EVENT, callbacks.REQUEST, callbacks.SENT]
        parts = [(b.columns[wanted], b.time, b.path) for b in self._reader.batches(location, worker=True)]
        if not parts:
            return np.empty((0, 2)), np.empty((0, 2)), 0
        (event, request, size), time, path = (
            np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)
        )
        interval = np.column_stack([time[:-1], time[1:]])
        region = self._reader.paths.region[path[:-1]]
        busy = path[:-1] != IDLE
        computing = busy & ~np.isin(region, self._not_kernels)

        used, kernel = np.unique(region[computing], return_inverse=True)
        seconds = np.bincount(kernel, np.diff(time)[computing])
        calls = np.bincount(kernel, event[:-1][computing] == callbacks.ENTER)
        for index, named in enumerate(regions_of(used, self._definitions.regions)):
            name = named.name.removeprefix("$")
            self._seconds[name] = self._seconds.get(name, 0.0) + float(seconds[index])
            self._calls[name] += int(calls[index])

        begins, ends = event == callbacks.TRANSFER_BEGIN, event == callbacks.TRANSFER_END
        began = self._requests.partners(event.astype(np.int32), np.ascontiguousarray(request))[ends]
        copies = np.column_stack([time[began], time[ends]])
        transfers = np.concatenate([copies, interval[busy & np.isin(region, self._transfers)]])
        return interval[computing], transfers, sum(size[begins].clip(min=0).tolist())
