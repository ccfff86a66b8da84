"""Which frames of a stack are worth showing, and under which name."""

import re
from enum import Enum, auto
from functools import lru_cache
from pathlib import PurePosixPath

from popassess.collector.symbol_table import Source
from popassess.core.call_tree import Region
from popassess.core.coverage import unnamed_code
from popassess.core.kind import Kind


class Library(Enum):
    """Time in a runtime's functions belongs to the code that called them, unless it is not useful time."""

    PROGRAM = auto()
    LANGUAGE_RUNTIME = auto()
    OPENMP_RUNTIME = auto()
    MPI = auto()
    CUDA = auto()
    GPU_LIBRARY = auto()  # its kernels' names say what it does
    PYTORCH = auto()


_VERSION = r"(-[\w.]+)*\.so[\d.]*"
_LIBRARIES = {
    Library.OPENMP_RUNTIME: re.compile(rf"/lib(gomp|omp|iomp5){_VERSION}$"),
    Library.MPI: re.compile(
        rf"/(mca_\w+|lib(mpi(ch|cxx|fort|_\w+)?|open-(pal|rte)|mca_common_\w+|pmix|uc[mpst]|fabric)){_VERSION}$"
    ),
    Library.CUDA: re.compile(rf"/lib(cuda|cudart|cupti|nvidia){_VERSION}$"),
    Library.GPU_LIBRARY: re.compile(rf"/lib(nccl|cu(blas|dnn|fft|rand|solver|sparse))\w*{_VERSION}$"),
    Library.PYTORCH: re.compile(rf"/lib(torch|c10)\w*{_VERSION}$"),
    Library.LANGUAGE_RUNTIME: re.compile(
        rf"/intel-ocl-cpu/|/lib(OpenCL|sycl|ur_\w+|intelocl|igdrcl|pocl|nvidia-opencl|amdocl64){_VERSION}$|"
        r"^\[vdso\]$|/(mpi4py|lib-dynload)/|/python[\d.]*$|"
        r"/(ld|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(abi)?|gfortran"
        rf"|quadmath|ifcore(mt)?|ifport|imf|svml|intlc|[al]san|ubsan|ffi|python[\d.]+)){_VERSION}$"
    ),
}
_SYSTEM_SOURCE = re.compile(
    r"^/usr/include/|/include/(c\+\+|sycl|CL|cccl|thrust|cub|cuda/(std|__\w+))/|/lib(64)?/(gcc|clang)/"
)
_STANDARD_LIBRARY = ("std::", "__gnu_cxx::", "sycl::", "thrust::", "cub::", "cuda::std::")
_HEADER = re.compile(r"\.(h|hh|hpp|hxx|inc)$", re.IGNORECASE)
_STARTS_PROGRAM = {"__libc_start_main", "__libc_start_main_impl", "__libc_start_call_main", "start_thread"}
_FORTRAN_IO = re.compile(r"_gfortran_(st_|transfer_)|for_(read|write)_")
_OPENMP_WORK = re.compile(r"GOMP_|__kmpc_")
_MPI_COMMUNICATION = re.compile(
    r"p?mpi_(i?[bsr]?send|i?recv|wait|test(all|any|some)?_*$|i?probe|i?barrier|i?bcast|i?all|i?reduce|i?gather"
    r"|i?scatter|win_fence)",
    re.IGNORECASE,
)
# nvcc links CUDA's runtime into the program, and writes a stub that launches each kernel.
_CUDA_RUNTIME = re.compile(r"(__)?cuda[A-Z]|__cudart\d|libcudart_static_|cudart::")
_CUDA_STUB = re.compile(r"\.cudafe\d\.stub\.c$|/include/(crt/|cuda_runtime|nvtx3/)")
_PYTORCH_OPERATOR = re.compile(r"torch::autograd::generated::(\w+)::apply|(at::native::\w+)$")
_PYTHON_MACHINERY = re.compile(r"^<frozen |/mpi4py/|/runpy\.py$")
_COMPREHENSION = re.compile(r"<(listcomp|dictcomp|setcomp|genexpr)>$")
_PYTHON_LIBRARY = re.compile(r".*/(?:(?:site|dist)-packages|python3[\d.]*)/(.+?)(?:/__init__)?\.py$")


@lru_cache(maxsize=4096)
def library_of(binary: str) -> Library:
    path = _path_of(binary)
    return next((library for library, pattern in _LIBRARIES.items() if pattern.search(path)), Library.PROGRAM)


def _path_of(binary: str) -> str:
    return binary.partition("\n")[0].removesuffix(" (deleted)")


def starts_program(sources: tuple[Source, ...]) -> bool:
    """The frames up to this one are the same in every program."""
    return bool(sources) and sources[0].function in _STARTS_PROGRAM


def runtime_region(library: Library, sources: tuple[Source, ...]) -> Region | None:
    """The region for samples below a runtime's entry point, if they are not its caller's useful time."""
    function = sources[0].function if sources else ""
    if library is Library.OPENMP_RUNTIME and _OPENMP_WORK.match(function):
        return Region("omp runtime", Kind.OPENMP_MANAGEMENT)
    if library is Library.LANGUAGE_RUNTIME and _FORTRAN_IO.match(function):
        return Region("Fortran I/O formatting", Kind.IO_DATA)
    if library is Library.MPI and _MPI_COMMUNICATION.match(function):  # by a name that has no wrapper
        return UNWRAPPED_MPI
    if library is Library.CUDA or (library is Library.PROGRAM and any(map(_is_cuda_runtime, sources))):
        return Region("CUDA (sampled)", Kind.ACCELERATOR_API)
    return None


UNWRAPPED_MPI = Region("MPI (sampled)", Kind.MPI)


def native_sources(binary: str, sources: tuple[Source, ...]) -> list[Source]:
    """The program's own functions at an address, outermost first."""
    if not sources:
        name = re.sub(r"\.so[.\d]*$|\.(cpython|abi3).*", "", PurePosixPath(_path_of(binary)).name)
        return [Source(function=unnamed_code(name or "generated code"))]
    return [
        source
        for source in sources
        if source.function  # an OpenMP region's body has none, and is part of the function that forks it
        and source.function != "_start"
        and not source.function.startswith(_STANDARD_LIBRARY)
        and not _SYSTEM_SOURCE.search(source.file)
        and not (_is_cuda_runtime(source) or _is_cuda_stub(source))
    ]


def _is_cuda_runtime(source: Source) -> bool:
    return not source.file and bool(_CUDA_RUNTIME.match(source.function))


def _is_cuda_stub(source: Source) -> bool:
    return "__device_stub_" in source.function or bool(_CUDA_STUB.search(source.file))


def launches_kernel(sources: tuple[Source, ...], name: str) -> bool:
    """Whether this is nvcc's code to launch the kernel of that name."""
    if not sources or "__device_stub_" not in sources[0].function:
        return False
    name = name.partition("<")[0].rpartition("::")[2]
    return f"{len(name)}{name}" in sources[0].function or sources[0].function.endswith(f"_stub_{name}")


def pytorch_sources(sources: tuple[Source, ...]) -> list[Source]:
    """Its operators, without the dozens of frames that dispatch each."""
    found = (_PYTORCH_OPERATOR.match(source.function) for source in sources)
    return [Source(function=match[1] or match[2]) for match in found if match]


def is_in_header(source: Source) -> bool:
    return bool(_HEADER.search(source.file))


@lru_cache(maxsize=4096)
def is_own_file(file: str) -> bool:
    return bool(file) and not _PYTHON_LIBRARY.match(file)


def python_source(name: str, line: int) -> Source | None:
    """A library's function gets its module's name, since it may share its own with one of the user's."""
    function, _, file = name.partition("\n")
    if _PYTHON_MACHINERY.search(file) or _COMPREHENSION.search(function):
        return None
    library = _PYTHON_LIBRARY.match(file)
    module = library[1].replace("/", ".") if library else ""
    if function == "<module>":
        function = f"import {module}" if module else PurePosixPath(file).name
    elif module:
        function = f"{module}.{function}"
    return Source(function=function.replace(".<locals>", "") or "(Python code)", file=file, line=line or None)
