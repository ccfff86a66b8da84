"""Commands on this host, with a study's modules, environment and container."""

import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

from popassess.core.errors import InputError
from popassess.experiments.attempt_folder import last_lines
from popassess.experiments.jobs.file_selection import MAX_OWN_BYTES, size_of, walk
from popassess.experiments.jobs.job_script import copy_inputs, set_up
from popassess.experiments.planning.recipe import Surroundings
from popassess.experiments.schedulers.base import clean_environment
from popassess.support.masking import find_secrets, mask_secrets

# `ps` would show a script in the arguments, with its secrets, to every account.
_RUN_STDIN = 'IFS= read -rd "" popassess_script; eval "$popassess_script" </dev/null'


class Shell:
    """Modules are slow to load, so the environment that they leave is kept.

    The `setup` lines run as in a job: in a new folder that holds the inputs. It is made in `scratch`, or else
    among the system's temporary files, and lasts as long as this object, since PATH may point into it.
    """

    def __init__(self, study_name: str, scratch: Path | None = None) -> None:
        self._study_name, self._scratch = study_name, scratch
        self._environments: dict[Surroundings, dict[str, str]] = {}
        self._secrets: dict[Surroundings, frozenset[str]] = {}
        self._folder: Path | None = None

    def environment(self, surroundings: Surroundings) -> dict[str, str]:
        if surroundings not in self._environments:
            inputs = [path for path in surroundings.setup_inputs if path.exists()]
            small = list(filter(_is_small, inputs))
            done = self._set_up(surroundings, small)
            if done.returncode and small != inputs:  # few `setup` lines need the large ones
                done = self._set_up(surroundings, inputs)
            if done.returncode or not done.stdout:
                known = find_secrets([dict(os.environ), *set_up(surroundings)])
                raise InputError(
                    f"{self._study_name}: its modules or `setup` lines fail on this host:\n"
                    f"{last_lines(mask_secrets(done.stderr.decode(errors='replace'), known))}",
                    "Check the names with `module avail`. `setup` starts in a folder that holds only the "
                    "`inputs`; {study}/NAME is a file beside the study.",
                )
            entries = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
            self._environments[surroundings] = {name: value for name, _, value in entries}
        return self._environments[surroundings]

    def secrets(self, surroundings: Surroundings) -> frozenset[str]:
        """Those that a command inherits, also from this process or from a file that `setup` reads."""
        if surroundings not in self._secrets:
            found = find_secrets([self.environment(surroundings), *set_up(surroundings)])
            self._secrets[surroundings] = frozenset(found)
        return self._secrets[surroundings]

    def is_made_by_setup(self, path: str) -> bool:
        return self._folder is not None and Path(path).is_relative_to(self._folder)

    def run(
        self, surroundings: Surroundings, words: Sequence[str], cwd: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        command = [*surroundings.container, *words]
        try:
            done = subprocess.run(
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
        if done.returncode:
            done.stderr = mask_secrets(done.stderr, self.secrets(surroundings) | find_secrets(command))
        return done

    def _set_up(
        self, surroundings: Surroundings, inputs: Sequence[Path]
    ) -> subprocess.CompletedProcess[bytes]:
        script = ["exec 3>&1 >&2", "give_up() { exit 1; }", *copy_inputs(inputs), *set_up(surroundings)]
        return subprocess.run(
            ["bash", "-c", _RUN_STDIN],
            input=os.fsencode("\n".join([*script, "env -0 >&3"])),
            capture_output=True,
            cwd=self._new_folder() if surroundings.site_setup or surroundings.study_setup else None,
            env=clean_environment(),
        )

    def _new_folder(self) -> str:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix=".setup-", dir=self._scratch)).resolve()
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return tempfile.mkdtemp(dir=self._folder)


def _is_small(path: Path) -> bool:
    return sum(map(size_of, walk([path]) if path.is_dir() else [path])) <= MAX_OWN_BYTES
