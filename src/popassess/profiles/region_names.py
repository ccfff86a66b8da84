"""Recognises MPI calls and OpenMP constructs by name, for files that do not state a region's paradigm."""

import re
from functools import cache
from importlib.resources import files

# As C, Fortran or the profiling interface spell it, perhaps as a prototype: `int MPI_Send(void*, ...)`.
_MPI_SYMBOL = re.compile(
    r"(?:(?:int|void|double) )?(?P<prefix>p?mpi)_(?P<call>\w{1,40}?)"
    r"(?:_c|_cptr)?(?:_f08|_f08ts|_f|_fts)?(?:_c|_large)?_{0,2}(?: ?\(.*)?",
    re.IGNORECASE | re.ASCII,
)
_DIRECTIVE = re.compile(r"!\$omp ([a-z ]*)")
_DIRECTIVE_ROLES = {"create task": "task create", "ibarrier": "implicit barrier", "taskgroup": "task group"}
_LOCK_CALL = re.compile(r"omp_(init|destroy|set|unset|test)_(nest_)?lock(_with_hint)?_{0,2}", re.IGNORECASE)
# What follows "OpenMP " in the names that EZTrace and APEX give.
_CONSTRUCT_ROLES = {
    r"((im|ex)plicit )?barrier( implementation| implicit \w+| teams)?( wait)?|idle": "barrier",
    r"(task|task group|reduction|unknown) wait": "taskwait",
    r"(set|unset|test) (nest )?lock|acquire mutex": "wrapper",
    r"critical": "critical",
    r"ordered": "ordered",
    r"(untied )?task create": "task create",
    r"parallel( region)?": "parallel",
    r"implicit task": "implicit task",
}


@cache
def _mpi_functions() -> frozenset[str]:
    """The functions of the MPI 4.1 standard, without their prefix."""
    return frozenset(files("popassess.profiles").joinpath("mpi_functions.txt").read_text("ascii").split())


def mpi_call(name: str) -> str | None:
    """The C name of the MPI function that a region is named after. `MPI_helper` and `mpi_setup` are none."""
    symbol = _MPI_SYMBOL.fullmatch(name)
    if symbol is None:
        return None
    prefix, call = symbol["prefix"], symbol["call"].capitalize()
    spellings = (call, call.upper()) if prefix.isupper() else (call.lower(),) if prefix.islower() else ()
    return f"MPI_{call}" if symbol["call"] in spellings and call in _mpi_functions() else None


def openmp_role(name: str) -> str | None:
    """The role of the OpenMP construct that a region is named after, as Score-P spells it."""
    if directive := _DIRECTIVE.match(name):
        words = directive[1].strip()
        if "sblock" in name.partition("@")[0]:
            return "sblock"
        return "parallel" if words.startswith("parallel") else _DIRECTIVE_ROLES.get(words, words)
    if _LOCK_CALL.fullmatch(name):
        return "wrapper"
    if name.startswith("OpenMP "):
        words = name.removeprefix("OpenMP ").partition(":")[0].lower()
        return next((role for form, role in _CONSTRUCT_ROLES.items() if re.fullmatch(form, words)), None)
    return None
