"""`profiler: builtin`: the collector, preloaded into a program that was built without it."""

from pathlib import Path

from popassess.collector.build import LIBRARY_NAME, cached_library, find_compiler
from popassess.collector.preload import OUTPUT
from popassess.collector.recording import finish
from popassess.collector.symbols import Resolver
from popassess.core.errors import InputError, PopassessError
from popassess.core.explanation import Explanation
from popassess.experiments.fields import Section
from popassess.experiments.profilers.base import Launch, Profiler, RunSpec, Toolchain
from popassess.experiments.profilers.commands import (
    Program,
    in_new_folder,
    mpi_among,
    preloading,
    with_variables,
)
from popassess.profiles.builtin.files import find_files
from popassess.profiles.builtin.hangs import explain_recording
from popassess.support.files import write_whole

RECORDING = "recording"
_PMPI = "pmpi"  # the result of a job that version 0.1 submitted


class Builtin(Profiler):
    def __init__(self, toolchain: Toolchain, options: Section | None = None) -> None:
        super().__init__(toolchain, options)
        self._library = toolchain.folder / LIBRARY_NAME
        self._resolver = Resolver(toolchain)

    def check(self, *, has_program: bool) -> None:
        find_compiler(self.toolchain, self.toolchain.mpicc)
        if has_program:
            _require_preloadable(Program(self.toolchain))

    def prepare(self) -> None:
        self.check(has_program=True)
        content = cached_library(self.toolchain, self.toolchain.mpicc, self.toolchain.folder).read_bytes()
        if not self._library.exists() or self._library.read_bytes() != content:  # running jobs have it mapped
            write_whole(self._library, content)

    def launch(self, run: RunSpec) -> Launch:
        folder = str(run.folder / RECORDING)
        variables = {OUTPUT: folder, "POPASSESS_RANKS": str(run.ranks)}
        return Launch(
            in_new_folder(folder, with_variables(variables, preloading(self._library, run.command)))
        )

    def result(self, run: RunSpec) -> Path:
        folder = run.folder / RECORDING
        if not folder.exists() and (run.folder / _PMPI).is_dir():
            return run.folder / _PMPI
        if not (folder.is_dir() and finish(folder, self._resolver, planned_ranks=run.ranks)):
            raise PopassessError(
                f"The run in {run.folder} left no profile: the built-in profiler saw no program that used "
                "MPI or threads, or ran for a tenth of a second.",
                "Check that the command starts a program that is linked dynamically, and that no script on "
                "the way clears LD_PRELOAD.",
            )
        processes = find_files(folder, run.ranks).processes
        if stopped := next((process for process in processes if not process.has_finished), None):
            raise PopassessError(
                f"Rank {stopped.rank} of the run in {run.folder} did not reach MPI_Finalize or its own end.",
                f"Look at the run's log. `popassess metrics {folder}` shows what was measured until then.",
            )
        return folder

    def explain(self, run: RunSpec) -> Explanation | None:
        return explain_recording(run.folder / RECORDING, self._resolver)


def _require_preloadable(program: Program) -> None:
    """Scripts and interpreters pass, since what they start cannot be told."""
    if program.has_scorep:
        raise InputError(
            f"{program.path} is instrumented with Score-P, whose cost would count as the program's work.",
            "Set `profiler: scorep`, or use a build without Score-P.",
        )
    if program.is_static or (not mpi_among(program.libraries) and program.defines(r"PMPI_Init(_thread)?")):
        raise InputError(
            f"{program.path} is linked statically, so the built-in profiler cannot see its calls.",
            "Link it to shared libraries, MPI's among them, or rebuild it for `profiler: scorep`.",
        )
    if program.defines("__tsan_init|__msan_init") or any(
        name.startswith("libtsan") for name in program.libraries
    ):
        raise InputError(
            f"{program.path} is built with a thread or memory sanitiser, whose timings mean nothing.",
            "Use a build without it.",
        )
