"""`profiler: nsys`: Nsight Systems, with one report and one SQLite export for each rank."""

from pathlib import Path

from popassess.core.errors import PopassessError
from popassess.experiments.profilers.base import Launch, RunSpec, Toolchain
from popassess.experiments.profilers.commands import (
    Program,
    in_new_folder,
    mpi_among,
    require_tool,
    unless_given,
)
from popassess.experiments.profilers.options import NsysOptions

_OUTPUT = "nsys"  # relative, because nsys reads patterns such as %p in a report's path
_FLAGS = ("--sample=none", "--cpuctxsw=none", "--export=sqlite")
_NAME_RANK = 'POPASSESS_RANK=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}} exec "$@"'
_FAMILIES = {"40": "openmpi", "12": "mpich"}  # by the library's ABI version


class Nsys:
    def __init__(self, options: NsysOptions, toolchain: Toolchain) -> None:
        self._options = options
        self._toolchain = toolchain
        self._family = None if options.mpi_impl == "auto" else str(options.mpi_impl)

    def check(self, *, has_program: bool) -> None:
        require_tool(self._toolchain, "nsys")

    def prepare(self) -> None:
        self.check(has_program=True)
        if not self._family:  # nsys assumes Open MPI when it cannot tell
            soname = mpi_among(Program(self._toolchain).libraries) or ""
            self._family = _FAMILIES.get(soname.rpartition(".")[2])

    def launch(self, run: RunSpec) -> Launch:
        options = self._options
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
