"""Each rank's devices, added up over its files."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Floats, Ints
from popassess.core.device import Device, DeviceDetail, DeviceProbes, HostSite, Issued, OperationKind
from popassess.profiles.intervals import device_from_intervals
from popassess.profiles.pytorch.events import Events, Operation
from popassess.profiles.pytorch.host import HostTimes
from popassess.profiles.pytorch.stream import printable

_MAX_PROBES, _MAX_PROBES_IN_RUN = 2**16, 2**24
_STRAY = 0.01  # of the busy time of the rank's own device


@dataclass
class _Use:
    """One rank's use of one device."""

    model: str
    seconds: Floats = field(default_factory=lambda: np.zeros(3))  # kernels, exposed transfers, transfers
    states: dict[int, NDArray[np.bool_]] = field(default_factory=dict)  # by window: kernel, transfer
    sums: dict[tuple[int, Operation], list[float]] = field(default_factory=dict)  # time, calls, bytes

    @property
    def busy_s(self) -> float:
        return float(self.seconds[:2].sum())


class Devices:
    """A trace does not say which physical device it saw, so no two ranks are taken to share one."""

    def __init__(self, files: int) -> None:
        self._count = min(_MAX_PROBES, _MAX_PROBES_IN_RUN // files)
        self._uses: dict[int, dict[str, _Use]] = defaultdict(dict)
        self._windows: dict[int, list[tuple[int, NDArray[np.int32]]]] = defaultdict(list)  # length, sites

    def add(self, process: int, events: Events, host: HostTimes) -> None:
        span = events.end - events.start
        moments = events.start + (np.arange(self._count) + 0.5) * span / self._count
        sites = host.paths[(np.searchsorted(host.bounds, moments, "right") - 1).clip(max=len(host.paths) - 1)]
        self._windows[process].append((span, sites.astype(np.int32)))
        rows, operations = events.on_devices, events.operations
        is_kernel = np.array([each.kind is OperationKind.KERNEL for each in operations], bool)[rows[:, 2]]
        for device in dict.fromkeys(each.device for each in operations):
            use = self._uses[process].setdefault(device, _Use(_model(events, device)))
            own = np.array([each.device == device for each in operations])[rows[:, 2]]
            kernels, transfers = rows[own & is_kernel, :2], rows[own & ~is_kernel, :2]
            times = device_from_intervals("", kernels / 1e9, transfers / 1e9)
            use.seconds += (times.kernel_s, times.exposed_transfer_s or 0, times.transfer_s or 0)
            states = [_is_covered(moments, intervals) for intervals in (kernels, transfers)]
            use.states[len(self._windows[process]) - 1] = np.array(states)
            _add_sums(use, operations, rows[own], host.issuers[own])

    def results(
        self, ranks: dict[int, int], paths: int, steps: int
    ) -> tuple[list[Device], DeviceDetail | None]:
        """`ranks` gives each process's, in their order."""
        sites = tuple(HostSite(path, "", None, asleep=False) for path in range(paths))
        devices: list[Device] = []
        issued, probes = [], []
        for process, rank in ranks.items():
            uses = self._uses[process]
            # Ranks often touch the node's first device before they choose their own.
            least_s = _STRAY * max((use.busy_s for use in uses.values()), default=0) * (len(ranks) > 1)
            for use in (uses[name] for name in sorted(uses) if uses[name].busy_s >= least_s):
                own = [
                    Issued(sites[path], len(devices), *what[1:], time_s, int(calls), int(size))
                    for (path, what), (time_s, calls, size) in use.sums.items()
                ]
                kernel_s, exposed_s, transfer_s = use.seconds.tolist()
                device = Device(
                    name=f"Device {len(devices)} {use.model}".strip(),
                    kernel_s=kernel_s,
                    exposed_transfer_s=exposed_s,
                    transfer_s=transfer_s,
                    transfer_bytes=sum(each.bytes for each in own if each.kind is OperationKind.COPY),
                    ranks=(rank,),
                )
                devices.append(device)
                issued += own
                probes.append(self._probes(self._windows[process], use))
        return devices, DeviceDetail(tuple(issued), sites, tuple(probes), steps) if devices else None

    def _probes(self, windows: list[tuple[int, NDArray[np.int32]]], use: _Use) -> DeviceProbes:
        """A shorter window keeps fewer of its probes, so that each stands for the same time."""
        longest, unused = max(span for span, _ in windows) or 1, np.zeros((2, self._count), bool)
        counts = [max(round(self._count * span / longest), 1) for span, _ in windows]
        kept = [((np.arange(count) + 0.5) * self._count / count).astype(np.int64) for count in counts]
        states = np.hstack([use.states.get(window, unused)[:, own] for window, own in enumerate(kept)])
        sites = np.concatenate([sites[own] for (_, sites), own in zip(windows, kept, strict=True)])
        return DeviceProbes(states[0], states[1], sites[None])


def _is_covered(moments: Floats, intervals: Ints) -> NDArray[np.bool_]:
    begun, ended = (np.searchsorted(np.sort(times), moments, "right") for times in intervals.T)
    return np.asarray(begun > ended)


def _add_sums(use: _Use, operations: list[Operation], rows: Ints, issuers: Ints) -> None:
    keys, group = np.unique(issuers * len(operations) + rows[:, 2], return_inverse=True)
    amounts = [np.bincount(group, weights) for weights in ((rows[:, 1] - rows[:, 0]) / 1e9, None, rows[:, 4])]
    for key, added in zip(keys.tolist(), np.transpose(amounts).tolist(), strict=True):
        path, number = divmod(key, len(operations))
        sums = use.sums.setdefault((path, operations[number]), [0, 0, 0])
        sums[:] = map(sum, zip(sums, added, strict=True))


def _model(events: Events, device: str) -> str:
    listed = events.header.get("deviceProperties")
    known = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    return next((printable(each.get("name", ""))[:80] for each in known if str(each.get("id")) == device), "")
