"""A lock that ends with its process, and that also holds between the login nodes of a cluster.

Some shared file systems honour `flock` only within one node: GPFS, Lustre with `localflock`, NFS with
`nolock`. So the holder also names itself in a file, which it keeps touching for other nodes to see.
"""

import errno
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from popassess.core.errors import InputError
from popassess.support.files import write_whole
from popassess.support.permissions import make_file

HEARTBEAT_S = 5.0
_MISSED_HEARTBEATS = 3  # after which the holder counts as dead
_MAX_CLOCK_SKEW_S = 60
_LOCK_WAIT_S = 0.5  # `is_held` takes the lock for a moment
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class LockHeldError(Exception):
    """The message names the holder."""


@dataclass(frozen=True)
class ProcessLock:
    lock_file: Path
    holder_file: Path

    @classmethod
    def named(cls, stem: Path) -> "ProcessLock":
        return cls(Path(f"{stem}.lock"), Path(f"{stem}.holder"))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Re-entrant. Raises LockHeldError."""
        make_file(self.lock_file)
        lock = FileLock(
            self.lock_file, _LOCK_WAIT_S, thread_local=False, is_singleton=True, fallback_to_soft=False
        )
        with ExitStack() as stack:
            try:
                stack.enter_context(lock)
            except Timeout:
                raise LockHeldError(self._holder()[0] or "starting") from None
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                raise InputError(
                    f"The file system of {self.lock_file.parent} does not support locks (flock).",
                    "Use a folder on another one. Lustre needs the mount option `flock` or `localflock`.",
                ) from None
            if lock.lock_counter == 1:
                if self._is_alive_on_another_node():
                    raise LockHeldError(self._holder()[0])
                write_whole(self.holder_file, f"process {os.getpid()} on {socket.gethostname()}")
                stack.enter_context(self._heartbeat())
            yield

    def is_held(self) -> bool:
        """Answers at once, so a holder that died on another node counts for about a minute more."""
        if not self.lock_file.exists():
            return False
        try:
            with FileLock(self.lock_file, timeout=0, fallback_to_soft=False):
                return self._recent_heartbeat_elsewhere() is not None
        except OSError as error:  # Timeout is one; so is another user's folder, where we cannot tell
            return isinstance(error, Timeout)

    def _is_alive_on_another_node(self) -> bool:
        first = self._recent_heartbeat_elsewhere()
        deadline = time.monotonic() + _MISSED_HEARTBEATS * HEARTBEAT_S
        while first is not None and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_S / 10)
            if (latest := self._recent_heartbeat_elsewhere()) != first:
                return latest is not None
        return False

    def _recent_heartbeat_elsewhere(self) -> float | None:
        holder, touched = self._holder()
        is_recent = time.time() - touched < _MISSED_HEARTBEATS * HEARTBEAT_S + _MAX_CLOCK_SKEW_S
        return touched if is_recent and not holder.endswith(f" on {socket.gethostname()}") else None

    def _holder(self) -> tuple[str, float]:
        try:
            with self.holder_file.open("rb") as file:  # opening it makes NFS fetch its times again
                return file.read(1000).decode(errors="replace"), os.fstat(file.fileno()).st_mtime
        except OSError:
            return "", 0.0

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        stopped = threading.Event()

        def beat() -> None:
            while not stopped.wait(HEARTBEAT_S):
                with suppress(OSError):
                    os.utime(self.holder_file)

        thread = threading.Thread(target=beat, name="lock heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()
            with suppress(OSError):  # an old time lets another node take over at once, and needs no space
                os.utime(self.holder_file, (time.time() - 3600,) * 2)
