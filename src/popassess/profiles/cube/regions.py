"""The kind of time that each Score-P region stands for, by paradigm first and then by role."""

import re

from popassess.core.kind import Kind

_ACCELERATORS = frozenset({"cuda", "hip", "opencl", "openacc", "openmp target"})
_MPI_STARTUP = frozenset({"mpi_init", "mpi_init_thread", "mpi_finalize"})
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


def classify(name: str, paradigm: str, role: str) -> Kind:
    """`paradigm` and `role` are in lower case, with spaces between words."""
    if name == "TRACE BUFFER FLUSH":
        return Kind.MEASUREMENT
    if paradigm == "mpi" and role != "artificial":
        if name.lower() in _MPI_STARTUP:
            return Kind.MPI_STARTUP
        # Older versions of Score-P give MPI-IO calls the role `function`.
        return _MPI_ROLES.get(role) or _MPI_ROLES.get(implied_role(name), Kind.MPI)
    if paradigm == "openmp":
        return _OPENMP_ROLES.get(role, Kind.USEFUL)
    if paradigm == "io":
        return Kind.IO_METADATA if role == "file io metadata" else Kind.IO_DATA
    if paradigm in _ACCELERATORS:
        return Kind.ACCELERATOR_API
    if paradigm in ("pthread", "shmem") and role != "artificial":
        return Kind.OTHER_RUNTIME
    return Kind.USEFUL


def implied_role(name: str) -> str:
    """The role of a region in a file that states none, from the names that OPARI2 and MPI give."""
    if name.startswith("!$omp "):
        return name.removeprefix("!$omp ").partition(" @")[0].replace("create task", "task create")
    if re.fullmatch(r"omp_\w+_lock", name):
        return "wrapper"
    if name.startswith("MPI_File_"):
        return "file io" if "read" in name or "write" in name else "file io metadata"
    return "artificial" if name in ("PARALLEL", "TASKS", "THREADS") else ""
