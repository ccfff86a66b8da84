"""The built-in profiler on an NVIDIA GPU: its times beside CUDA's events, and what it costs.

It needs nvcc, and PyTorch in the `python` on PATH for the training loop.
"""

import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Comparison, measure
from benchmarks.recordings import record, record_command
from popassess.profiles import read

PROGRAMS = Path(__file__).parents[1] / "tests/collector/programs/cuda"
_TIMED_BY_EVENTS = (("healthy",), ("starved",), ("streams",), ("graph",), ("copies", "pinned"))
_PAIRS = 5
_MB = 1e6


def run() -> Iterator[Comparison]:
    if not (shutil.which("nvcc") and _succeeds("nvidia-smi", "--list-gpus")):
        print("skip gpu: it needs an NVIDIA GPU and nvcc")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for command in _TIMED_BY_EVENTS:
            yield from agreement(folder, *command)
        yield launch_cost(folder)
        yield from size(folder)
        if _succeeds("python", "-c", "import torch; assert torch.cuda.is_available()"):
            yield training_cost(folder)
        else:
            print("skip gpu, the training loop: it needs PyTorch")


def _succeeds(*command: str) -> bool:
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


def built(folder: Path, name: str) -> Path:
    if not (folder / name).exists():
        compiler = ("nvcc", "-O2", "-g", "-arch=native")
        subprocess.run([*compiler, PROGRAMS / f"{name}.cu", "-o", folder / name], check=True)
    return folder / name


def agreement(folder: Path, name: str, *arguments: str) -> Iterator[Comparison]:
    out = folder / f"{name}-recording"
    by_events = json.loads(record(out, built(folder, name), *arguments).stdout)
    profile = read(out)
    recorded = {
        "kernel_s": sum(kernel.time_s for kernel in profile.kernels),
        "copy_s": sum(device.transfer_s or 0 for device in profile.devices),
    }
    for key, seconds in by_events.items():
        error = 100 * abs(recorded[key] / seconds - 1)
        yield Comparison(f"{name}, {key[:-2]} time off CUDA's events", "%", error, "budget", 2, 1)


def _plain_and_recorded(folder: Path, key: str, *command: str | Path, pairs: int) -> tuple[float, float]:
    """The medians of a figure that the program prints, from runs that alternate."""
    plain, recorded = [], []
    for number in range(pairs):
        plain.append(json.loads(measure(command).stdout)[key])
        recorded.append(json.loads(record(folder / f"{key}-{number}", *command).stdout)[key])
    print(f"     {key}: plain {plain}, recorded {recorded}")
    return statistics.median(plain), statistics.median(recorded)


def launch_cost(folder: Path) -> Comparison:
    program = built(folder, "tiny_launches")
    plain, recorded = _plain_and_recorded(folder, "launch_us", program, "300000", pairs=_PAIRS)
    return Comparison("added to a kernel launch", "us", recorded - plain, "budget", 2, 1)


def training_cost(folder: Path) -> Comparison:
    plain, recorded = _plain_and_recorded(folder, "step_ms", "python", PROGRAMS / "train.py", pairs=3)
    return Comparison("added to a training step", "%", 100 * (recorded / plain - 1), "budget", 2, 1)


def size(folder: Path) -> Iterator[Comparison]:
    """CUPTI takes a fixed amount of memory, so the bound is on what a long run adds to a short one."""
    program = built(folder, "tiny_launches")
    short, long = (
        measure(record_command(folder / f"size-{count}", (program, count))) for count in (2000, 5_000_000)
    )
    (file,) = folder.glob("size-5000000/*/rank-0.profile")
    yield Comparison("5 million launches, the rank file", "MB", file.stat().st_size / _MB, "budget", 20, 1)
    yield Comparison("5 million launches, added memory", "MB", long.peak_mb - short.peak_mb, "budget", 64, 1)
    print(f"     peak MB: plain {measure([program, '2000']).peak_mb:.0f}, recorded {short.peak_mb:.0f}")
