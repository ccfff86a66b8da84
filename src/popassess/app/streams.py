"""Standard output and error that outlive their reader, as in `popassess ... | head -1`."""

import io
import os
import sys
from typing import Any, TextIO


class _Output(io.FileIO):
    """Drops what nobody reads any more, so that the command still writes its files and sets its status."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except ConnectionError:  # a broken pipe, or a reset where the shell's pipes are sockets
            return len(data)


def install() -> None:
    """Results are UTF-8 in every locale, because programs read them. Messages follow the locale."""
    sys.stdout = _reopened(sys.stdout, "utf-8")
    sys.stderr = _reopened(sys.stderr, None)


def _reopened(stream: TextIO | None, encoding: str | None) -> TextIO:
    """`stream` is None when the command was started with it closed."""
    raw = _Output(stream.fileno(), "w", closefd=False) if stream else _Output(os.devnull, "w")
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True)
