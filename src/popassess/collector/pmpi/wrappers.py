"""C and Fortran wrappers for the functions that an `mpi.h` declares."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_PROTOTYPE = re.compile(r"\bint\s+MPI_([A-Z][a-z]\w*)\s*\(([^()]*)\)")

# Local queries never wait. Wrapping them would cost more than they do, and would cut a stretch of work
# at a place that says nothing about it.
_LOCAL = re.compile(
    r"""(Type_(?!commit)|Group_|Info_|Op_|Err|Attr_|Keyval_|Add_error|Remove_error|Status_|Abi_|Session_).*
    | .*_(c2f|f2c|toint|errhandler|keyval|attr|[gs]et_name|get_info|get_group)
    | Get_(count|elements|address|version|library_version|processor_name|hw_).*
    | Comm_(rank|size|group|compare|remote_size|remote_group|test_inter|get_parent)
    | Cart_(coords|rank|shift|get) | Cartdim_get | Dims_create | Topo_test | Pack_size.* | Test_cancelled
    | Initialized | Finalized | Query_thread | Is_thread_main | Address | Abort | Pcontrol""",
    re.VERBOSE,
)

# Numbers are argument positions. Calls that may be in place use the arguments that always hold.
_PAYLOADS = {
    r"I?[bsr]?send|I?sendrecv(_replace)?|R?put|R?accumulate|I?bcast": "message_bytes({1}, {2}, {3})",
    r"I?reduce": "message_bytes({2}, {3}, {5})",
    r"I?(allreduce|scan|exscan)": "message_bytes({2}, {3}, EVERY_RANK)",
    r"I?(allgather|alltoall)": "block_bytes({4}, {5}, {6}, EVERY_RANK)",
    r"I?gather": "block_bytes({4}, {5}, {7}, {6})",
    r"I?scatter": "block_bytes({1}, {2}, {7}, {6})",
    r"I?allgatherv": "vector_bytes({4}, {width}, {6}, {7}, EVERY_RANK)",
    r"I?alltoallv": "vector_bytes({5}, {width}, {7}, {8}, EVERY_RANK)",
    r"I?gatherv": "vector_bytes({4}, {width}, {6}, {8}, {7})",
    r"I?scatterv": "vector_bytes({1}, {width}, {3}, {8}, {7})",
}
_HOOKS = {
    "Init": ("enter_init", "leave_init"),
    "Init_thread": ("enter_init", "leave_init"),
    "Finalize": ("enter", "leave_finalize"),
}
_FROM_FORTRAN = {"void *": "{}", "MPI_Datatype": "fortran_type({})", "MPI_Comm": "fortran_comm({})"}

# The assembler name frees each wrapper from its prototype in mpi.h, and from macros of the same name.
_WRAPPER = """
EXPORTED {result} wrap_{symbol}({parameters}) __asm__("{symbol}");
{result} wrap_{symbol}({parameters})
{{
    static void *known;
    __typeof__(&wrap_{symbol}) real = wrapped(&known, "{symbol}", CALLER);
    struct call call;
    {enter}(&call, "MPI_{name}", CALLER);
    {body}
    {leave}(&call);
    {finish}
}}
"""
_PCONTROL = """
EXPORTED int wrap_pcontrol(int level, ...) __asm__("MPI_Pcontrol");
int wrap_pcontrol(int level, ...) { control(level, CALLER); return MPI_SUCCESS; }
EXPORTED void mpi_pcontrol_(MPI_Fint *level) { control(*level, CALLER); }
EXPORTED void mpi_pcontrol_f08_(MPI_Fint *level) { control(*level, CALLER); }
"""


@dataclass(frozen=True)
class Function:
    name: str  # without `MPI_`
    types: tuple[str, ...]
    strings: int  # Fortran passes the length of each after the last argument

    @property
    def plain_name(self) -> str:
        """The name of the same call with counts of ordinary size."""
        return self.name.removesuffix("_c")


def generate(header: str) -> str:
    """The wrappers' source, from a preprocessed `mpi.h`."""
    wrappers = (text for function in functions_in(header) for text in _wrappers(function))
    return "".join(['#include "profiler.h"\n', _PCONTROL, *wrappers])


def functions_in(header: str) -> list[Function]:
    found = {}
    for name, listed in _PROTOTYPE.findall(header):
        parameters = [text for text in listed.split(",") if text.strip() not in ("", "void")]
        if not _LOCAL.fullmatch(name):
            strings = len(re.findall(r"\bchar\b", listed))
            found[name] = Function(name, tuple(map(_type_of, parameters)), strings)
    return list(found.values())


def _type_of(parameter: str) -> str:
    if "*" in parameter or "[" in parameter:
        return "void *"
    words = [word for word in parameter.split() if word != "const"]
    return " ".join(words[:-1] or words)  # some headers leave parameters unnamed


def _wrappers(function: Function) -> Iterator[str]:
    yield _c_wrapper(function)
    large = function.name != function.plain_name
    for suffix in ("_f08_large_", "_f08ts_large_") if large else ("_", "_f08_", "_f08ts_"):
        yield _fortran_wrapper(function, f"mpi_{function.plain_name.lower()}{suffix}")


def _c_wrapper(function: Function) -> str:
    call = f"int result = real({_arguments(len(function.types))});"
    counting = _counting(function, "result == MPI_SUCCESS", lambda _, argument: argument)
    return _wrapper(function, f"MPI_{function.name}", "int", function.types, call + counting)


def _fortran_wrapper(function: Function, symbol: str) -> str:
    """Every argument is an address or a string's length, so one word each forwards them all."""
    types = ("void *",) * (len(function.types) + 1 + function.strings)
    error = f"a{len(function.types)}"  # optional in mpi_f08
    counting = _counting(
        function,
        f"(!{error} || *(MPI_Fint *){error} == MPI_SUCCESS)",
        lambda kind, argument: _FROM_FORTRAN.get(kind, f"*({kind} *){{}}").format(argument),
    )
    return _wrapper(function, symbol, "void", types, f"real({_arguments(len(types))});{counting}")


def _arguments(count: int) -> str:
    return ", ".join(f"a{position}" for position in range(count))


def _counting(function: Function, succeeded: str, value: Callable[[str, str], str]) -> str:
    for names, payload in _PAYLOADS.items():
        if re.fullmatch(names, function.plain_name, re.IGNORECASE):
            values = [value(kind, f"a{position}") for position, kind in enumerate(function.types)]
            width = "sizeof(int)" if function.name == function.plain_name else "sizeof(MPI_Count)"
            moved = payload.format(*values, width=width)
            return f" if (call.tally && {succeeded}) call.tally->bytes += {moved};"
    return ""


def _wrapper(function: Function, symbol: str, result: str, types: tuple[str, ...], body: str) -> str:
    enter, leave = _HOOKS.get(function.name, ("enter", "leave"))
    return _WRAPPER.format(
        result=result,
        symbol=symbol,
        parameters=", ".join(f"{kind} a{position}" for position, kind in enumerate(types)) or "void",
        name=function.plain_name,
        enter=enter,
        body=body,
        leave=leave,
        finish="return result;" if result == "int" else "",
    )
