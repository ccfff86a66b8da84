"""Which files are traces, and which of them make one run."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from popassess.profiles.folders import cached_by_file, children
from popassess.profiles.pytorch.stream import GZIP_ERRORS, open_text

_HEAD = 1 << 18  # characters; the header lists every process group
_LEVELS_BELOW, _MAX_FILES_BELOW = ("[!._]*", "[!._]*/*", "[!._]*/*/*"), 256
_HANDLERS_NAME = re.compile(r".*\.pt\.trace\.json(\.gz)?")  # as tensorboard_trace_handler gives it
_KINETO = re.compile(
    r'"schemaVersion"\s*:\s*1\s*,\s*"(deviceProperties|distributedInfo|traceEvents)"'
    r'|"deviceProperties"\s*:\s*\[\s*(\]|\{[^{}]*"totalGlobalMem")'
    r'|"cat"\s*:\s*"(cpu_op|user_annotation|python_function|cuda_runtime|gpu_memcpy|Operator|[kK]ernel)"'
)
_WORLD_SIZE = re.compile(r'"distributedInfo"\s*:\s*\{[^\[\]{}]*"world_size"\s*:\s*(\d{1,9})')
_DIGITS = re.compile(r"\d+")


@cached_by_file
def world_size(path: Path) -> int:
    """As a trace's first lines give it, or else 1. It is 0 for a file that is no trace."""
    head = ""
    with suppress(OSError, *GZIP_ERRORS):
        if ".json" in path.name.lower() or path.suffix == ".gz":
            with open_text(path) as file:
                while len(head) < _HEAD and (more := file.read(4096)):  # a cut file keeps its start
                    head += more
    if not (head.lstrip().startswith(("{", "[")) and _KINETO.search(head)):
        return 0
    stated = _WORLD_SIZE.search(head)
    return max(int(stated[1]), 1) if stated else 1


def is_trace(path: Path) -> bool:
    return bool(world_size(path)) or (path.is_file() and bool(_HANDLERS_NAME.fullmatch(path.name)))


def by_world_size(folder: Path) -> dict[int, list[Path]]:
    """A file that is named like the traces is one of them, however damaged, so that it is not passed over."""
    files = [each for each in children(folder) if each.is_file()]
    names = {each.name for each in files}
    files = [each for each in files if not (each.suffix == ".gz" and each.stem in names)]
    alike = {_DIGITS.sub("0", each.name): size for each in files if (size := world_size(each))}
    groups: dict[int, list[Path]] = {}
    for file in files:
        size = world_size(file) or alike.get(_DIGITS.sub("0", file.name))
        if size or is_trace(file):
            groups.setdefault(size or max(alike.values(), default=1), []).append(file)
    return groups


def has_traces_below(folder: Path) -> bool:
    below = (file for levels in _LEVELS_BELOW for file in folder.glob(f"{levels}/*.json*"))
    return any(map(is_trace, islice(below, _MAX_FILES_BELOW)))
