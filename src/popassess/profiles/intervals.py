"""A device's activity from the time intervals of its streams, which may overlap."""

import numpy as np
from numpy.typing import ArrayLike

from popassess.core.arrays import Floats
from popassess.core.device import Device


def device_from_intervals(
    name: str, kernels: ArrayLike, transfers: ArrayLike | None, transfer_bytes: int | None = None
) -> Device:
    """Intervals are (start, end) pairs in seconds, in any order. No `transfers` means "not measured"."""
    computing = _pairs(kernels)
    kernel_s = _covered(computing)
    if transfers is None:
        return Device(name=name, kernel_s=kernel_s)
    copying = _pairs(transfers)
    return Device(
        name=name,
        kernel_s=kernel_s,
        exposed_transfer_s=max(0.0, _covered(np.concatenate([computing, copying])) - kernel_s),
        transfer_s=_covered(copying),
        transfer_bytes=transfer_bytes,
    )


def _pairs(intervals: ArrayLike) -> Floats:
    return np.asarray(intervals, dtype=np.float64).reshape(-1, 2)


def _covered(intervals: Floats) -> float:
    """The time during which at least one interval is open."""
    start, end = intervals[np.argsort(intervals[:, 0])].T
    reached = np.concatenate([[-np.inf], np.maximum.accumulate(end)])[:-1]
    return float((end - np.maximum(start, reached)).clip(min=0).sum())
