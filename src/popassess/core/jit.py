"""Loops that run as plain Python on small inputs and as machine code on large ones.

Loading numba takes about a second, which a small trace should not pay for. numba recompiles only when
a function's own file changes, so pass it any value from elsewhere that may change.

A loop creates no array or list: it is given all that it fills. numba then need not count references,
which takes longer than the loops' own work.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILE_ABOVE = 100_000  # turns of a loop

_unregistered: list[Callable[..., Any]] = []


def helper(function: Function) -> Function:
    """Mark a function that compiled functions call."""
    _unregistered.append(function)
    return function


def worth_compiling(turns: int) -> bool:
    return turns > COMPILE_ABOVE


def loop(function: Function, signature: str, *, fast: bool) -> Function:
    return compiled(function, signature) if fast else function


@functools.cache
def compiled(function: Callable[..., Any], signature: str, *, callback: bool = False) -> Any:
    """Machine code for `function`, kept on disk between runs. A `callback` has a C `address`."""
    import numba.extending

    while _unregistered:
        numba.extending.register_jitable(_nrt=False)(_unregistered.pop())
    decorator: Any = functools.partial(numba.cfunc if callback else numba.njit, signature, _nrt=False)
    # numba tries the install folder and then the user's cache; both may be read-only or full.
    with contextlib.suppress(RuntimeError, OSError):
        return decorator(cache=True)(function)
    return decorator()(function)
