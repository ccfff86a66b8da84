"""One trace file's complete events, as columns of numbers."""

import re
import zlib
from array import array
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from popassess.core.arrays import Ints
from popassess.core.call_tree import Region
from popassess.core.device import Direction, OperationKind
from popassess.core.errors import ProfileError
from popassess.profiles.pytorch import regions
from popassess.profiles.pytorch.stream import MAX_BYTES, SHORTEN, TraceStream, open_text, printable, too_large

MAX_EVENTS = 10_000_000
MAX_NAMES = 200_000
_MAX_MICROSECONDS = 9e15  # so that nanoseconds fit 64 bits
_LONGEST_MICROSECONDS = 1e12  # eleven days
_OPERATIONS = {
    **dict.fromkeys(("kernel", "Kernel"), OperationKind.KERNEL),
    **dict.fromkeys(("gpu_memcpy", "Memcpy"), OperationKind.COPY),
    **dict.fromkeys(("gpu_memset", "Memset"), OperationKind.MEMSET),
}
_COLLECTIVE_KERNEL = re.compile(r"(void )?(nccl|rccl|msccl)")
_COPY = re.compile(r"Memcpy ([HDAPMS])(?:to|2)([HDAPMS])")  # host, device, array, peer, Intel's two others
_ON_HOST = "HM"

Thread = tuple[Any, Any]  # pid and tid


class Operation(NamedTuple):
    """What like operations of one device have in common."""

    device: str
    kind: OperationKind
    name: str
    direction: Direction | None
    pageable: bool


@dataclass
class Events:
    """Times are nanoseconds after `origin_us`."""

    path: Path
    header: dict[str, Any] = field(default_factory=dict)
    origin_us: float = 0.0
    start: int = 0
    end: int = 0
    regions: list[Region] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    # A row holds start, end, region and correlation id; on a device, the operation in its place, and bytes.
    threads: dict[Thread, Ints] = field(default_factory=dict)
    on_devices: Ints = field(default_factory=lambda: np.zeros((0, 5), np.int64))
    steps: dict[int, Thread] = field(default_factory=dict)
    categories: Counter[str] = field(default_factory=Counter)
    operators: set[Region] = field(default_factory=set)


def read_events(path: Path) -> Events:
    if path.stat().st_size > MAX_BYTES:
        raise too_large(path)
    with open_text(path) as file:
        stream = TraceStream(path, file)
        collector = _Collector(stream)
        for event in stream.events():
            try:
                if event["ph"] == "X":
                    collector.add(event)
            except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
                cause = f"has no {error}" if isinstance(error, KeyError) else "has an impossible value"
                raise stream.damaged(f"the event that ends there {cause}") from error
    return collector.events()


class _Collector:
    def __init__(self, stream: TraceStream) -> None:
        self._stream, self._events = stream, Events(stream.path, stream.header)
        self._threads: dict[Thread, array[int]] = {}
        self._on_devices = array("q")
        self._numbers: dict[tuple[str, str, Any], int] = {}
        self._count = 0

    def add(self, event: dict[str, Any]) -> None:
        """Times are microseconds, whatever `displayTimeUnit` says."""
        events, category, at, length = self._events, event.get("cat", ""), event["ts"], event["dur"]
        if not (abs(at) < _MAX_MICROSECONDS and length < _LONGEST_MICROSECONDS):
            raise ValueError(at)
        # The first lasts until the profiler has been torn down, and the second was never given its times.
        if category == "Trace" or not (at or length):
            return
        if not self._count:
            events.origin_us = at
        self._count += 1
        if self._count > MAX_EVENTS:
            raise ProfileError(f"{events.path} is past the limit of {MAX_EVENTS:,} events.", SHORTEN)
        start = round((at - events.origin_us) * 1000)
        end = start + max(round(length * 1000), 0)
        if start < events.start:
            events.start = start
        if end > events.end:
            events.end = end
        events.categories[category] += 1
        if category in regions.HOST:
            self._add_host(event, category, start, end)
        elif category in _OPERATIONS:
            details = event.get("args", {})
            number = self._number(category, event["name"], details.get("device", event["pid"]))
            size = max(int(details.get("bytes", 0)), 0)
            self._on_devices.extend((start, end, number, int(details.get("correlation", -1)), size))

    def _add_host(self, event: dict[str, Any], category: str, start: int, end: int) -> None:
        name, thread = event["name"], (event["pid"], event["tid"])
        if name.startswith("<built-in ") and not name.startswith("<built-in method wait "):
            return  # each object's address makes another name
        number = self._number(category, name, None)
        if number >= 0:
            correlation = int(event.get("args", {}).get("correlation", -1))
            if thread not in self._threads:
                self._check_names()
                self._threads[thread] = array("q")
            self._threads[thread].extend((start, end, number, correlation))
        elif step := regions.STEP.fullmatch(name):
            self._events.steps[int(step[1])] = thread

    def _number(self, category: str, name: str, device: Any) -> int:
        if (number := self._numbers.get((category, name, device))) is not None:
            return number
        self._check_names()
        events, number = self._events, -1
        if category in _OPERATIONS:
            number = len(events.operations)
            events.operations.append(_operation(str(device)[:20], _OPERATIONS[category], printable(name)))
        elif region := regions.region_of(category, printable(name)):
            number = len(events.regions)
            events.regions.append(region)
            if category in regions.OPERATORS:
                events.operators.add(region)
        self._numbers[category, name, device] = number
        return number

    def _check_names(self) -> None:
        if len(self._numbers) + len(self._threads) >= MAX_NAMES:
            raise ProfileError(
                f"{self._events.path} is past the limit of {MAX_NAMES:,} different names.",
                "Leave counters out of the names that record_function is given.",
            )

    def events(self) -> Events:
        events = self._events
        if not self._threads and not self._on_devices:
            raise ProfileError(
                f"{events.path} holds no operators and no kernels.",
                "Check that the schedule has active steps, and that the loop calls the profiler's step().",
            )
        if events.end - events.start > 1000 * _LONGEST_MICROSECONDS:
            raise self._stream.damaged("the times of its events lie weeks apart")
        for thread, rows in self._threads.items():
            events.threads[thread] = np.frombuffer(rows, np.int64).reshape(-1, 4)
        events.on_devices = np.frombuffer(self._on_devices, np.int64).reshape(-1, 5)
        return events


def _operation(device: str, kind: OperationKind, name: str) -> Operation:
    if kind is OperationKind.COPY:
        return Operation(device, kind, "", _direction(name), "Pageable" in name)
    if kind is OperationKind.MEMSET:
        return Operation(device, kind, "", None, False)
    kind = OperationKind.COMMUNICATION if _COLLECTIVE_KERNEL.match(name) else kind
    if len(name) > regions.MAX_NAME:  # kernels that differ only after the cut keep different names
        name = f"{name[: regions.MAX_NAME]}... #{zlib.crc32(name.encode()):x}"
    return Operation(device, kind, name, None, False)


def _direction(name: str) -> Direction | None:
    if (ends := _COPY.match(name)) is None:
        return None
    if ends[1] == "P":
        return Direction.BETWEEN_DEVICES
    if ends[1] in _ON_HOST:
        return Direction.WITHIN_HOST if ends[2] in _ON_HOST else Direction.TO_DEVICE
    return Direction.TO_HOST if ends[2] in _ON_HOST else Direction.WITHIN_DEVICE
