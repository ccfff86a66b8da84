"""Read-only access to a tool's SQLite file, plain or compressed with xz."""

import lzma
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from popassess.core.errors import ProfileError

MAX_UNPACKED_BYTES = 256 << 20
_MAGIC = b"SQLite format 3\0"
_CHUNK_BYTES = 1 << 20


@contextmanager
def opened(path: Path, fix: str) -> Iterator[sqlite3.Connection]:
    """SQLite checks no types, so a wrong one that surfaces inside the block also counts as damage."""
    try:
        with closing(_connect(path)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            yield database
    except OSError as error:
        raise ProfileError(f"Cannot read {path}: {error.strerror or error}.", fix) from error
    except (sqlite3.Error, lzma.LZMAError, EOFError, TypeError, ValueError, ArithmeticError) as error:
        raise ProfileError(f"{path} is damaged or cut short: {error}.", fix) from error


def tables(database: sqlite3.Connection) -> set[str]:
    """Stored tables only: a view or a virtual table of the same name could compute without end."""
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
    return {str(name) for (name,) in database.execute(query)}


def _connect(path: Path) -> sqlite3.Connection:
    if path.suffix.lower() != ".xz":
        return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)
    content = bytearray()
    with lzma.open(path) as file:
        while chunk := file.read(_CHUNK_BYTES):
            content += chunk
            if not content.startswith(_MAGIC):
                break
            if len(content) > MAX_UNPACKED_BYTES:
                raise ProfileError(
                    f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB.",
                    "Unpack it with `xz -d`: a plain database is read in place.",
                )
    if not content.startswith(_MAGIC):
        raise ValueError("it holds no SQLite database")
    database = sqlite3.connect(":memory:")
    database.deserialize(content)
    return database
