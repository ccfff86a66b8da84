"""Loops that run as plain Python on small inputs and as machine code on large ones.

numba compiles a loop once, and its machine code is kept on disk. Later runs link that code with llvmlite
alone, since loading numba takes longer than reading millions of events. A loop is compiled again when it,
its helpers or the constants that they read change. Those are numbers and tuples of them.

A loop raises nothing and creates no array or list: it is given all that it fills, as contiguous arrays,
numbers and tuples of them. Its code then needs neither Python nor numba.
"""

import ctypes
import functools
import struct
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from popassess.core.machine_code import Source

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILE_ABOVE = 100_000  # turns of a loop

_RESULTS = {"none": None, "bool": ctypes.c_bool, "int64": ctypes.c_int64}
_helpers: dict[Callable[..., Any], Callable[..., Any]] = {}  # what is compiled for each
_sources: list[Source] = []
_linking = threading.Lock()  # all loops share one linker, and their code lives only as long as it does


def worth_compiling(turns: int) -> bool:
    return turns > COMPILE_ABOVE


def loop(signature: str) -> Callable[[Function], "Loop[Function]"]:
    """Mark a function that may be compiled. Its signature is in numba's notation."""
    return lambda function: Loop(function, signature)


def helper(function: Function) -> Function:
    """Mark a function that loops call."""
    _helpers[function] = function
    return function


def compiled_for(plain: Function) -> Callable[[Function], Function]:
    """Mark the helper that machine code runs in place of `plain`, which leaves its work to numpy."""
    return lambda function: _helpers.setdefault(plain, function)  # type: ignore[return-value]


class Loop(Generic[Function]):
    def __init__(self, plain: Function, signature: str, *, is_callback: bool = False) -> None:
        self._source = Source(plain, signature, is_callback, _helpers)
        self._plain = plain
        self._linked: tuple[int, dict[str, Any]] | None = None
        _sources.append(self._source)

    def chosen(self, *, fast: bool) -> Function:
        return self.compiled if fast else self._plain

    @property
    def address(self) -> int:
        """Of a callback, as a C function."""
        return self._link()[0]

    def _link(self) -> tuple[int, dict[str, Any]]:
        from popassess.core.machine_code.loading import load

        with _linking:
            self._linked = self._linked or load(self._source, _sources)
            return self._linked

    @functools.cached_property
    def compiled(self) -> Function:
        address, interface = self._link()
        call = ctypes.CFUNCTYPE(_RESULTS[interface["result"]], ctypes.c_char_p)(address)
        kinds = [(np.dtype(name), dimensions) for name, dimensions in interface["arguments"]]
        layout = ("d" if (kind, ndim) == (np.float64, 0) else "q" * (1 + ndim) for kind, ndim in kinds)
        pack = struct.Struct("".join(layout)).pack

        def run(*arguments: Any) -> Any:
            values, words = _flat(arguments), []
            for value, (kind, ndim) in zip(values, kinds, strict=True):
                if not ndim:
                    words.append(value)
                elif value.dtype == kind and value.ndim == ndim and value.flags.c_contiguous:
                    words += value.ctypes.data, *value.shape
                else:
                    raise TypeError(f"{self._plain.__name__} takes {self._source.signature}")
            return call(pack(*words))

        return run  # type: ignore[return-value]


def _flat(values: tuple[Any, ...]) -> list[Any]:
    flat = []
    for value in values:
        if type(value) is tuple:
            flat += _flat(value)
        else:
            flat.append(np.frombuffer(value, np.uint8) if type(value) is bytes else value)
    return flat
