"""The source file of the code for which GNU's addr2line 2.40 names another.

Each sequence of a DWARF 5 line table starts in file 1, but addr2line starts it in file 0. So a header's
lines are given to the file that included it, and after link-time optimisation to `<artificial>`.
"""

import bisect
import os
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

# The dump can take gigabytes, so awk keeps only the folders, file 1 and each sequence's first span.
_FILTER = r"""
/^  \[/ {
    if (done && !/End of Sequence/) next
    if (match($0, /(Address|PC) .*to 0x[0-9a-f]+/)) {
        address = substr($0, 1, RSTART + RLENGTH - 1); sub(/.* /, "", address)
    }
    if (/Set File Name/) left = 1
    if (/Special opcode|Copy|End of Sequence/ && !done) {
        if (start == "") start = address
        if (left || /End of Sequence/) { if (version >= 5) print "span\t" start "\t" address; done = 1 }
    }
    if (/End of Sequence/) { start = address = ""; left = done = 0 }
    next
}
/DWARF Version:/ { version = $NF }
/The Directory Table/ { table = "folder" }
/The File Name Table/ { table = "file" }
version >= 5 && /^  [0-9]+\t/ && (table == "folder" || $1 == 1) { print table $0 }
"""
_FOLDER = re.compile(r"folder  (\d+)\t(?:\(indirect [^)]*\): )?(.*)")
_FILE = re.compile(r"file  1\t(\d+)[^\t]*\t(?:0x\w+\t)?(?:\(indirect [^)]*\): )?([^\t]*).*")
_SPAN = re.compile(r"span\t(0x0*[1-9a-f]\w*)\t(0x\w+)")  # code that the linker dropped starts at 0


class Span(NamedTuple):
    start: int
    end: int
    file: str


def command(path: str) -> list[str]:
    return ["sh", "-c", 'readelf --debug-dump=rawline "$1" | awk "$2"', "sh", path, _FILTER]


def parse(text: str) -> list[Span]:
    """Sorted by address."""
    folders: dict[str, str] = {}
    file, spans = "", []
    for line in text.split("\n"):
        if found := _FOLDER.fullmatch(line):
            folders[found[1]], file = found[2], ""
        elif found := _FILE.fullmatch(line):
            folder = folders.get(found[1], "") if found[1] != "0" else ""
            file = os.path.normpath(PurePosixPath(folders.get("0", ""), folder, found[2]))
        elif file and (found := _SPAN.fullmatch(line)):
            spans.append(Span(int(found[1], 16), int(found[2], 16), file))
    return sorted(spans)


def file_at(spans: Sequence[Span], address: int) -> str:
    """Empty where addr2line is right."""
    index = bisect.bisect_right(spans, address, key=lambda span: span.start)
    return spans[index - 1].file if index and address < spans[index - 1].end else ""
