"""`profiler: nsys`: Nsight Systems, with one report and one SQLite export for each rank."""

import os
import sqlite3
from contextlib import closing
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
from popassess.experiments.profilers.world_size import WorldSizeCheck

_OUTPUT = "nsys"  # relative, because nsys reads patterns such as %p in a report's path
_FLAGS = ("--sample=none", "--cpuctxsw=none", "--export=sqlite")
_DISCARD_ENVIRONMENT = "--discard-environment"  # nsys 2025.1 does not have it yet
_NAME_RANK = 'POPASSESS_RANK=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}} exec "$@"'
# Their rows are named PROCESS_0:ENVIRONMENT_VARIABLE and DeviceEnvironment.
_ENVIRONMENT_TABLES = {"META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV"}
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
        self._flags: tuple[str, ...] = _FLAGS
        self._world = WorldSizeCheck(toolchain)

    def check(self, *, has_program: bool) -> None:
        require_tool(self.toolchain, *self.commands)

    def prepare(self) -> None:
        self.check(has_program=True)
        self._world.build()
        if _DISCARD_ENVIRONMENT in self.toolchain.shell(["nsys", "profile", "--help"]).stdout:
            self._flags = (*_FLAGS, f"{_DISCARD_ENVIRONMENT}=true")
        if not self._family:  # nsys assumes Open MPI when it cannot tell
            soname = mpi_among(Program(self.toolchain).libraries) or ""
            self._family = _FAMILIES.get(soname.rpartition(".")[2])

    def launch(self, run: RunSpec) -> Launch:
        options = self.options
        command = (
            *("sh", "-c", _NAME_RANK, "sh", "nsys", "profile", f"--trace={','.join(options.trace)}"),
            *([f"--mpi-impl={self._family}"] if self._family and "mpi" in options.trace else []),
            *unless_given(self._flags, options.flags),
            f"--output={_OUTPUT}/rank_%q{{POPASSESS_RANK}}",
            *run.command,
        )
        return Launch(in_new_folder(_OUTPUT, command), beforehand=self._world.command(run))

    def result(self, run: RunSpec) -> Path:
        folder = run.folder / _OUTPUT
        missing = [rank for rank in range(run.ranks) if not (folder / f"rank_{rank}.sqlite").is_file()]
        if missing:
            raise PopassessError(
                f"{folder} lacks {len(missing)} of {run.ranks} exports, first rank_{missing[0]}.sqlite.",
                "Read the messages of nsys in the run's log. The time limit must also cover its export.",
            )
        for rank in range(run.ranks):
            remove_environment(folder / f"rank_{rank}.sqlite")
        return folder


def remove_environment(export: Path) -> None:
    """An export holds every variable of the job, tokens included, and is the file that gets passed on."""
    try:
        with closing(sqlite3.connect(export)) as database:
            database.text_factory = os.fsdecode  # a variable need not be UTF-8
            with database:
                _delete_variables(database)
            if database.total_changes:
                database.execute("VACUUM")  # or the text would stay in the file's free pages
    except sqlite3.Error as error:
        raise PopassessError(
            f"The job's environment could not be removed from {export}: {error}.",
            "Check the disk quota, and read the messages of nsys in the run's log.",
        ) from None


def _delete_variables(database: sqlite3.Connection) -> None:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    variables: set[str] = set()
    for table in tables & _ENVIRONMENT_TABLES:
        rows = f"FROM {table} WHERE name LIKE '%environment%'"
        for (text,) in database.execute(f"SELECT CAST(value AS TEXT) {rows} AND value NOT NULL"):
            variables |= {text, text.replace('="', "=", 1).removesuffix('"'), *text.split(";")}
        database.execute(f"DELETE {rows}")
    if variables:  # they can be in the table of strings too, beside the names of events
        strings = database.execute("SELECT id, value FROM StringIds WHERE value LIKE '%=%'").fetchall()
        copies = [(number,) for number, text in strings if text in variables]
        database.executemany("DELETE FROM StringIds WHERE id = ?", copies)
