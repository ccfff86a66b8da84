"""The time in which the busiest device runs no kernel, with each second put down to one reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from statistics import mean
from typing import NamedTuple

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.device import DeviceOperation, DeviceWork, Direction, HostActivity, OperationKind
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.metrics.attribution.places import NOWHERE, is_import, is_operator
from popassess.metrics.diagnosis.case import Case


class Reason(Enum):
    LAUNCH = auto()
    SYNC = auto()
    COPY = auto()
    COLLECTIVE = auto()
    ALLOCATION = auto()
    SETUP = auto()
    LOADER = auto()
    HOST = auto()
    OTHER = auto()  # MPI, files and OpenMP, which the host's own rules explain


class Share(NamedTuple):
    """Seconds of a loss at one call path."""

    site: HostActivity | DeviceOperation
    seconds: float


Losses = Mapping[Reason, Sequence[Share]]

WAITS = re.compile(r"Synchronize|Finish|WaitForEvents|EventWait|QueueWait")
# Any other call that is made often is part of feeding the device.
_CALLS = {
    Reason.SYNC: WAITS,
    Reason.COPY: re.compile(r"Memcpy|Memset|Enqueue(Read|Write|Copy|Fill|Map|Unmap|SVM|Migrate)"),
    Reason.ALLOCATION: re.compile(r"[Aa]lloc|Free|Host(R|Unr)egister|CreateBuffer|ReleaseMemObject"),
    Reason.SETUP: re.compile(r"(Module|Library)Load|Program|CreateKernel"),
}
_DATA_LOADER = re.compile(r"torch\.utils\.data\.|tensorflow\.python\.data\.|enumerate\(Data(Loader|Pipe)\)")
_MANY = 50  # calls by each rank; fewer are no loop
_SMALL_COPY_BYTES = 4096  # such a copy fetches a result, and costs the wait for it
_TINY_KERNEL_S = 50e-6
_HOST_S_FOR_A_LAUNCH = 50e-6  # at most, in a framework that is written in Python
_UNTIMED_S_FOR_A_LAUNCH = 10e-6  # at most, in the runtime's quick calls around it
_SLOWEST_LAUNCH_S = 1e-3  # a slower one loads code, and a slower operator computes on the host


def sort_losses(case: Case, work: DeviceWork) -> Losses:
    losses: dict[Reason, list[Share]] = {reason: [] for reason in Reason}
    visits: dict[str, float] = defaultdict(float)
    for call in case.of(Kind.ACCELERATOR_API):
        visits[call.name] = (call.visits or 0) / measured_ranks(case)
    fetching = {each.path for each in work.operations if fetches_a_result(each, work)}
    launching = _in_operators(case, work)
    launching |= _between_launches(case, work, launching)
    for activity in work.while_idle:
        if activity.path in fetching:
            reason = Reason.SYNC
        elif activity.kind is Kind.ACCELERATOR_API:
            reason = _in_runtime(activity, visits[activity.path[-1]], work)
        else:
            reason = Reason.LAUNCH if activity in launching else _on_host(activity)
        losses[reason].append(Share(activity, activity.time_s))
    for reason, share in _exposed_transfers(case, work):
        losses[reason].append(share)
    return losses


def measured_ranks(case: Case) -> int:
    """Those that used a device, which in a sample of traces are not all of the job's."""
    return len({rank for device in case.point.devices for rank in device.ranks}) or case.point.ranks


def loop_calls(work: DeviceWork) -> int:
    """The fewest calls by a rank that show a loop."""
    return min(work.steps or _MANY, _MANY)


def fetches_a_result(operation: DeviceOperation, work: DeviceWork) -> bool:
    is_small = 0 < operation.bytes < _SMALL_COPY_BYTES * operation.calls
    return operation.direction is Direction.TO_HOST and is_small and operation.calls >= loop_calls(work)


def launches_and_length(case: Case, work: DeviceWork) -> tuple[float, float]:
    """The kernels that a rank launches, and their mean time."""
    kernels = work.totals.get(OperationKind.KERNEL)
    if kernels is None or not kernels.calls:
        return 0, 0
    return kernels.calls / measured_ranks(case), kernels.time_s / kernels.calls


def holder_of(case: Case, path: tuple[str, ...]) -> int:
    """The place for a path, which may be too short to be in the call tree."""
    rows = case.places.rows
    known = next((rows[path[:length]] for length in range(len(path), 0, -1) if path[:length] in rows), None)
    return NOWHERE if known is None else int(case.places.holder[known])


def total_s(shares: Sequence[Share]) -> float:
    return sum(share.seconds for share in shares)


def _in_runtime(activity: HostActivity, visits: float, work: DeviceWork) -> Reason:
    call = activity.path[-1]
    if not visits and not work.steps:  # only samples found it
        calls = sum(each.calls for each in work.operations if each.path[:-1] == activity.path[:-1])
        return Reason.LAUNCH if activity.time_s <= calls * _UNTIMED_S_FOR_A_LAUNCH else Reason.SETUP
    reason = next((reason for reason, pattern in _CALLS.items() if pattern.search(call)), Reason.LAUNCH)
    # The first call of any kind also starts the runtime.
    starts_runtime = reason is not Reason.COPY and visits < _MANY and not work.steps
    loads_code = (
        reason is Reason.LAUNCH and "Graph" not in call and activity.time_s > visits * _SLOWEST_LAUNCH_S
    )
    return Reason.SETUP if starts_runtime or loads_code else reason


def _on_host(activity: HostActivity) -> Reason:
    if activity.at_start_or_exit or any(map(is_import, activity.path)):
        return Reason.SETUP
    if any(map(_DATA_LOADER.match, activity.path)):
        return Reason.LOADER
    return Reason.HOST if activity.kind in (Kind.USEFUL, Kind.OTHER_RUNTIME) else Reason.OTHER


def _in_operators(case: Case, work: DeviceWork) -> set[HostActivity]:
    """One of PyTorch's operators that runs on the device only prepares its launches on the host."""
    calls: Counter[str] = Counter()
    for operation in work.operations:
        calls[next(filter(is_operator, operation.path), "")] += operation.calls
    inside = defaultdict(list)
    for activity in work.while_idle:
        if (name := next(filter(is_operator, activity.path), None)) and _on_host(activity) is Reason.HOST:
            inside[name].append(activity)
    return {
        activity
        for name, own in inside.items()
        if sum(each.time_s for each in own) <= calls[name] / measured_ranks(case) * _SLOWEST_LAUNCH_S
        for activity in own
    }


def _between_launches(case: Case, work: DeviceWork, known: set[HostActivity]) -> set[HostActivity]:
    """The work of the functions that launch tiny kernels, if launching can account for it."""
    launches, kernel_s = launches_and_length(case, work)
    if kernel_s >= _TINY_KERNEL_S:
        return set()
    kernels = (each for each in work.operations if each.kind is OperationKind.KERNEL)
    launchers = {holder_of(case, each.path) for each in kernels} - {NOWHERE}
    own = {
        activity
        for activity in set(work.while_idle) - known
        if _on_host(activity) is Reason.HOST
        and not activity.asleep
        and (activity.kind is Kind.OTHER_RUNTIME or holder_of(case, activity.path) in launchers)
    }
    return own if sum(each.time_s for each in own) <= launches * _HOST_S_FOR_A_LAUNCH else set()


def _exposed_transfers(case: Case, work: DeviceWork) -> Iterator[tuple[Reason, Share]]:
    """The time of transfers that no kernel hides. What may be any function's is put down to none."""
    exposed_s = case.values[Quantity.DEVICE_BUSY_MAX] - case.values[Quantity.KERNEL_MAX]
    moving = [each for each in work.operations if each.kind is not OperationKind.KERNEL and each.time_s]
    if not moving or exposed_s <= 0:
        return
    lengths = np.array([each.time_s for each in moving])
    sure = np.maximum([each.awaited_s for each in moving], _beyond_hiding(case, moving, exposed_s))
    sure *= exposed_s / max(sure.sum(), exposed_s)
    left = (lengths - sure).clip(min=0)
    doubtful = left * (exposed_s - sure.sum()) / (left.sum() or 1)
    for each, sure_s, doubtful_s in zip(moving, sure.tolist(), doubtful.tolist(), strict=True):
        reason = Reason.SYNC if fetches_a_result(each, work) else Reason.COPY
        reason = Reason.COLLECTIVE if each.kind is OperationKind.COMMUNICATION else reason
        if sure_s >= doubtful_s:
            yield reason, Share(each, sure_s + doubtful_s)
        else:
            yield reason, Share(each, sure_s)
            yield reason, Share(each.model_copy(update={"path": ()}), doubtful_s)


def _beyond_hiding(case: Case, moving: Sequence[DeviceOperation], exposed_s: float) -> Floats:
    """What would stay exposed of each, on one device, even if all that kernels hide were its function's."""
    devices = [each for each in case.point.devices if each.transfer_s]
    lengths = np.array([each.time_s for each in moving]) / max(len(devices), 1)
    hidden_s = max(mean([each.transfer_s or 0 for each in devices] or [lengths.sum()]) - exposed_s, 0)
    _, function = np.unique([holder_of(case, each.path) for each in moving], return_inverse=True)
    return np.asarray(lengths * (1 - hidden_s / np.bincount(function, lengths)[function]).clip(min=0))
