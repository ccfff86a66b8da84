"""Spares work on large arrays the cost of taking its memory from the kernel a page at a time."""

import numpy as np

_BYTES = 31 << 20  # glibc adapts to freed blocks of up to 32 MiB


def prepare_heap() -> None:
    """Only a hint: it touches no memory, and other allocators ignore it.

    After the first array, glibc keeps freed memory for reuse instead of giving it back at once. The second
    lies in the heap, for which numpy then asks for huge pages.
    """
    for _ in range(2):
        np.empty(_BYTES, np.uint8)
