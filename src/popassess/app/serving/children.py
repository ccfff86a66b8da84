"""The processes that `popassess serve` starts, and stops in the reverse order."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from popassess.core.errors import PopassessError
from popassess.experiments.attempt_folder import end_of, last_lines
from popassess.support.masking import find_secrets, mask_secrets
from popassess.support.permissions import make_file, make_folder

_GRACE_S = 10


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    log: Path

    def failure(self) -> PopassessError:
        end = last_lines(mask_secrets(end_of(self.log), find_secrets(os.environ)), 8)
        return PopassessError(
            f"The {self.name} ended with status {self.process.returncode}:\n{end}", f"See {self.log}."
        )

    def stop(self) -> None:
        """Each child leads a process group, which holds the flows of a worker but no job."""
        self._signal(signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_S
        while time.monotonic() < deadline and (self.process.poll() is None or self._signal(0)):
            time.sleep(0.1)
        self._signal(signal.SIGKILL)
        self.process.wait()

    def _signal(self, number: int) -> bool:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)
            return True
        return False


class Children:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._running: list[Child] = []

    def __enter__(self) -> Self:
        make_folder(self._logs)
        return self

    def __exit__(self, *_: object) -> None:
        for child in reversed(self._running):
            child.stop()

    def start(
        self,
        name: str,
        prefect_arguments: Sequence[str],
        *,
        cwd: Path | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> Child:
        log = self._logs / f"{name.replace(' ', '-').lower()}.log"
        with make_file(log).open("ab") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", "prefect", "--no-prompt", *prefect_arguments],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                cwd=cwd or self._logs,
                env={**os.environ, **(settings or {})},
                start_new_session=True,
            )
        self._running.append(Child(name, process, log))
        return self._running[-1]

    def run(self, name: str, prefect_arguments: Sequence[str]) -> None:
        """Start a child and wait for it to succeed."""
        child = self.start(name, prefect_arguments)
        if child.process.wait():
            raise child.failure()
        self._running.remove(child)

    def check(self) -> None:
        """Raise if a child has ended."""
        for child in self._running:
            if child.process.poll() is not None:
                raise child.failure()
