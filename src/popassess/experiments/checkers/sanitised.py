"""Which of a build's source files went into its program without ThreadSanitizer."""

import os
import re
from pathlib import Path

from popassess.experiments.profilers.base import Toolchain
from popassess.experiments.profilers.commands import Program

_SOURCE = re.compile(r"(?i).*\.(c|cc|cpp|cxx|c\+\+|f|for|f\d\d)")
_FILE_SYMBOL = re.compile(r" FILE +LOCAL +DEFAULT +ABS ?(.*)")
_CONSTRUCTOR = re.compile(
    r"tsan\.module_ctor|_sub_I_00099"
)  # Clang's and GCC's, in each file that they check
_LIBRARY = re.compile(r"(?m)^\t(?:\S+ => )?(/.*) \(0x\w+\)$")
_OF_THE_C_LIBRARY = {"init.c"}


def is_sanitised(toolchain: Toolchain, binary: str) -> bool:
    """By its dynamic symbols, which a stripped program keeps."""
    return " __tsan_init" in toolchain.shell(["nm", "--dynamic", binary]).stdout


def unchecked_sources(toolchain: Toolchain, build: Path) -> list[str]:
    """Linking alone starts the sanitiser, which then sees none of their accesses and reports nothing."""
    files = [Path(parent, name) for parent, _, names in os.walk(build) for name in names]
    programs = [Program(toolchain).path]
    if not is_sanitised(toolchain, programs[0]):  # a script, which may start any of the build's programs
        others = (str(file) for file in files if file.is_file() and os.access(file, os.X_OK))
        programs += [each for each in others if is_sanitised(toolchain, each)]
    libraries = _LIBRARY.findall(toolchain.shell(["ldd", *programs]).stdout)
    unchecked: set[str] = set()
    for binary in (*programs, *{each for each in libraries if Path(each).is_relative_to(build)}):
        # Each file's local symbols follow its name.
        parts = _FILE_SYMBOL.split(toolchain.shell(["readelf", "--syms", "--wide", binary]).stdout)
        units = [(Path(name).name, symbols) for name, symbols in zip(parts[1::2], parts[2::2], strict=True)]
        checked = {name for name, symbols in units if _CONSTRUCTOR.search(symbols)}
        unchecked |= {name for name, _ in units} - checked
    own = {file.name for file in files if _SOURCE.fullmatch(file.name)}
    return sorted(unchecked & own - _OF_THE_C_LIBRARY)
