"""Running readelf, nm, addr2line and c++filt, and parsing what they print. A failure gives no facts."""

import bisect
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from popassess.collector import first_files
from popassess.collector.tools import Tools

_MAX_COMMAND_BYTES = 100_000  # a container's runtime may pass the whole command as one argument
_SECTION = re.compile(r"^ +\[ *\d+\] (\.\S+) +(?!NOBITS)[A-Z]", re.MULTILINE)
_BUILD_ID = re.compile(r"Build ID: ([0-9a-f]+)")
_HEX_DUMP = re.compile(r"^  0x[0-9a-f]{8} ([0-9a-f ]{35})", re.MULTILINE)
_CODE_SYMBOL = re.compile(r"([0-9a-f]+) ([0-9a-f]{2,}) ([tTW]) (.+)")
_SOURCE_LINE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")
_FORTRAN_MARKS = (" _gfortran_", " MAIN__\n", "_MOD_", " for_write_seq", " _FortranA", " _QQmain\n")


class Header(NamedTuple):
    """What an ELF file says of itself."""

    path: str
    build_id: str
    has_symbols: bool  # more than those that it exports
    has_lines: bool
    debug_link: str  # the name of its separate debug file


class Frame(NamedTuple):
    symbol: str
    file: str = ""
    line: int | None = None
    may_be_misnamed: bool = False


class SymbolListing:
    """nm's lines, by address. Only those asked for are parsed, since a library may have a million."""

    def __init__(self, tools: Tools, file: Header) -> None:
        table = [] if file.has_symbols else ["--dynamic"]
        words = ["nm", "--numeric-sort", "--print-size", *table, file.path]
        # Told the format, nm does not load the linker's plug-ins, which takes longer than most listings.
        self._text = _output(tools, [*words, "--target=elf64-little"]) or _output(tools, words)
        self._lines = [line for line in self._text.split("\n") if line[:1].isalnum()]
        self.has_fortran = any(mark in self._text for mark in _FORTRAN_MARKS)

    def __contains__(self, symbol: str) -> bool:
        return f" {symbol}\n" in self._text or f" {symbol}@" in self._text

    def aliases_at(self, address: int) -> list[str]:
        """The symbols whose code holds the address, the most public first."""
        end = bisect.bisect_right(self._lines, address, key=lambda line: int(line.partition(" ")[0], 16))
        nearest, ranked = None, []
        for index in reversed(range(end)):
            if not (found := _CODE_SYMBOL.fullmatch(self._lines[index])):
                continue
            start, size, kind, symbol = found.groups()
            if nearest not in (None, start):
                break
            nearest = start
            if address < int(start, 16) + int(size, 16):
                name = symbol.partition("@")[0]
                is_obsolete, underscores = symbol.count("@") == 1, len(name) - len(name.lstrip("_"))
                ranked.append((kind == "t", underscores, is_obsolete, len(name), name))
        return [rank[-1] for rank in sorted(ranked)]


def headers(tools: Tools, paths: Iterable[str]) -> dict[str, Header]:
    """Files that are missing or not ELF are left out."""
    found = {}
    for batch in _batches(sorted(set(paths))):
        # readelf names the files only when it is given several.
        words = ["readelf", "--wide", "--sections", "--notes", "-x", ".gnu_debuglink", "/dev/null", *batch]
        for part in _output(tools, words).split("\nFile: ")[1:]:
            path, _, text = part.partition("\n")
            build_id, link = _BUILD_ID.search(text), bytes.fromhex("".join(_HEX_DUMP.findall(text)))
            if sections := set(_SECTION.findall(text)):
                found[path] = Header(
                    path,
                    build_id=build_id[1] if build_id else "",
                    has_symbols=".symtab" in sections,
                    has_lines=bool(sections & {".debug_line", ".zdebug_line"}),
                    debug_link=os.fsdecode(link.partition(b"\0")[0]),
                )
    return found


def sizes_and_times(tools: Tools, paths: Iterable[str]) -> dict[str, str]:
    """`SIZE:MTIME` by path."""
    found = {}
    for batch in _batches(sorted(set(paths))):
        for line in _output(tools, ["stat", "-L", "-c", "%s:%Y %n", *batch]).split("\n"):
            facts, _, path = line.partition(" ")
            found[path] = facts
    return found


def frames(tools: Tools, path: str, addresses: Sequence[int]) -> dict[int, list[Frame]]:
    """By address: the function and those inlined into it, outermost first."""
    # GNU's addr2line (2.40 and 2.46) misses the inlined functions that Clang has split into several pieces.
    if found := _frames_from(tools, "llvm-addr2line", path, addresses):
        return found
    found = _frames_from(tools, "addr2line", path, addresses)
    spans = first_files.parse(_output(tools, first_files.command(path))) if found else []
    for address, each in found.items():
        if each and each[-1].line and (file := first_files.file_at(spans, address)):
            each[-1] = each[-1]._replace(file=file)
        # Outside C, it gives a function's name to the code inlined at that function's very first byte.
        each[1:] = [frame._replace(may_be_misnamed=not frame.file.endswith(".c")) for frame in each[1:]]
    return found


def _frames_from(tools: Tools, program: str, path: str, addresses: Sequence[int]) -> dict[int, list[Frame]]:
    found = {}
    # Where an inlined function has no linkage name (a static one in C++, a contained one in Fortran),
    # GNU's first answer names the enclosing symbol instead. Its second answer is right.
    for batch in _batches([f"{address:#x} {address:#x}" for address in addresses]):
        words = [program, "--addresses", "--functions", "--inlines", "-e", path, *" ".join(batch).split()]
        parts = re.split(r"^0x([0-9a-f]+)\n", _output(tools, words), flags=re.MULTILINE)
        for address, answer in zip(parts[3::4], parts[4::4], strict=True):
            lines = answer.split("\n")
            found[int(address, 16)] = list(map(_frame, lines[::2], lines[1::2]))[::-1]
    return found


def demangled(tools: Tools, symbols: Iterable[str]) -> dict[str, str]:
    """C++ names without their parameters and return types."""
    found: dict[str, str] = {}
    words = ["c++filt", "--no-params", "--no-verbose"]
    for batch in _batches(sorted(set(symbols))):
        # The limit refuses symbols of over 1,024 characters. Before 2.32 there is neither it nor the option.
        text = _output(tools, [*words, "--no-recurse-limit", *batch]) or _output(tools, [*words, *batch])
        found.update(zip(batch, text.split("\n")[:-1], strict=False))
    return found


def _frame(symbol: str, place: str) -> Frame:
    """A file without a line is left out: it is a guess from the symbol table, or the line before's."""
    found = _SOURCE_LINE.fullmatch(place)
    if not found or found[1] == "??":
        return Frame(symbol)
    return Frame(symbol, os.path.normpath(found[1]), int(found[2]))


def _batches(words: Sequence[str]) -> Iterator[Sequence[str]]:
    start = size = 0
    for end, word in enumerate(words, 1):
        size += len(word) + 1
        if size > _MAX_COMMAND_BYTES or end == len(words):
            yield words[start:end]
            start, size = end, 0


def _output(tools: Tools, words: Sequence[str]) -> str:
    """In English, and without asking a server for debug files."""
    return tools.shell(["env", "LC_ALL=C", "DEBUGINFOD_URLS=", *words]).stdout
