"""Running a user's own command under the built-in profiler."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from popassess.collector.build import LIBRARY_NAME, cached_library
from popassess.collector.preload import OUTPUT, can_preload, forwarding_variables, preload_variables
from popassess.collector.programs import find_programs, process_files
from popassess.collector.rank_file import Flag
from popassess.collector.recording import INDEX_FILE, Index, finish
from popassess.collector.symbols import Resolver
from popassess.collector.tools import LocalTools, Tools
from popassess.core.errors import InputError
from popassess.support.child_process import given_environment, run_in_foreground
from popassess.support.permissions import make_folder

_LAUNCHED_COPIES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_RUNNING = ".recording"
_SETTLING_S = 2.0
_POLL_S = 0.2


@dataclass(frozen=True)
class Recorder:
    folder: Path
    tools: Tools
    mpicc: str = "mpicc"

    def run(self, command: Sequence[str]) -> int:
        """Gives the command's status as `subprocess` does: negative for a signal."""
        _require_sole_recorder()
        if not shutil.which(command[0]):
            raise InputError(
                f"{command[0]} was not found, or is not executable.",
                "Give a script to its shell, as in `-- bash job.sh`, and a program in this folder as ./NAME.",
            )
        with self._claimed() as scratch:
            cached = cached_library(self.tools, self.mpicc, scratch)
            # Every node sees the output folder, and some do not see the home folder.
            library = Path(shutil.copy(cached, scratch)) if can_preload(scratch / LIBRARY_NAME) else cached
            variables = preload_variables(library, self.folder, os.environ)
            variables |= forwarding_variables(variables, scratch, os.environ)
            status = run_in_foreground(command, given_environment() | variables)
            self._wait_for_last_ranks()
        return status

    def finish(self, status: int) -> Index | None:
        return finish(self.folder, Resolver(self.tools), exit_status=status if status >= 0 else 128 - status)

    @contextmanager
    def _claimed(self) -> Iterator[Path]:
        scratch = self.folder / _RUNNING
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file.", "Give --out a new folder.")
        make_folder(self.folder)
        try:
            if (self.folder / INDEX_FILE).exists() or process_files(self.folder):
                raise FileExistsError
            make_folder(scratch, exist_ok=False)
        except FileExistsError:
            raise InputError(
                f"{self.folder} already holds a recording.",
                "Give each run a folder of its own, such as --out run-$SLURM_JOB_ID.",
            ) from None
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _wait_for_last_ranks(self) -> None:
        """A shell that is stopped does not wait for its ranks, and other nodes' files may be slow to show."""
        deadline = time.monotonic() + _SETTLING_S
        while time.monotonic() < deadline and not self._has_last_words():
            time.sleep(_POLL_S)

    def _has_last_words(self) -> bool:
        return all(
            len(program.by_rank) == program.first.ranks
            and all(
                each.has_finished or each.signal or each.flags & Flag.EXITED
                for each in program.by_rank.values()
            )
            for program in find_programs(self.folder)
        )


def make_recorder(folder: Path, site_file: Path | None = None) -> Recorder:
    """The site's modules, container and compiler serve to build the library. The command runs as it is."""
    if site_file is None:
        return Recorder(folder.absolute(), LocalTools())
    from popassess.experiments.config.site import load_site
    from popassess.experiments.jobs.toolchain import SiteTools

    site = load_site(site_file)
    return Recorder(folder.absolute(), SiteTools(site), site.mpicc)


def _require_sole_recorder() -> None:
    if any(os.environ.get(name, "1") != "1" for name in _LAUNCHED_COPIES) and not _is_interactive_step():
        raise InputError(
            "A launcher has started popassess record on every rank.",
            "Put it before the launcher: popassess record --out DIR -- srun ./app",
        )
    if os.environ.get(OUTPUT):
        raise InputError(f"This command is already being recorded into {os.environ[OUTPUT]}.")


def _is_interactive_step() -> bool:
    """`srun --pty bash` gives its one shell the variables of a step."""
    return "SLURM_PTY_PORT" in os.environ
