"""One metric's stored rows, which stay in the file until they are asked for."""

import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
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
_RECENT_BLOCKS = 2
_BLOCK_BYTES = limits.MIB  # small enough to stay in the processor's cache


@dataclass(frozen=True)
class Rows:
    file: Path
    dtype: np.dtype[Any]
    locations: int
    positions: Ints  # of each row's call path, in the metric's walk of the tree
    offsets: Ints  # of each row in the file
    packed_sizes: Ints | None
    # A path's row is needed for its parent and then for itself.
    _recent: dict[bytes, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)

    def blocks(self, rows: Ints) -> Iterator[tuple[slice, NDArray[Any]]]:
        """The given ascending rows, a few at a time: which of them, and their matrix."""
        if not len(rows):
            return
        height = max(1, _BLOCK_BYTES // (self.locations * self.dtype.itemsize))
        try:
            with self.file.open("rb", buffering=0) as file:
                for first in range(0, len(rows), height):
                    chosen = rows[first : first + height]
                    yield slice(first, first + len(chosen)), self._block(file.fileno(), chosen)
        except DamageError as damage:
            raise damage.error(self.file) from damage
        except OSError as error:
            raise ProfileError(f"Cannot read {self.file}: {error.strerror}.") from error

    def _block(self, descriptor: int, rows: Ints) -> NDArray[Any]:
        key = rows.tobytes()
        if key not in self._recent:
            if len(self._recent) == _RECENT_BLOCKS:
                del self._recent[next(iter(self._recent))]
            block = np.empty((len(rows), self.locations), self.dtype)
            self._fill(descriptor, rows, block)
            self._recent[key] = block
        return self._recent[key]

    def _fill(self, descriptor: int, rows: Ints, buffer: NDArray[Any]) -> None:
        if self.packed_sizes is not None:
            for place, row in enumerate(rows):
                packed = os.pread(descriptor, self.packed_sizes[row], self.offsets[row])
                buffer[place] = np.frombuffer(_unpack(packed, buffer[place].nbytes), self.dtype)
            return
        numbers = rows.tolist()
        breaks = [place for place in range(1, len(numbers)) if numbers[place] != numbers[place - 1] + 1]
        for first, last in zip([0, *breaks], [*breaks, len(rows)], strict=True):
            target = buffer[first:last].view(np.uint8)
            if os.preadv(descriptor, [target.data], self.offsets[rows[first]]) != target.nbytes:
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
