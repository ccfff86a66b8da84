"""`profiler: nsys`: Nsight Systems, with one report and one SQLite export for each rank."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from popassess.core.errors import PopassessError
from popassess.experiments.fields import AnyCase, Names, Options, Section
from popassess.experiments.profilers.base import Launch, Profiler, RunSpec, Toolchain
from popassess.experiments.profilers.commands import (
    Program,
    in_new_folder,
    mpi_among,
    require_tool,
    unless_given,
)

_OUTPUT = "nsys"  # relative, because nsys reads patterns such as %p in a report's path
_FLAGS = ("--sample=none", "--cpuctxsw=none", "--export=sqlite")
_NAME_RANK = 'POPASSESS_RANK=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}} exec "$@"'
_FAMILIES = {"40": "openmpi", "12": "mpich"}  # by the library's ABI version


class NsysOptions(Section):
    trace: Annotated[Names, AnyCase] = Field(("mpi", "cuda", "nvtx"), min_length=1)
    mpi_impl: Annotated[Literal["auto", "openmpi", "mpich"], AnyCase] = "auto"
    flags: Options = ()


class Nsys(Profiler):
    options: NsysOptions
    options_type = NsysOptions
    commands = ("nsys",)
    wraps_program = True

    def __init__(self, toolchain: Toolchain, options: NsysOptions | None = None) -> None:
        super().__init__(toolchain, options)
        self._family = None if self.options.mpi_impl == "auto" else str(self.options.mpi_impl)

    def check(self, *, has_program: bool) -> None:
        require_tool(self.toolchain, *self.commands)

    def prepare(self) -> None:
        self.check(has_program=True)
        if not self._family:  # nsys assumes Open MPI when it cannot tell
            soname = mpi_among(Program(self.toolchain).libraries) or ""
            self._family = _FAMILIES.get(soname.rpartition(".")[2])

    def launch(self, run: RunSpec) -> Launch:
        options = self.options
        command = (
            *("sh", "-c", _NAME_RANK, "sh", "nsys", "profile", f"--trace={','.join(options.trace)}"),
            *([f"--mpi-impl={self._family}"] if self._family and "mpi" in options.trace else []),
            *unless_given(_FLAGS, options.flags),
            f"--output={_OUTPUT}/rank_%q{{POPASSESS_RANK}}",
            *run.command,
        )
        return Launch(in_new_folder(_OUTPUT, command))

    def result(self, run: RunSpec) -> Path:
        folder = run.folder / _OUTPUT
        missing = [rank for rank in range(run.ranks) if not (folder / f"rank_{rank}.sqlite").is_file()]
        if missing:
            raise PopassessError(
                f"{folder} lacks {len(missing)} of {run.ranks} exports, first rank_{missing[0]}.sqlite.",
                "Read the messages of nsys in the run's log. The time limit must also cover its export.",
            )
        return folder
