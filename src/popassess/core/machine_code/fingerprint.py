"""All that a loop's machine code is made from.

The loop is taken from memory, since an upgrade may have replaced its files after they were imported.
"""

import functools
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite

from popassess.core.machine_code import Source


def fingerprint(loop: Source) -> str:
    return repr((_compiler(), loop.signature, *_ingredients(loop.function, loop.helpers, set())))


@functools.cache
def _compiler() -> str:
    """Each release of numba needs its own llvmlite, whose version is known without loading numba."""
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("[!.]*.py")))
    return f"{llvmlite.__version__} {hashlib.sha256(sources).hexdigest()}"


def _ingredients(function: Any, helpers: Mapping[Any, Any], seen: set[Any]) -> Iterator[object]:
    """Its bytecode, the constants that it reads in any module, and the same for its helpers."""
    code, own = function.__code__, function.__globals__
    yield code.co_code, code.co_consts, code.co_names, code.co_varnames, function.__defaults__
    modules = [vars(own[name]) for name in code.co_names if isinstance(own.get(name), ModuleType)]
    for value in [scope[name] for scope in (own, *modules) for name in code.co_names if name in scope]:
        if not callable(value):
            yield None if isinstance(value, ModuleType) else value
        elif value not in helpers:
            yield getattr(value, "_fields", None)  # of a named tuple
        elif value not in seen:
            seen.add(value)
            yield from _ingredients(helpers[value], helpers, seen)
