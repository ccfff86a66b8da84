"""Turning call sites' addresses into functions, files and lines, while the binaries are at hand."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from popassess.collector.pmpi_format import Place, Places
from popassess.collector.tools import Tools

_BATCH = 2000  # addresses on one command line
_SOURCE_LINE = re.compile(r"(.+):([1-9]\d*)( \(discriminator \d+\))?")
_CODE_SYMBOL = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) [tTwW] (.+)$", re.MULTILINE)


class Resolver:
    """Looks each address up once, since the runs of a study share nearly all their call sites."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._asked: defaultdict[str, dict[int, Place | None]] = defaultdict(dict)

    def places(self, offsets: Mapping[str, Iterable[int]]) -> Places:
        """Sites of which nothing is known are left out."""
        return Places(places={binary: self._within(binary, sorted(each)) for binary, each in offsets.items()})

    def _within(self, binary: str, offsets: list[int]) -> dict[int, Place]:
        asked = self._asked[binary]
        new = [offset for offset in offsets if offset not in asked]
        found = _from_debug_information(self._tools, binary, new)
        if rest := [offset for offset in new if offset not in found]:
            found |= _from_symbol_table(self._tools, binary, rest)
        asked.update({offset: found.get(offset) for offset in new})
        return {offset: place for offset in offsets if (place := asked[offset])}


def _from_debug_information(tools: Tools, binary: str, offsets: list[int]) -> dict[int, Place]:
    found = {}
    for start in range(0, len(offsets), _BATCH):
        batch = offsets[start : start + _BATCH]
        lines = tools.shell(["addr2line", "-f", "-C", "-e", binary, *map(hex, batch)]).stdout.splitlines()
        if len(lines) != 2 * len(batch):
            continue
        for offset, function, source in zip(batch, lines[::2], lines[1::2], strict=True):
            if (known := _SOURCE_LINE.fullmatch(source)) and function != "??":
                found[offset] = Place(function=readable(function), file=known[1], line=int(known[2]))
    return found


def _from_symbol_table(tools: Tools, binary: str, offsets: list[int]) -> dict[int, Place]:
    """addr2line names the nearest symbol even when the address is past its end; this does not."""
    listing = ["nm", "--demangle", "--print-size", "--defined-only", binary]
    table = tools.shell(listing).stdout or tools.shell([*listing, "--dynamic"]).stdout
    symbols = sorted(
        (int(start, 16), int(size, 16), name) for start, size, name in _CODE_SYMBOL.findall(table)
    )
    found = {}
    for offset in offsets:
        if after := bisect.bisect_right(symbols, offset, key=lambda symbol: symbol[0]):
            start, size, name = symbols[after - 1]
            if offset < start + size:
                found[offset] = Place(function=readable(name), file=Path(binary).name)
    return found


def readable(symbol: str) -> str:
    """The name in the source: no parameter list, and nothing that a compiler or linker added."""
    name = re.sub(r" \[clone [^]]*\]|@.*", "", symbol)
    if "(" in name:
        return _without_parameters(name)
    name = re.sub(r"\.(constprop|isra|part|cold|lto_priv|_omp_fn|llvm|localalias)\b.*", "", name)
    if module := re.fullmatch(r"__(\w+)_MOD_(\w+)|(\w+)_mp_(\w+)_", name):  # gfortran, Intel
        return "::".join(filter(None, module.groups()))
    return "main" if name == "MAIN__" else name


def _without_parameters(name: str) -> str:
    depth = 0
    for position in range(name.rfind(")"), 0, -1):
        depth += {")": 1, "(": -1}.get(name[position], 0)
        if depth == 0:
            return name[:position]
    return name
