"""NVIDIA Nsight Systems: SQLite exports, one for each rank or one for all."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from popassess.core.context import RunContext, Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.flat import Tally
from popassess.profiles.folders import children
from popassess.profiles.nsys import files
from popassess.profiles.nsys.devices import Gpus
from popassess.profiles.nsys.export import EXPORT, opened_export
from popassess.profiles.nsys.host import Calls, Window, add_rank
from popassess.profiles.report_text import head_and_tail

_REPORT_SUFFIXES = (".nsys-rep", ".qdrep")
_STATS_HEADER = re.compile(rb"time ?\(%\)\W{1,9}total time \(ns\)")
_STATS = "a table of `nsys stats`, which pools the ranks and has no runtime"
_NEGLIGIBLE = 0.02  # of the ranks' time
_HOST = (Quantity.USEFUL_MEAN, Quantity.USEFUL_MAX, Quantity.OUTSIDE_MPI_MEAN, Quantity.OUTSIDE_MPI_MAX)
_DEVICE = (Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX, Quantity.DEVICE_BUSY_MAX)


@dataclass
class _Run:
    tally: Tally = field(default_factory=Tally)
    gpus: Gpus = field(default_factory=Gpus)
    windows: dict[int, Window] = field(default_factory=dict)  # by rank, in the order of the columns
    world_size: int = 0
    version: str = ""


def recognises(path: Path) -> bool:
    if path.is_dir():
        return len(files.groups(path)) == 1 and not any(child.is_dir() for child in children(path))
    return files.is_export(path) or _is_unreadable(path)


def may_share_folder(folder: Path) -> bool:
    """Nsight Systems writes no folder of its own."""
    return True


def _is_unreadable(path: Path) -> bool:
    return path.suffix.lower() in _REPORT_SUFFIXES or _STATS_HEADER.search(head_and_tail(path)) is not None


def runs_in(folder: Path) -> list[Path]:
    """One path for each run. Reports and statistics beside exports are passed over."""
    runs = [group[0] for group in files.groups(folder)]
    unreadable = [] if runs else [each for each in children(folder) if _is_unreadable(each)]
    return runs + unreadable + [each for each in children(folder) if each.is_dir() and recognises(each)]


def whole_run(path: Path) -> Path:
    """The same path for a run's folder and for each of its ranks."""
    return next(iter(parts_of(path)), path)


def parts_of(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for group in files.groups(path) for file in group]
    return next((group for group in files.groups(path.parent) if path in group), [])


def read(path: Path, shape: Shape) -> Profile:
    """One rank's export stands for the whole run: those beside it are read too."""
    members = parts_of(path)
    if not members:
        what = "a report in its own format" if path.suffix.lower() in _REPORT_SUFFIXES else _STATS
        raise ProfileError(f"{path} is from Nsight Systems: {what}.", EXPORT)
    run = _Run()
    for file in sorted(members, key=lambda member: files.rank_of(member) or 0):
        _add_export(file, run)
    ranks = run.world_size or max(shape.ranks or 0, max(run.windows) + 1)
    if not 0 <= min(run.windows) <= max(run.windows) < ranks:
        raise ProfileError(f"{path} holds ranks outside a run of {ranks}.", "Keep one run in a folder.")
    gaps, notices = _limits(run, ranks, shape)
    return Profile(
        source=path,
        tool="nsys",
        rank=np.array(list(run.windows), dtype=np.int64),
        thread=np.zeros(len(run.windows), dtype=np.int64),
        tree=run.tally.tree(),
        values=run.tally.by_thread(len(run.windows)),
        gaps=gaps,
        sees_threads=False,
        devices=run.gpus.devices(),
        kernels=run.gpus.kernels(),
        notices=tuple(Notice(code=code, message=f"{path}: {text}") for code, text in notices.items()),
        provenance={"profiler": f"Nsight Systems {run.version[:40]}".strip()},
        context=RunContext(shape=Shape(ranks=ranks, threads=shape.threads)),
    )


def _add_export(file: Path, run: _Run) -> None:
    with opened_export(file) as export:
        calls = Calls(export)
        stated, processes = export.ranks, calls.processes
        if not processes:
            raise ProfileError(
                f"{file} holds no MPI and no CUDA calls.",
                "Profile with `--trace=mpi,cuda,nvtx`, and export again.",
            )
        windows = {}
        for process in sorted(processes, key=lambda each: stated.get(each, 0)):
            named = files.rank_in_name(file) if len(processes) == 1 else None
            rank = stated.get(process, len(run.windows) if named is None else named)
            if rank in run.windows:
                raise ProfileError(f"{file} holds rank {rank} a second time.", "Keep one run in a folder.")
            windows[process] = run.windows[rank] = add_rank(calls, process, run.tally, len(run.windows))
        run.gpus.add(export, windows)
        run.world_size, run.version = max(run.world_size, export.world_size), export.version


def _limits(run: _Run, ranks: int, shape: Shape) -> tuple[dict[Quantity, str], dict[str, str]]:
    """What the exports cannot give, and the warnings."""
    windows = run.windows.values()
    gaps = {Quantity.IDEAL_RUNTIME: "needs a trace with matched messages: run with Score-P tracing"}
    notices = {}
    bound = _NEGLIGIBLE * sum(each.end_ns - each.start_ns for each in windows)
    if sum(each.unseen_ns[Kind.ACCELERATOR_API] for each in windows) > bound:
        reason = "several threads of a rank call CUDA, and only the main one is read: run with Score-P"
        gaps |= dict.fromkeys((Quantity.ACCELERATOR_API_MEAN, *_HOST[:2]), reason)
    if sum(each.unseen_ns[Kind.MPI] for each in windows) > bound:
        gaps |= dict.fromkeys(_HOST, "several threads of a rank call MPI: run with Score-P")
    if ranks > 1 and not all(each.has_mpi for each in windows):
        gaps |= dict.fromkeys(_HOST, "MPI calls were not traced: add `mpi` to --trace and check --mpi-impl")
    if run.gpus.has_whole_graphs:
        gaps |= dict.fromkeys(_DEVICE, "CUDA graphs hide their kernels: add --cuda-graph-trace=node")
    if run.gpus.nccl_s:
        notices["nccl_as_transfer"] = (
            f"NCCL's kernels take {run.gpus.nccl_s:.3g} s on all devices together. They communicate and wait,"
            " so they count as transfers."
        )
    if len(windows) < ranks:
        coverage = f"only {len(windows)} of {ranks} ranks have an export"
        reason = f"{coverage}: export every rank's report into one folder"
        gaps |= dict.fromkeys((*_HOST, *_DEVICE, Quantity.ACCELERATOR_API_MEAN), reason)
        notices["rank_subset"] = f"{coverage}, so no efficiency is given."
    elif not run.world_size and not shape.ranks and any(each.has_mpi for each in windows):
        notices["inferred_shape"] = (
            f"{ranks} ranks were inferred from the exports. If it had more, give --ranks."
        )
    return gaps, notices
