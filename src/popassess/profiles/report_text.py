"""The text of a vendor's report, and the numbers in it."""

import re
from collections.abc import Iterable
from pathlib import Path

from popassess.core.errors import ProfileError

MAX_BYTES = 128 << 20
MAX_LINES = 2_000_000
_SHORTEN = "Cut the report out of the log, or export it with fewer grouping levels."
_END_BYTES = 4 << 20
_HEAD_BYTES = 4096
_HARD_SPACE = "\u00a0"  # in text that was pasted from a page or a mail
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # in the output of a terminal
_MAIL_QUOTE = re.compile(r"^(?:> ?)+", re.MULTILINE)
_LARGEST_NUMBER = 1e30


def head_and_tail(path: Path) -> bytes:
    """Both ends of a text file in lower case, enough to tell its kind; nothing for any other path."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            data = file.read(1024)
            if b"\0" in data:  # a binary file, such as a trace, is not worth reading further
                return b""
            data += file.read(_END_BYTES)
            file.seek(max(len(data), path.stat().st_size - _END_BYTES))
            data += file.read()
    except OSError:
        return b""
    return data.replace(_HARD_SPACE.encode(), b" ").lower()


def head(path: Path) -> bytes:
    """The start of a file, for formats that name themselves there; nothing for any other path."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""


def read_text(path: Path) -> str:
    """A job's log may hold any bytes around the report, so those that are not UTF-8 are no error."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ProfileError(
                f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for a report.",
                _SHORTEN,
            )
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ProfileError(f"Cannot read {path}: {error.strerror}.") from error
    if text.count("\n") > MAX_LINES:
        raise ProfileError(f"{path} has more than the limit of {MAX_LINES:,} lines for a report.", _SHORTEN)
    return _MAIL_QUOTE.sub("", _COLOUR.sub("", text.replace(_HARD_SPACE, " ")))


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '\u202f]\d{{3}})+|\d+"
    return re.compile(rf"({whole})(?:[{decimal}](\d+))?([eE][-+]?\d{{1,3}})?", re.ASCII)


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = re.compile(r"[0-9]{1,20}(\.[0-9]+)?")
_REGROUPED = re.compile(r"\d{1,3}([.,])\d{3}(\1\d{3})+")  # 1.987664 becomes 1.987.664 in a German Excel
_WITH_UNIT = re.compile(r"(\d(?:[\d.,'\u202f]| (?=\d{3}\b))*(?:[eE][-+]?\d+)?)\s*(.*)", re.DOTALL)


class Numbers:
    """Reads numbers with the decimal mark that a report's own values show."""

    def __init__(self, values: Iterable[str]) -> None:
        self.mark = "."
        self.is_ambiguous = False  # commas that fit both thousands and decimals, and nothing that decides
        for value in values:
            match = _WITH_UNIT.match(value)
            if not match:
                continue
            fitting = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(match[1])]
            if len(fitting) == 2 and match[2].lower() == "s":  # the tools always print seconds with decimals
                fitting = [mark for mark in fitting if mark in match[1]]
            if len(fitting) == 1:
                self.mark, self.is_ambiguous = fitting[0], False
                return
            self.is_ambiguous |= len(fitting) == 2 and "," in match[1]

    def doubt(self, text: str, *, is_time: bool) -> str:
        """Why a number that can be read may not mean what it seems to, if so."""
        if self.is_ambiguous and "," in text:
            return f"the comma in {text[:40]!r} could mark decimals or thousands"
        if is_time and _REGROUPED.fullmatch(text):
            return (
                f"the time {text[:40]!r} has no decimals: a spreadsheet took its decimal mark for thousands"
            )
        return ""

    def with_unit(self, text: str) -> tuple[float, str] | None:
        """The number at the start of `text` and the rest; None if it starts with no plausible number."""
        if self.mark == "." and _PLAIN.fullmatch(text):  # nearly every cell of a large table
            return float(text), ""
        match = _WITH_UNIT.match(text)
        parts = match and _PATTERNS[self.mark].fullmatch(match[1])
        if not match or not parts:
            return None
        whole = parts[1] if parts[1].isdigit() else re.sub(r"\D", "", parts[1])
        value = float(f"{whole}.{parts[2] or 0}{parts[3] or ''}")
        return (value, match[2]) if value < _LARGEST_NUMBER else None
