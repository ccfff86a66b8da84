"""A Chrome trace's JSON, decoded one event at a time so that the text is never held whole."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from popassess.core.errors import ProfileError

MAX_BYTES = 8 << 30  # of text
MAX_VALUE = 16 << 20  # characters in one event or header entry
SHORTEN = "Profile fewer steps, with torch.profiler.schedule."
GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)
_CHUNK, _LOOK_AHEAD = 1 << 20, 1 << 16
_SPACE = re.compile(r"[ \t\n\r]*")
_COPY_AGAIN = "Copy the file again, or repeat the run and let it finish."
_decode = json.JSONDecoder(strict=False).raw_decode  # Kineto does not escape tabs in names


def open_text(path: Path) -> IO[str]:
    """The name does not tell: some versions of PyTorch write plain text to a `.gz`."""
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    if is_gzip:
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    return path.open(encoding="utf-8-sig", errors="replace")


class TraceStream:
    """`header` holds the entries beside `traceEvents`. Some follow it, so it is whole only at the end."""

    def __init__(self, path: Path, file: IO[str]) -> None:
        self.path = path
        self.header: dict[str, Any] = {}
        self._file, self._text, self._at = file, "", 0
        self._lines = self._characters = 0  # before `_text`
        self._has_ended = False

    def events(self) -> Iterator[Any]:
        if self._take("{[") == "[":  # PyTorch 1.8 wrote the list alone
            yield from self._list()
        else:
            yield from self._entries()
        if self._peek():
            raise self.damaged("more text follows the end of the trace")

    def damaged(self, cause: str) -> ProfileError:
        line = self._lines + self._text.count("\n", 0, self._at) + 1
        place = f"line {line:,}" if line > 1 else f"character {self._characters + self._at + 1:,}"
        return ProfileError(f"{self.path} is cut or damaged at {place}: {cause}.", _COPY_AGAIN)

    def _entries(self) -> Iterator[Any]:
        while True:
            key = str(self._value())
            self._take(":")
            if key == "traceEvents":
                self._take("[")
                yield from self._list()
            elif len(self.header) < _LOOK_AHEAD:
                self.header[key] = self._value()
            else:
                raise self.damaged("its header has no end")
            if self._take(",}") == "}":
                return

    def _list(self) -> Iterator[Any]:
        if self._peek() == "]":
            self._take("]")
            return
        while True:
            yield self._value()
            if self._take(",]") == "]":
                return

    def _peek(self) -> str:
        """The next character that is no space, with enough text behind it to end any number."""
        while True:
            self._at = space.end() if (space := _SPACE.match(self._text, self._at)) else self._at
            if self._has_ended or len(self._text) - self._at >= _LOOK_AHEAD:
                return self._text[self._at : self._at + 1]
            self._read()

    def _take(self, expected: str) -> str:
        found = self._peek()
        if not found or found not in expected:
            wanted = " or ".join(map(repr, expected))
            raise self.damaged(f"{found!r} stands where {wanted} should" if found else "the text ends early")
        self._at += 1
        return found

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, self._at = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if self._has_ended or len(self._text) - self._at > MAX_VALUE:
                    self._at = error.pos
                    raise self.damaged(f"it is not JSON there ({error.msg.removesuffix(' at')})") from error
                self._read()
            except (ValueError, RecursionError) as error:
                raise self.damaged("a number is too long, or lists are nested too deeply") from error
            else:
                return value

    def _read(self) -> None:
        try:
            more = self._file.read(_CHUNK)
        except GZIP_ERRORS as error:
            self._at = len(self._text)
            raise self.damaged(f"it cannot be unpacked from there on ({error})") from error
        self._lines += self._text.count("\n", 0, self._at)
        self._characters += self._at
        self._text, self._at, self._has_ended = self._text[self._at :] + more, 0, len(more) < _CHUNK
        if self._characters > MAX_BYTES:
            raise too_large(self.path)


def printable(value: object) -> str:
    """JSON can spell half a surrogate pair, which no file can hold."""
    return str(value).encode(errors="replace").decode()


def too_large(path: Path) -> ProfileError:
    return ProfileError(f"{path} is past the limit of {MAX_BYTES >> 30} GiB of text in a trace.", SHORTEN)
