"""The ranks' accelerators as physical devices. Ranks that share one are merged on the time of day."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from popassess.collector.rank_file import (
    COPY_AGAIN,
    DEVICE_COLUMNS,
    Activity,
    DeviceTables,
    Flag,
    FrameType,
    Probes,
    Process,
    RankFile,
    StandFlag,
    Table,
    frame_parts,
)
from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import Region
from popassess.core.device import (
    Device,
    DeviceDetail,
    DeviceProbes,
    Direction,
    HostSite,
    Issued,
    OperationKind,
)
from popassess.core.errors import ProfileError
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.core.quantity import Quantity
from popassess.profiles.builtin.call_paths import OFF_PATH, ROOT_PATH, CallPaths
from popassess.profiles.builtin.frames import is_own_file
from popassess.profiles.builtin.limits import Limit
from popassess.profiles.intervals import device_from_intervals

DEVICE_TIMES = (Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX, Quantity.DEVICE_BUSY_MAX)
_KINDS, _DIRECTIONS = tuple(OperationKind), (None, *Direction)  # in the order of devices.h
_MAX_PROBES, _MAX_PROBES_IN_RUN = 2**16, 2**24
_LATE = 0.001  # of a device's busy time
_UNREPORTED = 0.05  # of the run
_FEW_LAUNCHES = 0.1  # of the kernels' time; PyTorch's forward pass has a third
_UNSEEN_DRIVERS = {
    "/libamdhip64.": "through HIP: run with Score-P",
    "/libze_intel_gpu.": "through Level Zero: set ONEAPI_DEVICE_SELECTOR=opencl:gpu, or run with VTune",
}
_CPU = "cpu:"  # how the identity of such a device starts, in opencl_queues.c
_BUSY_SETS = (1, 2, 3)  # as bits of a probe: in a kernel, in a transfer, in either


@dataclass(frozen=True)
class _Use:
    """One rank's use of one device."""

    rank: int
    busy_ns: Ints  # by set
    is_exact: bool
    intervals: Floats | None  # start and end in seconds, and 1 for a transfer; None if there were too many
    first_probe: int
    states: NDArray[np.uint8]
    sites: NDArray[np.int32]


@dataclass
class _Physical:
    number: int
    model: str
    is_cpu: bool
    uses: list[_Use] = field(default_factory=list)
    bytes: int = 0
    kernel_ns: int = 0
    main_threads_kernel_ns: int = 0


class Devices:
    """Grows with each rank."""

    def __init__(self, processes: list[Process], paths: CallPaths) -> None:
        self._paths = paths
        self._start = min(process.start for process in processes)
        self._end = max(process.end for process in processes)
        count = min(_MAX_PROBES, _MAX_PROBES_IN_RUN // len(processes))
        self._bits = ((self._end - self._start) // count).bit_length()
        self._physical: dict[tuple[str, str], _Physical] = {}
        self._sites: dict[HostSite, int] = {}
        self._site_of_node: dict[int, int] = {}
        self._operations: dict[int, tuple[int, int, str]] = {}
        self._sums: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0, 0])
        self._missing: Limit | None = None
        self._were_used = False

    def add(self, rank: RankFile, numbers: Ints) -> None:
        if (tables := rank.device_tables) is None:
            return
        self._were_used = True
        self._missing = self._missing or _missing_operations(rank, tables)
        if self._missing:
            return
        self._widen(max(tables.host_probes.bits, tables.busy_probes.bits))
        busy, nodes = (self._on_grid(each, rank.process) for each in (tables.busy_probes, tables.host_probes))
        seen, position = np.unique(nodes, return_inverse=True)
        by_node = [self._site(int(numbers[node - 1])) if node else -1 for node in seen.tolist()]
        sites = np.array(by_node, np.int32)[position]
        logs = np.split(tables.intervals, np.cumsum(tables.devices["logged"]))
        for number, entry in enumerate(tables.devices):
            identity, model = (rank.name(int(entry[name])) for name in ("identity", "model"))
            physical = self._physical.setdefault(
                (rank.process.host, identity),
                _Physical(len(self._physical), " ".join(model.split()), identity.startswith(_CPU)),
            )
            is_logged = entry["logged"] == entry["operations"]
            use = _Use(
                rank=rank.process.rank,
                busy_ns=entry["busy_ns"].copy(),
                is_exact=entry["late_ns"] <= _LATE * entry["busy_ns"][-1],
                intervals=self._seconds(logs[number], rank.process) if is_logged else None,
                first_probe=rank.process.start >> self._bits,
                states=(busy >> 2 * number & 3).astype(np.uint8),
                sites=sites,
            )
            physical.uses.append(use)
            cells = tables.cells[tables.cells["column"] == DEVICE_COLUMNS + number]
            self._add_operations(rank, numbers, cells, physical)

    def _widen(self, bits: int) -> None:
        if bits <= self._bits:
            return
        step = 1 << bits - self._bits
        for physical in self._physical.values():
            for place, use in enumerate(physical.uses):
                physical.uses[place] = replace(
                    use,
                    first_probe=use.first_probe // step,
                    states=_thinned(use.states, use.first_probe, step, 0),
                    sites=_thinned(use.sites, use.first_probe, step, -1),
                )
        self._bits = bits

    def _on_grid(self, probes: Probes, process: Process) -> Table:
        values = _thinned(probes.values, process.start >> probes.bits, 1 << self._bits - probes.bits, 0)
        count = (process.end >> self._bits) - (process.start >> self._bits) + 1
        return np.pad(values[:count], (0, max(count - len(values), 0)))

    def _seconds(self, intervals: Table, process: Process) -> Floats:
        start = (intervals["start"] + (process.wall_offset - self._start)) / 1e9
        return np.column_stack(
            [start, start + (intervals["bits"] & 2**63 - 1) / 1e9, intervals["bits"] >> 63]
        )

    def _site(self, number: int) -> int:
        """-1 for a node at which measuring was switched off."""
        if number not in self._site_of_node:
            node = self._paths.nodes[number]
            path = int(node["path"])
            if path == ROOT_PATH:
                path = self._paths.child(path, Region(NOT_BROKEN_DOWN))
            file, line = self._paths.place(int(node["line"]))
            asleep = bool(node["activity"] == Activity.SLEEP)
            own_line = self._paths.place(int(node["own_line"]))
            site = HostSite(
                path, file, line, asleep, (file, line) if asleep and is_own_file(file) else own_line
            )
            index = -1 if path == OFF_PATH else self._sites.setdefault(site, len(self._sites))
            self._site_of_node[number] = index
        return self._site_of_node[number]

    def _add_operations(self, rank: RankFile, numbers: Ints, cells: Table, physical: _Physical) -> None:
        on_main_thread = set(rank.cells["node"][rank.cells["column"] == rank.process.main_column].tolist())
        for node, *amounts in cells[["node", "ns", "visits", "bytes"]].tolist():
            number = int(numbers[node])
            if number not in self._operations:
                _, name, details = frame_parts(int(rank.nodes["frame"][node]))
                if details & 0xFF >= len(_KINDS) or details >> 8 & 0xFF >= len(_DIRECTIONS):
                    message = f"{rank.process.path} is damaged: it has an unknown device operation."
                    raise ProfileError(message, COPY_AGAIN)
                self._operations[number] = self._site(number), details, rank.name(name)
            sums = self._sums[number, physical.number]
            sums[:] = (held + added for held, added in zip(sums, amounts, strict=True))
            kind = _KINDS[self._operations[number][1] & 0xFF]
            if kind is OperationKind.COPY:
                physical.bytes += amounts[-1]
            elif kind is OperationKind.KERNEL:
                physical.kernel_ns += amounts[0]
                physical.main_threads_kernel_ns += amounts[0] * (rank.nodes["parent"][node] in on_main_thread)

    def limits(self, binaries: Collection[str]) -> list[Limit]:
        """`binaries` are those that the program's stacks led into."""
        unseen = (
            advice for name, advice in _UNSEEN_DRIVERS.items() if any(name in each for each in binaries)
        )
        if not self._missing and not self._sums and (advice := next(unseen, None)):
            reason = (
                f"the device is not measured, and waiting for it counts as work, since it is driven {advice}"
            )
            return [Limit("devices_missed", reason, (*DEVICE_TIMES, Quantity.ACCELERATOR_API_MEAN))]
        if self._were_used and not self._missing and not self._sums:
            reason = "the program started an accelerator's runtime, but ran nothing on a device"
            return [Limit("devices_unused", reason, DEVICE_TIMES)]
        return [self._missing] if self._missing else []

    def results(self) -> tuple[tuple[Device, ...], DeviceDetail | None]:
        if self._missing or not self._sums:
            return (), None
        sites, issued = tuple(self._sites), []
        for (number, device), (ns, calls, size) in self._sums.items():
            site, details, name = self._operations[number]
            if site >= 0:
                what = _KINDS[details & 0xFF], name, _DIRECTIONS[details >> 8 & 0xFF], bool(details >> 16)
                issued.append(Issued(sites[site], device, *what, ns / 1e9, calls, size))
        physical = list(self._physical.values())
        probes = tuple(map(self._probes, physical))
        devices = tuple(self._device(*each) for each in zip(physical, probes, strict=True))
        return devices, DeviceDetail(tuple(issued), sites, probes)

    def _probes(self, physical: _Physical) -> DeviceProbes:
        uses, first = physical.uses, self._start >> self._bits
        count = (self._end >> self._bits) - first + 1
        states, sites = np.zeros(count, np.uint8), np.full((len(uses), count), -1, np.int32)
        for row, use in zip(sites, uses, strict=True):
            own = slice(use.first_probe - first, use.first_probe - first + len(use.states))
            states[own] |= use.states
            row[own] = use.sites
        from_others = bool(physical.main_threads_kernel_ns < _FEW_LAUNCHES * physical.kernel_ns)
        return DeviceProbes(states & 1 != 0, states & 2 != 0, sites, 2.0**self._bits / 1e9, from_others)

    def _device(self, physical: _Physical, probes: DeviceProbes) -> Device:
        uses, name = physical.uses, f"Device {physical.number} {physical.model}".strip()
        ranks = tuple(use.rank for use in uses)
        logs = [use.intervals for use in uses if use.intervals is not None]
        if len(logs) == len(uses):
            log = np.concatenate(logs)
            kernels, transfers = log[log[:, 2] == 0, :2], log[log[:, 2] == 1, :2]
            return device_from_intervals(name, kernels, transfers, physical.bytes).model_copy(
                update={"ranks": ranks, "is_cpu": physical.is_cpu}
            )
        merged = np.array([probes.in_kernel, probes.in_transfer, probes.in_kernel | probes.in_transfer])
        is_exact = all(use.is_exact for use in uses)
        if is_exact:
            # Each rank's own time is known, and the probes need only say how much of it overlaps.
            apart = np.array(
                [sum(np.count_nonzero(use.states & bits) for use in uses) for bits in _BUSY_SETS]
            )
            kept = np.where(apart > 0, merged.sum(axis=1) / np.maximum(apart, 1), 1)
            busy_ns = kept * sum(use.busy_ns for use in uses)
        else:
            busy_ns = merged.sum(axis=1) * 2.0**self._bits
        kernel_s, transfer_s, busy_s = (busy_ns / 1e9).tolist()
        return Device(
            name=name,
            kernel_s=kernel_s,
            exposed_transfer_s=min(max(busy_s - kernel_s, 0.0), transfer_s),
            transfer_s=transfer_s,
            transfer_bytes=physical.bytes,
            estimated=len(uses) > 1 or not is_exact,
            ranks=ranks,
            is_cpu=physical.is_cpu,
        )


def _thinned(values: Table, first: int, step: int, unknown: int) -> Table:
    """The probes on a grid that is `step` times as wide. Its first may lie before the first of `values`."""
    kept = values[-first % step :: step]
    return np.insert(kept, 0, unknown) if first % step else kept


def _missing_operations(rank: RankFile, tables: DeviceTables) -> Limit | None:
    process = rank.process
    if process.flags & Flag.DEVICES_MISSED:
        reason = rank.name(tables.reason) or "the device's operations could not be recorded"
        return Limit("devices_missed", reason, DEVICE_TIMES)
    if process.flags & Flag.TREE_OVERFLOWED:
        reason = "the program has too many call paths for its device operations to be kept"
        return Limit("devices_missed", reason, DEVICE_TIMES)
    unreported_ns = process.end - process.wall_offset - tables.reported_until
    if not tables.is_flushed and unreported_ns > _UNREPORTED * process.elapsed_ns:
        reason = (
            f"rank {process.rank} was cut off before its device had reported its last operations: "
            "let the program end by itself"
        )
        return Limit("devices_missed", reason, DEVICE_TIMES)
    if not tables.is_flushed and _last_wait_ns(rank) > _UNREPORTED * process.elapsed_ns:
        reason = (
            f"rank {process.rank} was stopped while it waited for its device, which reports an operation "
            "only once that has ended: let the program end by itself"
        )
        return Limit("devices_missed", reason, DEVICE_TIMES)
    return None


def _last_wait_ns(rank: RankFile) -> int:
    """How long a thread had been in a call to a device's runtime when the file was written."""
    end, longest = rank.process.end - rank.process.wall_offset, 0
    stands = rank.stand_tables.stands[["flags", "node", "since"]].tolist() if rank.stand_tables else []
    for flags, node, since in stands:
        if flags & StandFlag.IS_IN_CALL.value:
            kind, _, activity = frame_parts(int(rank.nodes["frame"][node]))
            if (kind, activity) == (FrameType.CALL, Activity.ACCELERATOR):
                longest = max(longest, end - since)
    return longest
