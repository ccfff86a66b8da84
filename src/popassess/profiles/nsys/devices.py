"""Kernels and copies by physical GPU. Ranks that share a GPU are merged on the wall clock."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.device import Device, Kernel
from popassess.profiles.intervals import device_from_intervals
from popassess.profiles.nsys.export import THREAD_BITS, Export, Groups
from popassess.profiles.nsys.host import NANOSECOND, Window, cut_to

_KERNELS, _COPIES = "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_MEMCPY"
_MEMSETS, _GRAPHS = "CUPTI_ACTIVITY_KIND_MEMSET", "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
_NCCL = re.compile(r"(void )?nccl\w*Kernel")  # these move data between GPUs, and spin while they wait
_PID_MASK = (1 << 24) - 1


@dataclass
class _Activity:
    model: str
    kernels: list[Floats] = field(default_factory=lambda: [np.empty((0, 2))])
    copies: list[Floats] = field(default_factory=lambda: [np.empty((0, 2))])
    copied_bytes: int = 0


class Gpus:
    def __init__(self) -> None:
        self._activity: dict[tuple[object, ...], _Activity] = {}
        self._seconds: dict[str, float] = defaultdict(float)
        self._calls: Counter[str] = Counter()
        self._epoch_ns: int | None = None
        self.has_whole_graphs = False
        self.nccl_s = 0.0

    def add(self, export: Export, windows: dict[int, Window]) -> None:
        """`windows` is by process."""
        self._epoch_ns = export.epoch_ns if self._epoch_ns is None else self._epoch_ns
        offset = export.epoch_ns - self._epoch_ns
        self.has_whole_graphs |= bool(export.rows(_GRAPHS, "1", "LIMIT 1"))
        columns = {_KERNELS: _kernel_name(export), _COPIES: "bytes", _MEMSETS: "0"}
        events = [_events(export, table, column) for table, column in columns.items()]
        for process, window in windows.items():
            launched, *copies = (cut_to(each.of(process), window.start_ns, window.end_ns) for each in events)
            kernels, nccl = _split_off_nccl(export, launched)
            self.nccl_s += float((nccl[:, 1] - nccl[:, 0]).sum()) * NANOSECOND
            self._add_process(export, process, offset, kernels, np.concatenate([*copies, nccl]))

    def _add_process(self, export: Export, process: int, offset: int, kernels: Ints, copies: Ints) -> None:
        for device in np.union1d(kernels[:, 2], copies[:, 2]).tolist():
            key, model = _physical(export, process, device)
            activity = self._activity.setdefault(key, _Activity(model))
            activity.kernels.append(_seconds(kernels, device, offset))
            activity.copies.append(_seconds(copies, device, offset))
            activity.copied_bytes += int(copies[copies[:, 2] == device, 3].sum())
        ids, index, counts = np.unique(kernels[:, 3], return_inverse=True, return_counts=True)
        totals = np.bincount(index, kernels[:, 1] - kernels[:, 0]).tolist()
        for name, total, count in zip(map(export.name, ids.tolist()), totals, counts.tolist(), strict=True):
            self._seconds[name] += total * NANOSECOND
            self._calls[name] += count

    def devices(self) -> tuple[Device, ...]:
        return tuple(
            device_from_intervals(
                f"GPU {number} {each.model}".strip(),
                np.concatenate(each.kernels),
                np.concatenate(each.copies),
                each.copied_bytes,
            )
            for number, each in enumerate(self._activity.values())
        )

    def kernels(self) -> tuple[Kernel, ...]:
        ranked = sorted(self._seconds, key=lambda name: -self._seconds[name])
        return tuple(
            Kernel(name=name, time_s=self._seconds[name], calls=self._calls[name]) for name in ranked
        )


def _kernel_name(export: Export) -> str:
    """The short name lacks the template arguments, so it is the same for all kernels of Kokkos or RAJA."""
    names = [name for name in ("demangledName", "shortName") if name in export.columns(_KERNELS)]
    return f"coalesce({', '.join(names)}, NULL)"


def _split_off_nccl(export: Export, kernels: Ints) -> tuple[Ints, Ints]:
    """The kernels that compute, and NCCL's as copies of no bytes: the export does not give their size."""
    names = [each for each in np.unique(kernels[:, 3]).tolist() if _NCCL.match(export.name(each))]
    is_nccl = np.isin(kernels[:, 3], names)
    nccl = kernels[is_nccl]
    nccl[:, 3] = 0
    return kernels[~is_nccl], nccl


def _events(export: Export, table: str, column: str) -> Groups:
    """By process: start, end, device and that column."""
    rows = export.events(table, ("deviceId", column, f"globalPid >> {THREAD_BITS}"), "globalPid IS NOT NULL")
    return Groups(rows[:, :4], rows[:, 4])


def _seconds(events: Ints, device: int, offset_ns: int) -> Floats:
    return (events[events[:, 2] == device, :2].astype(np.float64) + offset_ns) * NANOSECOND


def _physical(export: Export, process: int, device: int) -> tuple[tuple[object, ...], str]:
    """What identifies the GPU across exports, and its model. CUDA numbers only those that a process sees."""
    where = f"WHERE cudaId = {device} AND pid = {process & _PID_MASK}"
    mapped = export.rows("TARGET_INFO_CUDA_DEVICE", "gpuId", where)
    number = int(mapped[0][0]) if mapped else device
    model, uuid = next(iter(export.rows("TARGET_INFO_GPU", "name, uuid", f"WHERE id = {number}")), ("", None))
    return (uuid,) if uuid else (export.path, number), str(model or "")
