"""A check that the ranks form one MPI world, for profilers that do not record its size.

A launcher that does not fit the MPI starts separate one-rank copies, which would pass for a parallel run.
"""

from pathlib import Path

from popassess.experiments.profilers.base import RunSpec, Toolchain
from popassess.experiments.profilers.commands import Program, mpi_among
from popassess.support.files import write_whole

_SOURCE = Path(__file__).with_suffix(".c")


class WorldSizeCheck:
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._program = toolchain.folder / _SOURCE.stem
        self._library: tuple[str, ...] = ()

    def build(self) -> None:
        """For the program's own MPI or, behind a script, for that of `mpicc`. It needs a C compiler."""
        toolchain = self._toolchain
        libraries = Program(toolchain).libraries
        path = libraries.get(mpi_among(libraries) or "")
        self._library = (path,) if path else ()
        if not self._program.exists():  # queued jobs may be about to run it
            write_whole(toolchain.folder / _SOURCE.name, _SOURCE.read_bytes())
            compiler = ["cc"] if path else [toolchain.mpicc, "-Wl,--no-as-needed"]
            toolchain.shell([*compiler, _SOURCE.name, "-o", _SOURCE.stem, "-ldl"], toolchain.folder)

    def command(self, run: RunSpec) -> tuple[str, ...]:
        if run.ranks == 1 or not self._program.exists():
            return ()
        return (str(self._program), str(run.ranks), *self._library)
