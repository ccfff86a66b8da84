"""Commands on this host, with a study's modules, environment and container."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from popassess.core.errors import InputError
from popassess.experiments.attempt_folder import last_lines
from popassess.experiments.jobs.job_script import set_up
from popassess.experiments.planning.recipe import Surroundings
from popassess.experiments.schedulers.base import clean_environment


class Shell:
    """Modules are slow to load, so the environment that they leave is kept."""

    def __init__(self, study_name: str) -> None:
        self._study_name = study_name
        self._environments: dict[Surroundings, dict[str, str]] = {}

    def environment(self, surroundings: Surroundings) -> dict[str, str]:
        if surroundings not in self._environments:
            script = ["exec 3>&1 >&2", "give_up() { exit 1; }", *set_up(surroundings), "env -0 >&3"]
            done = subprocess.run(
                ["bash", "-c", "\n".join(script)],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=clean_environment(),
            )
            if done.returncode or not done.stdout:
                raise InputError(
                    f"{self._study_name}: its modules or `setup` lines fail on this host:\n"
                    f"{last_lines(done.stderr.decode(errors='replace'))}",
                    "Check the names with `module avail`.",
                )
            entries = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
            self._environments[surroundings] = {name: value for name, _, value in entries}
        return self._environments[surroundings]

    def run(
        self, surroundings: Surroundings, words: Sequence[str], cwd: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        command = [*surroundings.container, *words]
        try:
            return subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                cwd=cwd,
                env=self.environment(surroundings),
            )
        except OSError as error:
            return subprocess.CompletedProcess(command, 127, "", f"{command[0]}: {error.strerror}")
