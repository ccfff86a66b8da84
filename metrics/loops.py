"""Compilers' remarks on loops, attached to the hot spots that hold them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath

from ..core.kind import Kind
from ..core.node_level import LoopRemark
from ..core.point import Point, RegionResult


def attach_loops(loops: Iterable[LoopRemark], points: Sequence[Point]) -> tuple[LoopRemark, ...]:
    """Those in the largest point's hottest regions come first; one that no region holds has no `region`."""
    regions = [each for point in reversed(points) for each in point.regions if each.kind is Kind.USEFUL]
    heat: dict[str, int] = {}
    by_name: dict[str, list[RegionResult]] = {}
    by_line: dict[tuple[str, int | None], RegionResult] = {}
    for region in regions:
        if region.name not in heat:
            heat[region.name] = len(heat)
            by_name.setdefault(_bare_name(region.name), []).append(region)
            by_line.setdefault((_file_name(region.file), region.line), region)

    def holder(loop: LoopRemark) -> str:
        file = _file_name(loop.file)
        # A region that starts at the loop, or at the directive above it, is the loop itself.
        at_loop = by_line.get((file, loop.line)) or by_line.get((file, loop.line - 1))
        named = by_name.get(_bare_name(loop.function), []) if loop.function else []
        in_file = [each for each in named if _file_name(each.file) == file and (each.line or 0) <= loop.line]
        found = (
            at_loop
            or max(in_file, key=lambda each: each.line or 0, default=None)
            or next((each for each in named if not each.file or len(named) == 1), None)
        )
        return found.name if found else ""

    attached = [loop.model_copy(update={"region": holder(loop)}) for loop in loops]
    return tuple(sorted(attached, key=lambda loop: heat.get(loop.region, len(heat))))


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # splits at both kinds of slash


def _bare_name(name: str) -> str:
    """A function without its arguments, return type, scope, Fortran decoration or outlining suffix."""
    # A sampled loop with a line holds only that line; one known by its address may be any of its function's.
    if sampled_loop := re.fullmatch(r"\[Loop@\w+ in (.+)\]", name):
        name = sampled_loop[1]
    elif name.startswith("[Loop"):
        return name
    head = re.split(r"[(<$]|\.(?:DIR|_omp_fn|extracted)", name.replace("(anonymous namespace)::", ""))[0]
    last = re.split(r"::|_mp_|_MOD_|[ *&]", head.strip())[-1]
    return last.rstrip("_").casefold() or name
