"""A Python function as an object file with a C entry point. Only this module imports numba."""

import contextlib
import functools
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core.sigutils import normalize_signature
from numba.extending import intrinsic, overload

from popassess.core.machine_code import Source
from popassess.core.machine_code.linking import target_machine

# No counted references and no ZeroDivisionError. Inlining shows LLVM that nothing else raises either.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True}


@dataclass(frozen=True)
class Compiled:
    code: bytes
    interface: dict[str, Any]  # its `symbol`, and a loop's `result` and flattened `arguments`
    stands_alone: bool  # if not, it links only where numba is loaded


@contextlib.contextmanager
def _enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is meant for the user's own functions."""
    given, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = given


@_enabled()
def compile_function(source: Source) -> Compiled:
    function, signature, is_callback, helpers = source
    for called, loop in list(helpers.items()):  # another thread may be importing more
        _register(called, loop)
    arguments, result = normalize_signature(signature)
    interface: dict[str, Any] = {}
    if is_callback:
        native = numba.cfunc(signature, **_OPTIONS)(function)
    else:
        native = numba.cfunc(result(types.CPointer(types.int64)), **_OPTIONS)(_entry(function, arguments))
        interface = {"result": str(result), "arguments": list(_describe(arguments))}
    module = llvm.parse_assembly(native.inspect_llvm())
    symbol, needs = f"popassess_{uuid.uuid4().hex}", []
    for each in (*module.functions, *module.global_variables):
        if each.is_declaration:
            needs.append(each.name)
        elif each.name == native.native_name:
            each.name = symbol
        elif not each.name.startswith("llvm."):  # numba's names are unique only within one run
            each.linkage = "internal"
    return Compiled(
        code=target_machine().emit_object(module),
        interface={"symbol": symbol, **interface},
        stands_alone=all(name.startswith("llvm.") for name in needs),
    )


@functools.cache
def _register(called: Callable[..., Any], loop: Callable[..., Any]) -> None:
    overload(called, jit_options=_OPTIONS, strict=False)(lambda *_: loop)


def _describe(kinds: Any) -> Iterator[tuple[str, int]]:
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _describe(kind)
        else:
            yield (str(kind.dtype), kind.ndim) if isinstance(kind, types.Array) else (str(kind), 0)


def _entry(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[[Any], Any]:
    """It takes the arguments as 64-bit words: one for a number, and an array's address and shape."""
    _register(function, function)
    together = types.Tuple(arguments)

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        words = (builder.load(builder.gep(given[0], [context.get_constant(types.intp, n)])) for n in count())
        return _unpack(context, builder, together, words)

    unpack = intrinsic(lambda _typing, words: (together(words), generate))
    return lambda words: function(*unpack(words))


def _unpack(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_unpack(context, builder, each, words) for each in kind])
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_value_type(kind))
    item = context.get_data_type(kind.dtype)
    data = builder.inttoptr(next(words), item.as_pointer())
    shape = [next(words) for _ in range(kind.ndim)]
    strides = [context.get_constant(types.intp, context.get_abi_sizeof(item))]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(kind)(context, builder)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()
