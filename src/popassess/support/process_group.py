"""Commands that must not outlive the work that they were started for."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def process_group() -> Iterator[int]:
    """An id for `subprocess`. Its members and their children end with this block, or with this process."""
    with subprocess.Popen(
        ["sh", "-c", "read -r _; kill 0"], stdin=subprocess.PIPE, process_group=0
    ) as leader:
        yield leader.pid
