"""One metric's stored rows, which stay in the file until they are asked for."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints
from popassess.core.errors import ProfileError
from popassess.profiles.cube import limits
from popassess.profiles.cube.anchor import MetricDefinition
from popassess.profiles.cube.archive import PACKED_MAGIC, Archive, Member
from popassess.profiles.cube.limits import DamageError, require_within

Blocks = Iterator[tuple[slice, NDArray[Any]]]

# Unsigned 64-bit values are read as signed, so that a counter that wrapped shows as negative.
NUMBER_TYPES = {
    **dict.fromkeys(("DOUBLE", "FLOAT"), "f8"),
    **dict.fromkeys(("INTEGER", "INT64", "UINT64"), "i8"),
    **{f"INT{bits}": f"i{bits // 8}" for bits in (8, 16, 32)},
    **{f"UINT{bits}": f"u{bits // 8}" for bits in (8, 16, 32)},
}
_INDEX_MAGIC = b"CUBEX.INDEX"
_PLAIN_MAGIC = b"CUBEX.DATA"
_BYTE_ORDERS = {b"\1\0\0\0": "<", b"\0\0\0\1": ">"}
_SPARSE, _DENSE = 1, 3
_BLOCK_BYTES = limits.MIB  # small enough to stay in the processor's cache


@dataclass(frozen=True)
class Rows:
    file: Path
    dtype: np.dtype[Any]
    locations: int
    positions: Ints  # of each row's call path, in the metric's walk of the tree
    offsets: Ints  # of each row in the file
    packed_sizes: Ints | None

    def read(self, rows: Sequence[int]) -> NDArray[Any]:
        """The matrix of the given ascending rows."""
        with self._opened() as descriptor:
            return self._read(descriptor, rows)

    def scan(self, rows: Sequence[int]) -> Blocks:
        """The given ascending rows, a block at a time: which of them, and their matrix."""
        if rows:
            with self._opened() as descriptor:
                for which in self.blocks(len(rows)):
                    yield which, self._read(descriptor, rows[which])

    def at(self, locations: Ints) -> NDArray[Any]:
        """All rows' values on a few neighbouring locations. The rows must not be compressed."""
        first = int(locations.min())
        span = np.empty(int(locations.max()) + 1 - first, self.dtype)
        values, places = np.empty((len(self.offsets), len(locations))), locations - first
        with self._opened() as descriptor:
            for row, offset in enumerate((self.offsets + first * span.itemsize).tolist()):
                _fill(span, descriptor, offset)
                values[row] = span[places]
        return values

    @property
    def are_large(self) -> bool:
        """Whether each row is a block of its own."""
        return self._height == 1

    def blocks(self, count: int) -> list[slice]:
        """So many rows, cut into blocks."""
        return [slice(first, first + self._height) for first in range(0, count, self._height)]

    @cached_property
    def _height(self) -> int:
        return max(1, _BLOCK_BYTES // (self.locations * self.dtype.itemsize))

    @contextmanager
    def _opened(self) -> Iterator[int]:
        try:
            descriptor = os.open(self.file, os.O_RDONLY)
            try:
                yield descriptor
            finally:
                os.close(descriptor)
        except DamageError as damage:
            raise damage.error(self.file) from damage
        except OSError as error:
            raise ProfileError(f"Cannot read {self.file}: {error.strerror}.") from error

    def _read(self, descriptor: int, rows: Sequence[int]) -> NDArray[Any]:
        """The rows, in this machine's byte order."""
        buffer = np.empty((len(rows), self.locations), self.dtype)
        if self.packed_sizes is not None:
            for place, row in enumerate(rows):
                packed = os.pread(descriptor, self.packed_sizes[row], self.offsets[row])
                buffer[place] = np.frombuffer(_unpack(packed, buffer[place].nbytes), self.dtype)
        else:
            breaks = [place for place in range(1, len(rows)) if rows[place] != rows[place - 1] + 1]
            for first, last in pairwise([0, *breaks, len(rows)]):
                _fill(buffer[first:last], descriptor, self.offsets[rows[first]])
        return buffer if self.dtype.isnative else buffer.astype(self.dtype.newbyteorder())


def _fill(target: NDArray[Any], descriptor: int, offset: int) -> None:
    """A memory map would save this copy, and end the process if the file shrank or its server failed."""
    if os.preadv(descriptor, [target.data], offset) != target.nbytes:
        raise DamageError("it was truncated while it was read")


def _unpack(packed: bytes, size: int) -> bytes:
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(packed, size + 1)
    except zlib.error as error:
        raise DamageError("a compressed row cannot be unpacked") from error
    if len(plain) != size or not stream.eof:
        raise DamageError("a compressed row has the wrong length")
    return plain


def locate_rows(file: Path, archive: Archive, metric: MetricDefinition, paths: int, locations: int) -> Rows:
    """A metric that is declared and has no members is zero everywhere, and so has no rows."""
    index = archive.members.get(f"{metric.member}.index")
    data = archive.members.get(f"{metric.member}.data")
    none = np.empty(0, np.int64)
    if index is None and data is not None:
        raise DamageError(f"the metric {metric.name} has no index")
    order, positions = _read_index(archive, index, paths) if index else ("<", none)
    dtype = np.dtype(order + NUMBER_TYPES[metric.dtype])
    if not len(positions):
        return Rows(file, dtype, locations, none, none, None)
    if data is None:
        raise DamageError(f"the metric {metric.name} has no data")

    row_bytes = locations * dtype.itemsize
    magic = archive.read(data, 0, len(PACKED_MAGIC))
    if magic == PACKED_MAGIC:
        require_within(len(positions) * row_bytes, limits.METRIC_BYTES, "bytes in one metric once unpacked")
        offsets, sizes = archive.packed_rows(data)
        if len(offsets) < len(positions) or sizes.max() > 2 * row_bytes + 1024:
            raise DamageError(f"{data.name} does not match its index")
        return Rows(file, dtype, locations, positions, offsets, sizes)
    # The index gives the number of rows: an older Scalasca appends a surplus one.
    stored, rest = divmod(data.size - len(_PLAIN_MAGIC), row_bytes)
    if not magic.startswith(_PLAIN_MAGIC) or rest or stored < len(positions):
        raise DamageError(f"{data.name} does not match its index and the system tree")
    offsets = data.start + len(_PLAIN_MAGIC) + row_bytes * np.arange(len(positions))
    return Rows(file, dtype, locations, positions, offsets, None)


def _read_index(archive: Archive, index: Member, paths: int) -> tuple[str, Ints]:
    """The byte order, and the rows' positions."""
    head = archive.read(index, 0, 18)
    order = _BYTE_ORDERS.get(head[11:15])
    if not head.startswith(_INDEX_MAGIC) or order is None or head[17] not in (_SPARSE, _DENSE):
        raise DamageError(f"{index.name} is not a Cube index")
    if head[17] == _DENSE:
        return order, np.arange(paths)
    count = int(np.frombuffer(archive.read(index, 18, 4), order + "u4")[0])
    if count > paths:
        raise DamageError(f"{index.name} lists more rows than there are call paths")
    positions = np.frombuffer(archive.read(index, 22, 4 * count), order + "u4").astype(np.int64)
    if count and (positions.max() >= paths or np.bincount(positions).max() > 1):
        raise DamageError(f"{index.name} lists call paths that do not exist, or lists one twice")
    return order, positions
