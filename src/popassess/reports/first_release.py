"""Recognises the files of the first release, which kept no checksums, by their content and their age."""

import re
import zlib
from contextlib import suppress
from pathlib import Path

_DOCUMENTS = {
    "assessment": ("assessment.json",),
    "report": ("report.pdf", "report.html"),
    "comparison": ("comparison.pdf", "comparison.html"),
}
_FIRST_HEADINGS = (
    "Ranks|Threads|Ranks × threads|Metric|Part of the runtime|Point|Region|Call|In|Group|Depth|Source line|"
    "Function|Device|Kernel|First rank|Cores|Factor|Cause|What|From|Version|Machine"
)
_PATTERNS = {
    ".json": r'\{\n "code": .*\n "schema": 1,\n.*\n\}\n',
    ".html": r'.*<meta name="generator" content="popassess">.*</html>\n?',
    ".svg": r'<svg xmlns:xlink="[^"]*" width="493\.2pt" .*</svg>\n',
    ".csv": rf"({_FIRST_HEADINGS}),[^\r]*\n",
}
_COPYING_S = 600  # copying a folder dates its files anew, in any order


def written_by_first_release(file: Path, group: str) -> bool:
    """It listed its figures and tables in a hidden file among them, at the moment that it wrote a report."""
    listing_name = f".{'report' if group == 'assessment' else group}-files"
    if file.name in _DOCUMENTS.get(group, ()):
        listing = file.parent / "tables" / listing_name
        is_expected = listing.is_file() or (
            group != "comparison" and (file.parent / "assessment.json").is_file()
        )
    else:
        listing = file.with_name(listing_name)
        is_expected = listing.is_file() and bytes(Path(file.stem)) in listing.read_bytes().split()
    if not is_expected or (listing.is_file() and file.stat().st_mtime > listing.stat().st_mtime + _COPYING_S):
        return False
    content = file.read_bytes()
    if file.suffix == ".pdf":
        return _is_our_pdf(content)
    return file.suffix in _PATTERNS and bool(
        re.fullmatch(_PATTERNS[file.suffix].encode(), content, re.DOTALL)
    )


def _is_our_pdf(content: bytes) -> bool:
    """WeasyPrint puts the creator in its last object stream. An editor appends a second end mark."""
    last_stream = content.rpartition(b"/ObjStm")[2].partition(b"stream\n")[2]
    with suppress(zlib.error):
        return (
            b"/Creator (popassess)" in zlib.decompressobj().decompress(last_stream)
            and content.count(b"%%EOF") == 1
        )
    return False
