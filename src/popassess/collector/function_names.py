"""From a linker's symbol to the function's name in the source, for C, C++ and Fortran."""

import re

# Symbols that hold their function's symbol in the middle.
_WRAPPED = (
    re.compile(r"L_(.+)_\d+__(?:par_[a-z]+|task|tree_reduce)\d[\w.]*"),  # OpenMP: Intel's classic compilers
    re.compile(r"__nv_(.+)_F\d+L\d+_\d+_?"),  # OpenMP: NVIDIA
    re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l\d+(?:_\w+)?"),  # OpenMP: a target region
    re.compile(r"(.+?)(?:\$ck_L\d|\$\$OL\$\$).*"),  # OpenMP: Cray, IBM
    re.compile(r"_ZGV[a-z][MN](?:\d+|x)[a-zLRU\d]*_(.+)"),  # a vectorised variant
    re.compile(r"master\.\d+\.(.+)"),  # gfortran: the body of a procedure that has an ENTRY
)
_UNKNOWN_PARENT = re.compile(r"\.omp[_.]|__omp_outlined__")
_THUNK = re.compile(r"^_ZT(?:hn?\d+|vn?\d+_n?\d+)_")
# No identifier has a dot, so one starts a compiler's suffix. Only submodules and Rust have one inside.
_BEFORE_SUFFIX = re.compile(r"(_ZN\S+17h[0-9a-f]{16}E|\w+\.[a-z\d_]+_(?:MOD|mp)_\w+|[\w$]+)[.@].*")

_GFORTRAN = re.compile(r"__(\w+?)(?:\.\w+)?_MOD_(\w+)")
_INTEL = re.compile(r"([a-z]\w*?)(?:\.\w+?)?_mp_([a-z]\w*)_")
_FLANG = re.compile(r"_QM([a-z\d_]+)(?:S[a-z\d_]+)*P([a-z\d_]+)")
_OUTSIDE_MODULE = re.compile(r"\w+_IP_([a-z\d_]+)_|_Q(?:\w*F[a-z\d_]*)?P([a-z\d_]+)")  # Intel, flang
_EXTERNAL = re.compile(r"([a-z][a-z\d_]*)_")
_MAIN_PROGRAMS = {"MAIN__", "MAIN_", "_QQmain"}

_ABI_TAG = re.compile(r"\[abi:\w+\]")
_BEFORE_LOCAL_NAME = re.compile(r"(?: const| volatile| &&?)*(?=::)")


def parent_symbol(symbol: str) -> str:
    """The symbol of the function that a clone or an OpenMP body was made from; empty if it is not known."""
    if _UNKNOWN_PARENT.match(symbol):
        return ""
    for pattern in (*_WRAPPED, _BEFORE_SUFFIX):
        if found := pattern.fullmatch(symbol):
            symbol = found[1]
    return _THUNK.sub("_Z", symbol)


def fortran_name(symbol: str, *, is_fortran: bool) -> str:
    """Other symbols stay as they are. A trailing underscore alone does not prove that one is Fortran's."""
    if symbol in _MAIN_PROGRAMS:
        return "main"
    if found := _OUTSIDE_MODULE.fullmatch(symbol):
        return found[1] or found[2]
    if found := _GFORTRAN.fullmatch(symbol) or _INTEL.fullmatch(symbol) or _FLANG.fullmatch(symbol):
        return f"{found[1]}::{found[2]}"
    if is_fortran and (found := _EXTERNAL.fullmatch(symbol)):
        return found[1]
    return symbol


def cpp_name(demangled: str) -> str:
    """Remove what `c++filt --no-params` leaves: ABI tags, and the parameters of a lambda's function."""
    name = _ABI_TAG.sub("", demangled)
    kept: list[str] = []
    opened: list[int] = []
    for piece in re.split(r"(\(anonymous namespace\)|operator\(\)|[()])", name):
        closed = opened.pop() if kept[-1:] == [")"] and opened else None
        rest = _BEFORE_LOCAL_NAME.match(piece)
        if closed and rest and not kept[closed - 1].endswith("decltype "):
            kept[closed:] = [piece[rest.end() :]]
            continue
        if piece == "(":
            opened.append(len(kept))
        kept.append(piece)
    return "".join(kept)
