"""`profiler: builtin`: a PMPI library, preloaded into a program that was built without it."""

from collections import defaultdict
from pathlib import Path

from popassess.collector.pmpi.build import Mpi, build_library, find_mpi
from popassess.collector.pmpi.symbols import Resolver
from popassess.collector.pmpi_format import PLACES, rank_files, read_ranks
from popassess.core.errors import PopassessError
from popassess.experiments.fields import Section
from popassess.experiments.profilers.base import Launch, Profiler, RunSpec, Toolchain
from popassess.experiments.profilers.commands import Program, preloading, with_variables
from popassess.experiments.profilers.linkage import require_preloadable
from popassess.support.files import write_whole


class Builtin(Profiler):
    needs_mpicc = True

    def __init__(self, toolchain: Toolchain, options: Section | None = None) -> None:
        super().__init__(toolchain, options)
        self._library = toolchain.folder / "libpopassess.so"
        self._resolver = Resolver(toolchain)

    def check(self, *, has_program: bool) -> None:
        self._fitting_mpi(has_program)

    def prepare(self) -> None:
        build_library(self.toolchain, self._fitting_mpi(has_program=True), self._library)

    def _fitting_mpi(self, has_program: bool) -> Mpi:
        mpi = find_mpi(self.toolchain)
        if has_program:
            require_preloadable(self.toolchain, Program(self.toolchain), mpi.library)
        return mpi

    def launch(self, run: RunSpec) -> Launch:
        variables = {
            "POPASSESS_OUTPUT": str(run.folder / "pmpi"),
            "POPASSESS_RANKS": str(run.ranks),
            "POPASSESS_THREADS": str(run.threads),
        }
        return Launch(with_variables(variables, preloading(self._library, run.command)))

    def result(self, run: RunSpec) -> Path:
        folder = run.folder / "pmpi"
        if not rank_files(folder):
            raise PopassessError(
                f"The run in {run.folder} left no profile: the built-in profiler saw no call of MPI_Init.",
                "Check that the command starts an MPI program that is linked dynamically, and that no "
                "script on the way clears LD_PRELOAD.",
            )
        offsets = defaultdict(set)
        for record in read_ranks(folder, run.ranks):
            for site in record.sites:
                if site.object and site.function is None:
                    offsets[site.object].add(site.offset)
        if not (folder / PLACES).exists():  # a later build must not rename an earlier run's sites
            write_whole(folder / PLACES, self._resolver.places(offsets).model_dump_json(indent=1))
        return folder
