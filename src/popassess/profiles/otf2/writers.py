"""Which tool wrote a trace, and what its regions mean where it departs from Score-P's conventions."""

import re
from collections.abc import Collection
from enum import StrEnum

from popassess.profiles.cube.regions import Definition
from popassess.profiles.region_names import mpi_call

_EZTRACE_THREAD = re.compile(r"P#\d+T#\d+")
_IO_DATA = re.compile(r"p?(read|write)v?|f(read|write)")
_IO_METADATA = re.compile(r"f(d|re)?open|f?close|dup[23]?|open(at)?(64)?|creat|[lf]seek")
_THREAD_CALL = re.compile(r"(?:int )?(pthread_(spin|barrier|cond|rwlock|mutex|join)|sem_(wait|post))")
_CUDA_CALL = re.compile(r"cu(da)?[A-Z]\w+")
_DEVICE_COPY = re.compile(r"(?i)(GPU: |CUDA ).*(memcpy|memset)")


class Writer(StrEnum):
    SCOREP = "Score-P"
    EZTRACE = "EZTrace"
    APEX = "APEX"
    OTHER = ""

    @property
    def names_regions_only(self) -> bool:
        """EZTrace marks every region as user code. APEX marks any name that holds "mpi" as MPI."""
        return self in (Writer.EZTRACE, Writer.APEX)

    @property
    def tool(self) -> str:
        return self.lower() if self.names_regions_only else "scorep"


# These regions span a thread's whole life, and are no part of the program.
WHOLE_THREAD = {Writer.EZTRACE: "Working", Writer.APEX: "APEX MAIN"}


def identify_writer(creator: str, regions: Collection[str], locations: Collection[str]) -> Writer:
    for writer in (Writer.SCOREP, Writer.EZTRACE, Writer.APEX):
        if creator.startswith(writer):
            return writer
    # EZTrace leaves the creator empty.
    if "EZTrace finalize" in regions or any(map(_EZTRACE_THREAD.fullmatch, locations)):
        return Writer.EZTRACE
    return Writer.OTHER


def defined_by_name(stated: Definition, writer: Writer) -> Definition:
    """A region of EZTrace or APEX. Neither records a source file, whatever that field holds."""
    name = stated.name
    if writer is Writer.APEX and (call := mpi_call(name)):  # it gives the whole prototype
        return Definition(call, "mpi", "function")
    if name == "MPI Collective Sync":
        return Definition(name, "mpi", "function")
    if writer is Writer.APEX and name.startswith("apex::"):
        return Definition(name, "apex", "function")
    if writer is Writer.APEX and name == "background_work":  # HPX's scheduler polls the network in it
        return Definition(name, "hpx", "function")
    if _DEVICE_COPY.match(name):
        return Definition(name, "cuda", "data transfer")
    if name.startswith("GPU: "):
        return Definition(name, "cuda", stated.role)
    if _CUDA_CALL.fullmatch(name):
        return Definition(name, "cuda", "wrapper")
    if name.startswith("OpenMP Target"):
        return Definition(name, "openmp target", "function")
    if _THREAD_CALL.match(name):
        return Definition(name, "pthread", "wrapper")
    if writer is Writer.EZTRACE and _IO_DATA.fullmatch(name):
        return Definition(name, "io", "file io")
    if writer is Writer.EZTRACE and _IO_METADATA.fullmatch(name):
        return Definition(name, "io", "file io metadata")
    return Definition(name, "user", "function")
