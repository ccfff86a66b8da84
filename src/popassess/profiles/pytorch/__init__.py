"""Traces of PyTorch's profiler: Kineto's Chrome trace JSON, one or more files for each rank."""

from pathlib import Path

import numpy as np

from popassess.core.context import RunContext, Shape
from popassess.core.coverage import NEED_WAITING_TIMES
from popassess.core.device import kernels_of
from popassess.core.errors import ProfileError
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.folders import children
from popassess.profiles.pytorch import files, regions
from popassess.profiles.pytorch.host import OUTSIDE, PROGRAM
from popassess.profiles.pytorch.run import Run

_HOST = (*NEED_WAITING_TIMES, Quantity.ACCELERATOR_API_MEAN)
_DEVICE = (Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX, Quantity.DEVICE_BUSY_MAX)
_OTHER_DEVICES = ("mtia_", "hpu_", "privateuse1_", "glow_")
_MUCH = 0.2


def recognises(path: Path) -> bool:
    if path.is_dir():
        return len(files.by_world_size(path)) == 1 and not files.has_traces_below(path)
    return files.is_trace(path)


def may_share_folder(folder: Path) -> bool:
    """The user chooses where traces go."""
    return True


def runs_in(folder: Path) -> list[Path]:
    groups = files.by_world_size(folder)
    runs = [file for size, group in groups.items() for file in (group if size == 1 else group[:1])]
    return runs + [each for each in children(folder) if each.is_dir() and recognises(each)]


def whole_run(path: Path) -> Path:
    """The same path for a run's folder and for each of its ranks."""
    first = next(iter(parts_of(path)), path)
    return first if (files.world_size(first) or 0) > 1 else path


def parts_of(path: Path) -> list[Path]:
    """One rank's trace stands for all beside it. That of a lone process may be assessed by itself."""
    if path.is_dir():
        return [file for group in files.by_world_size(path).values() for file in group]
    size = files.world_size(path) or 0
    return files.by_world_size(path.parent).get(size, [path]) if size > 1 else [path]


def read(path: Path, shape: Shape) -> Profile:
    run = Run(path, parts_of(path))
    seen = len(run.processes)
    ranks = run.world_size or max(shape.ranks or 0, max(run.processes) + 1)
    if max(run.processes) >= ranks:
        raise ProfileError(
            f"{path} holds more processes than its {ranks} ranks.", "Keep one run in a folder."
        )
    _check_windows(path, run)
    numbers = {process.number: rank for rank, process in run.processes.items()}
    devices, detail = run.devices.results(numbers, len(run.paths.region), _steady_steps(run))
    gaps, notices = _limits(run, ranks)
    if Quantity.KERNEL_MAX in gaps:
        devices, detail = [], None
    hosts = tuple(process.host for process in run.processes.values())
    gpus = round(len(devices) * ranks / seen) if seen < ranks else None
    return Profile(
        source=path,
        tool="pytorch",
        rank=np.array(list(run.processes), dtype=np.int64),
        thread=np.zeros(seen, dtype=np.int64),
        tree=run.paths.tree(),
        values=run.values(),
        hosts=hosts if all(hosts) else (),
        gaps=gaps,
        sees_threads=False,
        devices=tuple(device.model_copy(update={"estimated": seen < ranks}) for device in devices),
        kernels=kernels_of(detail.issued) if detail else (),
        device_detail=None if _has_other_drivers(run) else detail,
        notices=tuple(Notice(code=code, message=f"{path}: {text}.") for code, text in notices.items()),
        provenance={"profiler": "PyTorch profiler", "program": PROGRAM},
        context=RunContext(shape=Shape(ranks=ranks, threads=shape.threads), gpus=gpus or None),
    )


def _check_windows(path: Path, run: Run) -> None:
    """A rank that lacks a file would seem to have had less to do."""
    counts = {rank: len(process.windows) for rank, process in run.processes.items()}
    fewest, most = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
    if counts[fewest] != counts[most]:
        raise ProfileError(
            f"{path} has {counts[most]} traces of rank {most}, but {counts[fewest]} of rank {fewest}.",
            "Keep the same cycles of the schedule for every rank.",
        )


def _steady_steps(run: Run) -> int:
    """0 unless a schedule left out the first step, in which the libraries start."""
    steps = [step for window in next(iter(run.processes.values())).windows for step in window.steps]
    return len(steps) if min(steps, default=0) > 0 else 0


def _has_other_drivers(run: Run) -> bool:
    return run.issued_elsewhere > _MUCH * run.operations


def _limits(run: Run, ranks: int) -> tuple[dict[Quantity, str], dict[str, str]]:
    """What the traces cannot give, and the warnings."""
    gaps: dict[Quantity, str] = {}
    notices: dict[str, str] = {}
    if missed := _missed_devices(run):
        notices["devices_missed"] = missed
        gaps |= dict.fromkeys(_DEVICE, missed)
        if not run.categories.keys() & regions.RUNTIMES:  # waiting for the device would count as work
            gaps |= dict.fromkeys(_HOST, missed)
    elif not run.operations:
        notices["main_thread_only"] = (
            "it holds no device work and only each rank's main thread, so idle threads are not seen"
        )
    if _has_other_drivers(run):
        reason = "several threads of a process drive its devices: start one process for each GPU"
        gaps |= dict.fromkeys(_HOST, reason)
    if (seen := len(run.processes)) < ranks:
        coverage = f"only {seen} of {ranks} ranks have a trace"
        gaps |= dict.fromkeys((*_HOST, Quantity.KERNEL_SUM), f"{coverage}: profile every rank")
        devices = "the device times are theirs alone" if run.operations else "no efficiency is given"
        notices["rank_subset"] = f"{coverage}, so {devices}"
    gaps[Quantity.IDEAL_RUNTIME] = (
        "needs a trace with matched messages, which PyTorch's profiler does not give"
    )
    times = [process.sums[Measure.TIME] for process in run.processes.values()]
    if run.categories[regions.PYTHON]:
        notices["python_traced"] = (
            "with_stack=True times every Python call, which makes the host slower than in a plain run"
        )
    elif sum(each[OUTSIDE] for each in times) > _MUCH * sum(each.total() for each in times):
        notices["python_untraced"] = (
            "much of the host's time lies outside every operator. To name that code, use with_stack=True"
        )
    return gaps, notices


def _missed_devices(run: Run) -> str:
    if any(str(category).startswith(_OTHER_DEVICES) for category in run.categories):
        return "only NVIDIA's, AMD's and Intel's GPUs are read from these traces"
    if run.lost_kernels:
        return f"the profiler did not record all kernels in {run.lost_kernels.name}: read the job's log"
    if run.uses_devices and not run.operations:
        return "the GPU was not traced: add ProfilerActivity.CUDA to the activities"
    return ""
