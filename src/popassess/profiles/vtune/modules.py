"""Which sampled code belongs to a runtime, and so is not useful time."""

import fnmatch
import os
import re

from popassess.core.kind import Kind

# For each kind: the variable that adds patterns, and the patterns of module names.
_MODULES = {
    Kind.MPI: (
        "POPASSESS_MPI_MODULES",
        "libmpi.* libmpi_* libmpi-* libmpich* libmpifort* libmpicxx* libmpigf* libmpigi* libopen-pal*"
        " libopen-rte* libprrte* mca_* libmca_* libpmi* libfabric* lib*-fi.so* libucp.* libucs.* libuct*"
        " libucm.* libucc* libpsm* libmlx* libibverbs* librdmacm* libhcoll* libcxi* libugni* libxpmem*"
        " impi.dll msmpi.dll",
    ),
    Kind.OPENMP_MANAGEMENT: (
        "POPASSESS_OPENMP_MODULES",
        "libiomp* libomp.* libomp-* libomp5* libgomp* libnvomp* libcraymp* vcomp*.dll",
    ),
    Kind.ACCELERATOR_API: (
        "POPASSESS_GPU_MODULES",
        "libze_* libopencl.* libigdrcl* libsycl.* libpi_* libur_* libomptarget* libcuda.* libcudart*"
        " libamdhip* libhsa-runtime*",
    ),
    Kind.MEASUREMENT: ("POPASSESS_PROFILER_MODULES", "libtpsstool* tpsstool.dll libittnotify* pinbin"),
}
# A statically linked runtime has no module of its own, and the C library also waits for the runtimes.
_FUNCTIONS = {
    Kind.MPI: re.compile(r"P?MPI[A-Z]{0,5}_|pmpi_|mpi_[a-z_]+_$|I_MPI_|(ompi|opal|ucp|uct|ucs|psm[23])_"),
    Kind.OPENMP_MANAGEMENT: re.compile(r"(?i)(\S+::)?__kmpc?_|gomp_|\[OpenMP (dispatcher|fork|worker)"),
    Kind.OTHER_RUNTIME: re.compile(r"_*(GI_+)?(pthread_spin_lock|sched_yield)$"),
}
_SYSTEM = re.compile(r"vmlinu[xz]|libc[.-]|libpthread|ntdll|ntoskrnl|kernel(32|base)|.*\.ko$", re.IGNORECASE)
_LOOP = re.compile(r"(?i)\[Loop(?: at line (\d{1,9})|@0x\w+) in (.*)\]")


class Classifier:
    def __init__(self) -> None:
        self._modules = {}
        for kind, (variable, own) in _MODULES.items():
            patterns = own.split() + os.environ.get(variable, "").replace(",", " ").split()
            self._modules[kind] = re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE)

    def kind(self, module: str, function: str) -> Kind:
        name = re.split(r"[/\\]", module)[-1]
        if loop := _LOOP.fullmatch(function):
            function = loop[2]
        kinds = [kind for kind, pattern in self._modules.items() if pattern.match(name)]
        kinds += [kind for kind, pattern in _FUNCTIONS.items() if pattern.match(function)]
        if kinds[:1] == [Kind.OPENMP_MANAGEMENT] and "barrier" in function.lower():
            return Kind.OPENMP_BARRIER
        return kinds[0] if kinds else Kind.USEFUL


def is_system(module: str) -> bool:
    """The kernel and the C library work for the application and for the runtimes alike."""
    return _SYSTEM.match(module) is not None


def loop_line(function: str) -> int | None:
    loop = _LOOP.fullmatch(function)
    return int(loop[1]) if loop and loop[1] else None
