"""One thread's timers, and whether it is a core, a GPU's stream or a library's helper."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from popassess.core.arrays import Floats
from popassess.core.call_tree import Region
from popassess.core.device import Device, Kernel
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure
from popassess.profiles.tau.files import FIX, Row, read_file
from popassess.profiles.tau.timers import ROOT, is_construct, region_of, repeats_time

COUNTERS = {"PAPI_TOT_INS": Measure.INSTRUCTIONS, "PAPI_TOT_CYC": Measure.CYCLES}
TIME, VISITS = 0, 1  # places in a timer's values, which the counters follow
_MICROSECOND = 1e-6
_SLACK, _SLACK_S = 0.02, 1e-4
_DEVICE_FACTS = ("CUDA Device", "ROCM_GPU_ID", "L0_GPU_ID")
_NO_KERNEL = re.compile(r"(?i)mem(ory[ _])?(co?py|set)|Copy\w+To|.*\bSynchronize|Stream Wait|.*nccl|Barrier")
_OPENMP_WORKER = re.compile(r"\[PTHREAD\].*(gomp_thread_start|__kmp_launch_worker)")
_OPENMP_RUNTIME = re.compile(r"lib[gi]?omp5?[./]|\] (gomp|__kmp)_")
_WAITING = re.compile(
    r"P?MPI[A-Z]*_|(mca|ompi|opal|uc[pst]|psm[23]|futex|pthread)_|_*(GI_+)?(sched_yield|poll)"
)

CallPath = tuple[Region, ...]


@dataclass
class Thread:
    """Exclusive values. `ROOT` has the time in no other timer, which is idle time on a worker."""

    path: Path
    facts: dict[str, str]
    timers: dict[Region, Floats] = field(default_factory=dict)
    inclusive_s: dict[Region, float] = field(default_factory=lambda: defaultdict(float))
    call_paths: dict[CallPath, Floats] = field(default_factory=dict)  # their last few frames
    samples: dict[Region, Floats] = field(default_factory=dict)  # of the time in `ROOT`
    throttled: list[Region] = field(default_factory=list)
    whole_s: float | None = None  # the inclusive time of TAU's own root
    nests: bool = False  # a timer other than the root has children
    is_openmp_worker: bool = False
    sampled_in_openmp_s: float = 0.0

    @cached_property
    def elapsed_s(self) -> float:
        return float(sum(values[TIME] for values in self.timers.values()))

    @cached_property
    def has_constructs(self) -> bool:
        return any(map(is_construct, self.timers))

    def has(self, *kinds: Kind) -> bool:
        return any(region.kind in kinds for region in self.timers if region != ROOT)

    def require_whole(self) -> None:
        """For a CPU thread; a stream's kernels may overlap."""
        whole_s = self.whole_s or max(self.elapsed_s, *self.inclusive_s.values(), 0)
        if abs(self.elapsed_s - whole_s) > _SLACK * whole_s + _SLACK_S or whole_s <= 0:
            raise ProfileError(
                f"{self.path} is damaged: its timers add up to {self.elapsed_s:.4g} s of {whole_s:.4g} s.",
                FIX,
            )

    def is_stream(self, uses_gpu: bool) -> bool:
        """Older versions do not mark a stream, but all its timers are kernels and copies."""
        if self.has_constructs:
            return False
        if self.facts.keys() & {"CUDA Stream", "TAU_TASK_ID", "ROCM_GPU_ID", "L0_GPU_ID"}:
            return True
        is_plain = all(region.kind is Kind.USEFUL for region in self.timers)
        return uses_gpu and is_plain and not self.nests and self.has(Kind.USEFUL)


def read_thread(path: Path, counter_folders: list[Path]) -> Thread:
    file = read_file(path)
    counters = [dict(read_file(folder / path.name).rows) for folder in counter_folders]
    thread = Thread(path, file.facts)
    groups = {name.strip(): row.groups for name, row in file.rows if "=>" not in name}
    for name, row in file.rows:
        if not all(name in each for each in counters):
            raise ProfileError(f"{path} has timers that the other metrics' folders lack.", FIX)
        counts = (each[name].exclusive for each in counters)
        values = np.array([row.exclusive * _MICROSECOND, row.calls, *counts])
        _take(thread, [each.strip() for each in name.split(" => ")], row, values, groups)
        if name.strip() == ".TAU application":
            thread.whole_s = row.inclusive * _MICROSECOND
    if any("TAU_PHASE" in each for each in groups.values()):  # `phase => timer` skips the callers between
        thread.call_paths.clear()
    return thread


def _take(thread: Thread, names: list[str], row: Row, values: Floats, groups: Mapping[str, str]) -> None:
    if names[-1].startswith("[SAMPLE] "):
        context = next((each for each in names if each.startswith("[CONTEXT] ")), "")
        if region_of(context.removeprefix("[CONTEXT] ")) == ROOT:
            function = region_of(names[-1].removeprefix("[SAMPLE] "))
            region = Region(function.name, file=function.file)  # there is a row for each line
            if _OPENMP_RUNTIME.search(names[-1]):
                thread.sampled_in_openmp_s += values[TIME]
            if _OPENMP_RUNTIME.search(names[-1]) or _WAITING.match(function.name):
                region = ROOT  # not the program's code, so it must not be named as a cause
            thread.samples[region] = thread.samples.get(region, 0) + values
    elif repeats_time(row.groups) or names[-1].startswith(("[CONTEXT]", "[UNWIND]", "[CALLSITE]")):
        return
    elif len(names) > 1:
        path = tuple(region_of(each, groups.get(each, "")) for each in names)
        thread.call_paths[path] = thread.call_paths.get(path, 0) + values
    else:
        region = region_of(names[0], row.groups)
        thread.timers[region] = thread.timers.get(region, 0) + values
        thread.inclusive_s[region] += row.inclusive * _MICROSECOND
        thread.nests |= region != ROOT and row.child_calls > 0
        thread.is_openmp_worker |= _OPENMP_WORKER.match(names[0]) is not None
        if "[THROTTLED]" in names[0]:
            thread.throttled.append(region)


def devices_of(streams_by_rank: list[list[Thread]]) -> tuple[tuple[Device, ...], tuple[Kernel, ...]]:
    """Each rank's devices, as if no other rank used them."""
    busy: dict[tuple[int, str], list[float]] = defaultdict(list)
    kernels: dict[str, Floats] = {}
    for rank, streams in enumerate(streams_by_rank):
        for stream in streams:
            own = {r.name: v for r, v in stream.timers.items() if r != ROOT and not _NO_KERNEL.match(r.name)}
            device = next((stream.facts[key] for key in _DEVICE_FACTS if key in stream.facts), "")
            if own:
                busy[rank, device].append(float(sum(values[TIME] for values in own.values())))
            for name, values in own.items():
                kernels[name] = kernels.get(name, 0) + values
    devices = tuple(
        Device(
            name=f"GPU {device} of rank {rank}".replace("  ", " "),
            kernel_s=sum(times),
            streams_merged=len(times) == 1,
            ranks=(rank,),
        )
        for (rank, device), times in busy.items()
    )
    longest = sorted(kernels.items(), key=lambda each: -each[1][TIME])
    return devices, tuple(
        Kernel(name=name, time_s=each[TIME], calls=int(each[VISITS])) for name, each in longest
    )
