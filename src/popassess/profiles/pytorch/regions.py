"""The region for each host event's name."""

import re
import sys
from pathlib import PurePosixPath

from popassess.core.call_tree import Region
from popassess.core.kind import Kind

MAX_NAME = 300
STEP = re.compile(r"ProfilerStep#(\d{1,18})")
OPERATORS = ("cpu_op", "Operator")
PYTHON = "python_function"
RUNTIMES = ("cuda_runtime", "cuda_driver", "xpu_runtime", "xpu_driver", "Runtime")
HOST = frozenset({*OPERATORS, PYTHON, *RUNTIMES, "user_annotation"})
WAIT = Region("wait")  # the method of a collective's handle

_FRAME = re.compile(r"(.+?)\((-?\d{1,9})\): (.*)", re.DOTALL)
_COLLECTIVE = re.compile(r"(gloo|mpi):\w+")
_PACKAGES = re.compile(r".*/(?:(?:site|dist)-packages|python3[\d.]*)/")
# PyTorch cuts each folder of sys.path from a file's name, so only the package tells a library from the user.
_LIBRARIES = sys.stdlib_module_names | {
    *("torch", "torchvision", "torchaudio", "torchdata", "torchmetrics", "torchrec", "torch_geometric"),
    *("triton", "apex", "numpy", "scipy", "pandas", "PIL", "h5py", "tqdm", "einops", "typing_extensions"),
    *("transformers", "datasets", "accelerate", "deepspeed", "lightning", "pytorch_lightning", "timm"),
}
_PROFILER = ("torch.profiler.", "torch.autograd.profiler.")
_PLUMBING = re.compile(r"<(lambda|listcomp|dictcomp|setcomp|genexpr)>|_(wrapped_)?call_impl")


def region_of(category: str, name: str) -> Region | None:
    """None for an event whose time is its caller's."""
    if category in RUNTIMES:
        return Region(name[:MAX_NAME] or "(unknown call)", Kind.ACCELERATOR_API)
    if category == PYTHON:
        return _python_region(name)
    if not name or STEP.fullmatch(name):
        return None
    return Region(name[:MAX_NAME], Kind.MPI if _COLLECTIVE.fullmatch(name) else Kind.USEFUL)


def _python_region(name: str) -> Region | None:
    """Only the user's functions have a file, which makes them the places that findings name."""
    if name.startswith("<built-in method wait "):
        return WAIT
    frame = _FRAME.fullmatch(name[: 4 * MAX_NAME])
    if frame is None or not frame[3] or frame[1].startswith(("<frozen", "<string", "<eval_with_key")):
        return None
    file, line, function = frame.groups()
    if _PLUMBING.fullmatch(function):
        return None
    short = _PACKAGES.sub("", file)
    module = short.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    if short == file and module.partition(".")[0] not in _LIBRARIES:
        if function == "<module>":  # its line is that on which profiling began
            return Region(PurePosixPath(file).name or file, file=file)
        return Region(function, file=file, line=max(int(line), 0) or None)
    if function == "<module>":
        return None if module == "runpy" else Region(f"import {module}")
    return Region(
        f"{module}.{function}", Kind.MEASUREMENT if f"{module}.".startswith(_PROFILER) else Kind.USEFUL
    )
