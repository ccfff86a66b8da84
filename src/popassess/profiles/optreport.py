"""Optimisation reports of Intel's compilers, classic (icc, ifort) and LLVM-based (icx, ifx)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.node_level import LoopRemark
from popassess.profiles.report_text import head_and_tail, read_text

_FIX = "Compile with -qopt-report=3 (icx, ifx) or -qopt-report=5 (icc, ifort) and give the .optrpt files."
MAX_NESTING = 1000
_MAX_OUTER = 16
_FUNCTION = re.compile(r"(?:begin|global) optimization report for ?: *(.*)", re.IGNORECASE)
_BEGIN = re.compile(r"loop begin(?: at (.{1,4096}?) ?\( ?(\d{1,9}), ?\d+ ?\))?", re.IGNORECASE)
_REMARK = re.compile(r"remark #(\d{1,9}): *(.*)", re.IGNORECASE)
_NOT_VECTORISED = re.compile(r"loop was not vectorized[:.]? *(.*)", re.IGNORECASE)
_SIDE_LOOP = re.compile(r"<[^>]*(remainder|peel)", re.IGNORECASE)
_VERSION = re.compile(r"<[^>]*multiversioned", re.IGNORECASE)
_VECTORISED, _VECTOR_LENGTH, _SPEEDUP, _DEPENDENCE = (15300, 15301), 15305, 15478, 15346


@dataclass
class _Loop:
    function: str
    file: str
    line: int
    outer_lines: tuple[int, ...]
    is_side_loop: bool = False  # the few iterations before or after the main loop
    is_version: bool = False  # one of several, among which a check at run time chooses
    remarks: list[tuple[int, str]] = field(default_factory=list)

    @property
    def place(self) -> tuple[str, str, int]:
        return self.function, self.file, self.line

    def remark(self, *numbers: int) -> str:
        return next((text for number, text in self.remarks if number in numbers), "")

    def figure(self, number: int) -> float | None:
        match = re.search(r" (\d{1,9}(?:\.\d+)?)$", self.remark(number), re.ASCII)
        return float(match[1]) if match else None


def recognises(path: Path) -> bool:
    return re.search(rb"(?:begin|global) optimization report for", head_and_tail(path)) is not None


def read_loops(path: Path) -> tuple[LoopRemark, ...]:
    """Each loop on which a report gives a verdict, from one file or from all the reports below a folder."""
    candidates = sorted(path.rglob("*")) if path.is_dir() else [path]
    files = [file for file in candidates if recognises(file)]
    if not files:
        what = "holds no optimisation report of an Intel compiler" if path.exists() else "does not exist"
        raise ProfileError(f"{path} {what}.", _FIX)
    verdicts = (verdict for file in files for verdict in _verdicts(_loops(file)))
    return tuple(dict.fromkeys(verdicts))


def _verdicts(loops: list[_Loop]) -> Iterator[LoopRemark]:
    """A loop that checks at run time that its arrays are apart is vectorised, though its fall-back is not."""
    checked = {loop.place for loop in loops if loop.is_version and loop.remark(*_VECTORISED)}
    for loop in loops:
        verdict = _verdict(loop)
        if verdict and (verdict.vectorised or not (loop.is_version and loop.place in checked)):
            yield verdict


def _loops(path: Path) -> list[_Loop]:
    loops: list[_Loop] = []
    nest: list[_Loop] = []
    function = ""
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), start=1):
        if opening := _FUNCTION.match(line):
            _require(not nest, path, number)
            function = opening[1]
        elif begin := _BEGIN.match(line):
            if len(nest) == MAX_NESTING:
                raise ProfileError(
                    f"{path}, line {number}: its loops nest deeper than the limit of {MAX_NESTING:,}.", _FIX
                )
            file = begin[1] or ""
            outer = (each.line for each in reversed(nest[-_MAX_OUTER:]) if each.file == file)
            nest.append(_Loop(function, file, int(begin[2] or 0), tuple(outer)))
            loops.append(nest[-1])
        elif line.lower() == "loop end":
            _require(bool(nest), path, number)
            nest.pop()
        elif nest and (remark := _REMARK.match(line)):
            nest[-1].remarks.append((int(remark[1]), remark[2]))
        elif nest and line.startswith("<"):
            nest[-1].is_side_loop |= bool(_SIDE_LOOP.match(line))
            nest[-1].is_version |= bool(_VERSION.match(line))
    _require(not nest, path, number)
    return loops


def _require(is_nested_well: bool, path: Path, line: int) -> None:
    if not is_nested_well:
        raise ProfileError(
            f"{path}, line {line}: LOOP BEGIN and LOOP END do not pair up, so it is damaged or cut short.",
            _FIX,
        )


def _verdict(loop: _Loop) -> LoopRemark | None:
    if loop.is_side_loop:
        return None
    place = {"function": loop.function, "file": loop.file, "line": loop.line, "outer_lines": loop.outer_lines}
    if loop.remark(*_VECTORISED):
        length = loop.figure(_VECTOR_LENGTH)
        figures = {"vector_length": length and int(length), "estimated_speedup": loop.figure(_SPEEDUP)}
        return LoopRemark.model_validate({**place, **figures, "vectorised": True})
    refusal = next(filter(None, (_NOT_VECTORISED.search(text) for _, text in loop.remarks)), None)
    if refusal is None:
        return None
    reason = " ".join(refusal[1].split()).replace("call to cannot", "call cannot")  # icx leaves out the name
    if dependence := loop.remark(_DEPENDENCE).removeprefix("vector dependence:"):
        reason += f" ({' '.join(dependence.split())})"
    return LoopRemark.model_validate({**place, "vectorised": False, "reason": reason})
