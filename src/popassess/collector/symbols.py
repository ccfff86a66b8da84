"""Turning a run's addresses into functions, files and lines, while its binaries are at hand."""

import re
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import NamedTuple

from popassess.collector import binutils
from popassess.collector.binutils import Frame, Header, SymbolListing
from popassess.collector.function_names import cpp_name, fortran_name, parent_symbol
from popassess.collector.symbol_table import Source, SymbolTable
from popassess.collector.tools import Tools

_MAX_COMMANDS_AT_ONCE = 4
_DEBUG_FOLDER = "/usr/lib/debug"
# Nobody tunes a line of these, and reading their debug information takes longer than all the rest.
_RUNTIME = re.compile(
    r"(ld(-linux[\w-]*|64)?|mca_\w+|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(abi)?|gfortran|quadmath"
    r"|ifcore(mt)?|gomp|omp|iomp5|[altm]san|ubsan|python[\d.]+|mpi(ch|cxx|fort|_\w+)?|open-(pal|rte)"
    r"|mca_common_\w+|pmix|uc[mpst]|fabric))(-[\d.]+)?\.so[\d.]*|python[\d.]*"
)
_FORTRAN_FILE = re.compile(r"\.(f|for|ftn|fpp|fypp|f\d\d)$", re.IGNORECASE)
_C_FAMILY_FILE = re.compile(r"\.(c|cc|cpp|cxx|cu|hpp)$", re.IGNORECASE)


class _Binary(NamedTuple):
    file: Header
    debug_file: Header | None


class _Found(NamedTuple):
    frames: dict[int, list[Frame]]
    has_fortran: bool


def resolve(tools: Tools, addresses: Mapping[str, Iterable[int]]) -> SymbolTable:
    """`addresses` is by binary, as in `SymbolTable`. A binary of which nothing is known is left out."""
    return Resolver(tools).resolve(addresses)


class Resolver:
    """Looks each address up once, since the runs of a study share most of theirs."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._known: dict[str, dict[int, tuple[Source, ...]]] = {}

    def resolve(self, addresses: Mapping[str, Iterable[int]]) -> SymbolTable:
        wanted = {key: sorted(set(each)) for key, each in addresses.items()}
        new = {key: [a for a in each if a not in self._known.get(key, ())] for key, each in wanted.items()}
        self._learn({key: each for key, each in new.items() if each})
        tables = {
            key: {address: sources for address in each if (sources := self._known.get(key, {}).get(address))}
            for key, each in wanted.items()
        }
        return SymbolTable(binaries={key: table for key, table in tables.items() if table})

    def _learn(self, addresses: Mapping[str, list[int]]) -> None:
        binaries = _unchanged_binaries(self._tools, addresses)
        with ThreadPoolExecutor(_MAX_COMMANDS_AT_ONCE) as pool:
            found = list(pool.map(lambda key: _look_up(self._tools, binaries[key], addresses[key]), binaries))
        symbols = {frame.symbol for each in found for frames in each.frames.values() for frame in frames}
        parents = {symbol: parent_symbol(symbol) for symbol in symbols}
        demangled = binutils.demangled(self._tools, (p for p in parents.values() if p.startswith("_Z")))
        names = {s: cpp_name(demangled[p]) if p in demangled else p for s, p in parents.items()}
        for key, each in zip(binaries, found, strict=True):
            known = self._known.setdefault(key, {})
            for address, frames in each.frames.items():
                known[address] = _sources(frames, names, each.has_fortran)


def _unchanged_binaries(tools: Tools, keys: Collection[str]) -> dict[str, _Binary]:
    """The files that are still those that ran. A rebuilt one would give the wrong functions."""
    # A relative path must not be read as an option.
    paths = {key: re.sub(r"^(?!/)", "./", key.rpartition("\n")[0]) for key in keys}
    identities = {key: key.rpartition("\n")[2] for key in keys}
    headers = binutils.headers(tools, paths.values())
    stats = binutils.sizes_and_times(tools, (paths[k] for k in keys if identities[k].startswith("stat:")))
    files = {
        key: file
        for key, path in paths.items()
        if (file := headers.get(path))
        and identities[key] in (f"build-id:{file.build_id}", f"stat:{stats.get(path)}")
    }
    debug_files = binutils.headers(tools, (path for file in files.values() for path in _debug_paths(file)))
    binaries = {}
    for key, file in files.items():
        present = (debug_files[path] for path in _debug_paths(file) if path in debug_files)
        matching = (debug for debug in present if debug.build_id == file.build_id and debug.has_symbols)
        binaries[key] = _Binary(file, next(matching, None))
    return binaries


def _debug_paths(file: Header) -> list[str]:
    """Where gdb would look for a separate debug file."""
    if file.has_lines:
        return []
    paths = []
    if file.build_id:
        paths.append(f"{_DEBUG_FOLDER}/.build-id/{file.build_id[:2]}/{file.build_id[2:]}.debug")
    if file.debug_link:
        folder = file.path.rpartition("/")[0]
        paths += [
            f"{each}/{file.debug_link}" for each in (folder, f"{folder}/.debug", _DEBUG_FOLDER + folder)
        ]
    return [path for path in paths if path != file.path]


def _look_up(tools: Tools, binary: _Binary, addresses: list[int]) -> _Found:
    file = binary.debug_file or binary.file
    lines: dict[int, list[Frame]] = {}
    if binary.debug_file and not file.build_id:
        # Only the link's checksum shows that this debug file is not stale, and addr2line checks it.
        lines = binutils.frames(tools, binary.file.path, addresses)
        if not any(frame.line for frames in lines.values() for frame in frames):
            file = binary.file
    elif file.has_lines and not _RUNTIME.fullmatch(PurePosixPath(binary.file.path).name):
        lines = binutils.frames(tools, file.path, addresses)
    listing = SymbolListing(tools, file)
    # Code that the compiler made up has no line, but is in the same file as the rest of its function.
    files = {frame.symbol: frame.file for frames in lines.values() for frame in frames if frame.file}
    found = {}
    for address in addresses:
        frames = [f._replace(file=f.file or files.get(f.symbol, "")) for f in lines.get(address, ())]
        found[address] = _checked(frames, listing.aliases_at(address), listing)
    return _Found(found, listing.has_fortran)


def _checked(frames: list[Frame], aliases: list[str], listing: SymbolListing) -> list[Frame]:
    """addr2line names the nearest symbol even when the address is past its end, so nm's sizes decide."""
    outermost, *inlined = frames or [Frame("??")]
    if aliases:
        outermost = outermost._replace(symbol=aliases[0])
    elif not outermost.line or outermost.symbol == "??" or outermost.symbol in listing:
        return []

    def is_misnamed(frame: Frame) -> bool:
        return frame.may_be_misnamed and frame.symbol in aliases and bool(parent_symbol(frame.symbol))

    return [outermost, *(frame for frame in inlined if frame.symbol != "??" and not is_misnamed(frame))]


def _sources(frames: list[Frame], names: Mapping[str, str], has_fortran: bool) -> tuple[Source, ...]:
    sources: list[Source] = []
    for symbol, file, line, _ in frames:
        is_fortran = bool(_FORTRAN_FILE.search(file)) or (has_fortran and not _C_FAMILY_FILE.search(file))
        function = fortran_name(names[symbol], is_fortran=is_fortran)
        if sources and sources[-1].function == function:  # such as an OpenMP body inside its own wrapper
            sources.pop()
        sources.append(Source(function=function, file=file, line=line))
    return tuple(sources)
