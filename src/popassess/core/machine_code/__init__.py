"""How the loops of `core.jit` become machine code."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Source(NamedTuple):
    function: Callable[..., Any]
    signature: str  # in numba's notation
    is_callback: bool  # which C calls, with numbers and pointers
    helpers: Mapping[Any, Any]  # the functions that it may call, and what is compiled for each

    @property
    def folder(self) -> Path:
        return Path(self.function.__code__.co_filename).parent
