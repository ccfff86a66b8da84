"""Compilers' remarks on loops, attached to the hot spots that hold them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import PureWindowsPath

from popassess.core.kind import Kind
from popassess.core.node_level import LoopRemark
from popassess.core.point import Point, RegionResult

_SAMPLED_LOOP = re.compile(r"\[Loop(?: at line (\d{1,9})|@\w+) in (.+)\]")
_OUTLINED_LINE = re.compile(r"[@:](\d{1,9})$")  # as in Intel's solve$omp$parallel_for@350
_ANGLE_BRACKET = re.compile(r"([<>])")


def attach_loops(loops: Iterable[LoopRemark], points: Sequence[Point]) -> tuple[LoopRemark, ...]:
    """Those in the largest point's hottest regions come first; one that no region holds has no `region`."""
    regions = {
        each.name: each for point in reversed(points) for each in point.regions if each.kind is Kind.USEFUL
    }
    place_of = {name: place for place, name in enumerate(regions)}
    places = _Places(regions.values())
    attached = [loop.model_copy(update={"region": places.holder(loop)}) for loop in loops]
    return tuple(sorted(attached, key=lambda loop: place_of.get(loop.region, len(place_of))))


class _Places:
    """Regions by where they start and by their function. Of several, the hottest comes first."""

    def __init__(self, regions: Iterable[RegionResult]) -> None:
        self._starting: dict[tuple[str, int], str] = {}  # by a line of a file, or else of a function
        self._named: dict[str, list[RegionResult]] = defaultdict(list)
        for region in regions:
            sampled = _SAMPLED_LOOP.fullmatch(region.name)
            function = sampled[2] if sampled else region.name
            with_line = sampled or ("$omp$" in function and _OUTLINED_LINE.search(function))
            own_line = int(with_line[1]) if with_line and with_line[1] else None
            if line := own_line or region.line:
                self._starting.setdefault(
                    (_file_name(region.file) or _bare_name(function), line), region.name
                )
            if own_line is None:  # a loop known by its address may be any of its function's
                self._named[_bare_name(function)].append(region)

    def holder(self, loop: LoopRemark) -> str:
        file, function = _file_name(loop.file), _bare_name(loop.function)
        # A region that starts at a loop, or at the directive above it, is that loop and holds those inside.
        for line, above, scope in product((loop.line, *loop.outer_lines), (0, 1), (file, function)):
            if name := self._starting.get((scope, line - above)):
                return name
        named = self._named.get(function, [])
        in_file = [each for each in named if _file_name(each.file) == file and (each.line or 0) <= loop.line]
        # A loop from another file was inlined.
        elsewhere = [each for each in named if not each.file or len(named) == 1]
        found = max(in_file, key=lambda each: each.line or 0, default=None) or next(iter(elsewhere), None)
        return found.name if found else ""


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # splits at both kinds of slash


def _bare_name(name: str) -> str:
    """A function without its arguments, return type, scope, Fortran decoration or outlining suffix."""
    plain = _without_template_arguments(name.replace("(anonymous namespace)::", ""))
    head = re.split(r"[(<$]|\.(?:DIR|_omp_fn|extracted)", plain)[0]
    last = re.split(r"::|_mp_|_MOD_|[ *&]", head.strip())[-1]
    return last.rstrip("_").casefold() or name


def _without_template_arguments(name: str) -> str:
    """One pass, however deep they nest. A bracket without a partner, as in `operator<`, stays."""
    kept: list[str] = []
    opened: list[int] = []
    for piece in _ANGLE_BRACKET.split(name):
        if piece == ">" and opened:
            del kept[opened.pop() :]
            continue
        if piece == "<":
            opened.append(len(kept))
        kept.append(piece)
    return "".join(kept)
