"""What to do about an error of the database. Only damage calls for a backup."""

import errno
import fcntl
import sqlite3
from pathlib import Path
from tempfile import TemporaryFile

from popassess.core.errors import MAKE_ROOM

RESTORE = "Restore it from a backup. `popassess report DIR` then records a later assessment again."
NO_LOCKS = (
    "SQLite needs file locks, and this file system has none (Lustre mounted without `flock`, or NFS without "
    "its lock service). Set POPASSESS_DATABASE_URL to PostgreSQL, or to sqlite:////PATH on another disk."
)
_BUSY = "Another process is using it. Give the same command again when that has finished."
_SPACE_OR_RIGHTS = "Check the free space, your quota and the permissions, and give the same command again."
_REFUSED = "Nothing was changed. If no other program has altered its tables, report this as a bug"


def for_sqlite(error: BaseException | None, file: Path) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the higher bits only refine it
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith("Could not decode"):
        return RESTORE
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR) and lacks_file_locks(file.parent):
        return NO_LOCKS
    return {
        sqlite3.SQLITE_FULL: MAKE_ROOM,
        sqlite3.SQLITE_BUSY: _BUSY,
        sqlite3.SQLITE_IOERR: _SPACE_OR_RIGHTS,  # also a used-up quota
        sqlite3.SQLITE_CANTOPEN: _SPACE_OR_RIGHTS,
        sqlite3.SQLITE_READONLY: _SPACE_OR_RIGHTS,
        sqlite3.SQLITE_PERM: _SPACE_OR_RIGHTS,
    }.get(code, f"{_REFUSED}. This is SQLite {sqlite3.sqlite_version}; popassess needs 3.26 or later.")


def for_postgresql(error: BaseException | None) -> str:
    state = getattr(error, "sqlstate", None) or ""
    if state == "53100":  # disk_full
        return MAKE_ROOM
    if state in ("XX001", "XX002"):  # data_corrupted, index_corrupted
        return RESTORE
    if state == "42501":  # insufficient_privilege
        return "Ask the database's administrator for the right to create and change its tables."
    if state.startswith(("22", "23", "42")):  # the classes of faults in a statement or its values
        return f"{_REFUSED}."
    return "Check POPASSESS_DATABASE_URL and that the server is running."


def lacks_file_locks(folder: Path) -> bool:
    """Tried on a file of its own, because closing the history's file would drop SQLite's locks on it."""
    try:
        with TemporaryFile(dir=folder) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return False
