"""Room for the arrays that grow with a trace: memory up to a limit, and then temporary files."""

import contextlib
import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

MEMORY_BYTES = 1 << 30


class Scratch:
    """Go through its arrays by `spans` or `blocks`, so that only a part of each file is in memory."""

    block = 1 << 18  # elements that a pass takes at once

    def __init__(self, reserved_bytes: int) -> None:
        self._room = MEMORY_BYTES - reserved_bytes
        self._in_memory: list[weakref.ref[NDArray[Any]]] = []
        self._maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, (MEMORY_BYTES - self._room,)

    def empty(self, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
        """What is never written to takes no memory."""
        return self._allocate(np.empty, dtype, shape)

    def zeros(self, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
        return self._allocate(np.zeros, dtype, shape)

    def _allocate(
        self, make: Callable[..., NDArray[Any]], dtype: DTypeLike, shape: tuple[int, ...]
    ) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        alive = [array for each in self._in_memory if (array := each()) is not None]
        if size and size + sum(array.nbytes for array in alive) > self._room:
            # If the folder is full, memory may still be large enough.
            with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
                os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would kill the process later
                content = mmap.mmap(file.fileno(), size)
                self._maps.add(content)
                return np.frombuffer(content, dtype).reshape(shape)
        array = make(shape, dtype)
        self._in_memory = [weakref.ref(each) for each in (*alive, array)]
        return array

    def release(self) -> None:
        """The arrays stay valid: the system reads again what has left memory."""
        for content in self._maps or ():
            content.madvise(mmap.MADV_DONTNEED)

    def spans(self, bounds: Iterable[int]) -> Iterator[slice]:
        for first, last in pairwise(map(int, bounds)):
            yield slice(first, last)
            self.release()

    def blocks(self, count: int, width: int = 1) -> Iterator[slice]:
        """Of `count` rows with `width` elements each."""
        return self.spans([*range(0, count, max(1, self.block // width)), count])
