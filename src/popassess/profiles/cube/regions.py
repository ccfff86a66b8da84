"""The kind of time that each region of a Cube or OTF2 file stands for, by paradigm first and then by role."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from popassess.core.call_tree import Region
from popassess.core.kind import Kind
from popassess.core.record import Notice
from popassess.profiles.region_names import mpi_call, openmp_role

_ACCELERATORS = frozenset({"cuda", "hip", "opencl", "openacc", "openmp target"})
_MPI_STARTUP = frozenset({"MPI_Init", "MPI_Init_thread", "MPI_Finalize"})
_MPI_ROLES = {"file io": Kind.MPI_IO_DATA, "file io metadata": Kind.MPI_IO_METADATA}
_OPENMP_ROLES = {
    "barrier": Kind.OPENMP_BARRIER,
    "implicit barrier": Kind.OPENMP_BARRIER,
    "taskwait": Kind.OPENMP_BARRIER,
    "task wait": Kind.OPENMP_BARRIER,
    "critical": Kind.OPENMP_LOCK,
    "atomic": Kind.OPENMP_LOCK,
    "ordered": Kind.OPENMP_LOCK,
    "wrapper": Kind.OPENMP_LOCK,
    "flush": Kind.OPENMP_MANAGEMENT,
    "task create": Kind.OPENMP_MANAGEMENT,
}
_VAGUE_ROLES = ("", "unknown", "function", "code")
_OWN_FUNCTIONS = ("compiler", "sampling")
_ARTIFICIAL = ("PARALLEL", "TASKS", "THREADS", "MEASUREMENT OFF")


@dataclass(frozen=True)
class Definition:
    """A region as its file defines it. `paradigm` and `role` are in lower case, with spaces between words."""

    name: str
    paradigm: str
    role: str
    file: str = ""
    line: int | None = None
    mpi_by_name: bool = False

    def region(self) -> Region:
        opens_team = (self.paradigm, self.role) == ("openmp", "parallel")
        return Region(self.name, _kind(self), self.file, self.line, opens_team)


def completed(definitions: Sequence[Definition]) -> list[Definition]:
    """The definitions, with the paradigms and roles that their names imply where the file leaves them out."""
    marked_mpi = {each.name for each in definitions if each.paradigm == "mpi"}
    return [_with_role(_with_paradigm(each, marked_mpi)) for each in definitions]


def mpi_by_name_notices(source: object, used: Iterable[Definition]) -> list[Notice]:
    example = next((each.name for each in used if each.mpi_by_name), None)
    message = (
        f"{source}: its MPI calls, such as {example}, are not marked as MPI and were recognised by name."
    )
    return [Notice(code="mpi_by_name", message=message)] if example else []


def _with_paradigm(definition: Definition, marked_mpi: set[str]) -> Definition:
    name, paradigm = definition.name, definition.paradigm
    if paradigm in ("mpi", "openmp", *_ACCELERATORS):
        return definition
    if call := mpi_call(name):
        # Beside calls that are marked, this is a timer around one, or a function of the program's own.
        is_own = name in marked_mpi or (bool(marked_mpi) and paradigm in _OWN_FUNCTIONS and call not in name)
        return definition if is_own else replace(definition, paradigm="mpi", mpi_by_name=True)
    return definition if openmp_role(name) is None else replace(definition, paradigm="openmp")


def _with_role(definition: Definition) -> Definition:
    name, role = definition.name, definition.role
    if not role and (name in _ARTIFICIAL or definition.paradigm == "measurement"):
        role = "artificial"
    elif definition.paradigm == "openmp" and role in _VAGUE_ROLES:
        role = openmp_role(name) or role
    elif definition.paradigm == "mpi" and role not in _MPI_ROLES:
        # Older versions of Score-P give MPI-IO calls the role `function`.
        call = mpi_call(name) or name
        if call.startswith("MPI_File_"):
            role = "file io" if "read" in call or "write" in call else "file io metadata"
    return definition if role == definition.role else replace(definition, role=role)


def _kind(definition: Definition) -> Kind:
    name, paradigm, role = definition.name, definition.paradigm, definition.role
    if name in ("TRACE BUFFER FLUSH", "EZTrace finalize") or paradigm == "apex":
        return Kind.MEASUREMENT
    if paradigm == "mpi" and role != "artificial":
        return Kind.MPI_STARTUP if mpi_call(name) in _MPI_STARTUP else _MPI_ROLES.get(role, Kind.MPI)
    if paradigm == "openmp":
        return _OPENMP_ROLES.get(role, Kind.USEFUL)
    if paradigm == "io":
        return Kind.IO_METADATA if role == "file io metadata" else Kind.IO_DATA
    if paradigm in _ACCELERATORS:
        return Kind.ACCELERATOR_API
    if paradigm in ("pthread", "shmem", "hpx") and role != "artificial":
        return Kind.OTHER_RUNTIME
    return Kind.USEFUL
