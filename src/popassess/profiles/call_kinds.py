"""The kind of time in a library call, for tools that give only its name."""

import re

from popassess.core.kind import Kind

_START_UP = ("MPI_Init", "MPI_Init_thread", "MPI_Finalize")
_MOVES_DATA = re.compile(r"(?i)read|write|printf|scanf|get[cs]|put[cs]|flush|sync")
_ACCELERATOR = re.compile(r"(cu|cuda|hip|cl|ze)[A-Z]|hsa_|OpenACC |openacc_|OpenMP_Target")


def kind_of_mpi_call(call: str) -> Kind:
    if call.startswith("MPI_File_"):
        return Kind.MPI_IO_DATA if "read" in call or "write" in call else Kind.MPI_IO_METADATA
    return Kind.MPI_STARTUP if call in _START_UP else Kind.MPI


def kind_of_file_call(call: str) -> Kind:
    return Kind.IO_DATA if _MOVES_DATA.search(call) else Kind.IO_METADATA


def is_accelerator_call(name: str) -> bool:
    return _ACCELERATOR.match(name) is not None
