"""The members of a .cubex: a tar file that `tarfile` may reject, for its wrong checksums and sizes."""

import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from popassess.core.arrays import Ints
from popassess.profiles.cube import limits
from popassess.profiles.cube.limits import DamageError, require_within

ANCHOR = "anchor.xml"
PACKED_MAGIC = b"ZCUBEX.DATA"
_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK = 512
_CHUNK = limits.MIB


@dataclass(frozen=True)
class Member:
    name: str
    start: int
    size: int


class Archive:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        require_within(self._size, limits.FILE_BYTES, "bytes")
        self.members = {member.name: member for member in self._walk()}

    def read(self, member: Member, offset: int, size: int) -> bytes:
        if offset + size > member.size:
            raise DamageError(f"{member.name} is too short")
        return self._bytes(member.start + offset, size)

    def anchor(self) -> bytes:
        member = self.members.get(ANCHOR)
        if member is None:
            raise DamageError(f"it has no {ANCHOR}, so it was truncated or never finished")
        if self._bytes(member.start, 2) == _GZIP_MAGIC:
            return b"".join(piece for piece, _ in self._inflate(member.start))
        require_within(member.size, limits.ANCHOR_BYTES, f"bytes in {ANCHOR}")
        return self.read(member, 0, member.size)

    def packed_rows(self, member: Member) -> tuple[Ints, Ints]:
        """Where each zlib stream of a compressed data member starts in the file, and its length."""
        head = len(PACKED_MAGIC)
        stated = self.read(member, head, 8)
        little, big = int.from_bytes(stated, "little"), int.from_bytes(stated, "big")
        count = min(little, big)  # in the wrong byte order, a possible count is beyond 2**40
        require_within(count, limits.CALL_PATHS, "call paths")
        raw = self.read(member, head + 8, 24 * count)
        table = np.frombuffer(raw, "<i8" if count == little else ">i8").astype(np.int64).reshape(-1, 3)
        if ((table[:, 1:] < 0) | (table[:, 1:] > self._size)).any():
            raise DamageError(f"{member.name} points outside the file")
        return member.start + head + 8 + len(raw) + table[:, 1], table[:, 2]

    def _bytes(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)

    def _walk(self) -> Iterator[Member]:
        if not self._size:
            raise DamageError("it is empty")
        position, extended_size = 0, None
        for _ in range(limits.MEMBERS):
            header = self._bytes(position, _BLOCK)
            if not any(header):
                return
            if len(header) < _BLOCK:
                raise DamageError("it is truncated")
            name = header[:100].partition(b"\0")[0].decode("ascii", "replace").removeprefix("./")
            size = _size_in(header, position) if extended_size is None else extended_size
            member = self._with_true_size(Member(name, position + _BLOCK, size))
            if member.start + member.size > self._size:
                raise DamageError(f"it is truncated inside {name!r}")
            extended_size = self._pax_size(member) if header[156:157] == b"x" else None
            yield member
            position = member.start + -(-member.size // _BLOCK) * _BLOCK
        require_within(limits.MEMBERS + 1, limits.MEMBERS, "members")

    def _pax_size(self, member: Member) -> int | None:
        found = re.search(rb"\d+ size=(\d{1,20})\n", self._bytes(member.start, min(member.size, _CHUNK)))
        return int(found[1]) if found else None

    def _with_true_size(self, member: Member) -> Member:
        """CubeW states the plain size of members that it compresses, so these are measured instead."""
        start = self._bytes(member.start, len(PACKED_MAGIC))
        if member.name == ANCHOR and start.startswith(_GZIP_MAGIC):
            end = max(end for _, end in self._inflate(member.start))
        elif start == PACKED_MAGIC:
            offsets, lengths = self.packed_rows(Member(member.name, member.start, self._size - member.start))
            end = int((offsets + lengths).max(initial=member.start + len(PACKED_MAGIC) + 8))
        else:
            return member
        return Member(member.name, member.start, end - member.start)

    def _inflate(self, position: int) -> Iterator[tuple[bytes, int]]:
        """Pieces of the gzip stream at `position`, each with how far the file was read."""
        stream, unpacked = zlib.decompressobj(zlib.MAX_WBITS | 16), 0
        while not stream.eof:
            packed = self._bytes(position, _CHUNK // 16)
            try:
                piece = stream.decompress(packed, _CHUNK)
            except zlib.error as error:
                raise DamageError(f"{ANCHOR} cannot be unpacked") from error
            if not packed and not piece:
                raise DamageError(f"it is truncated inside {ANCHOR!r}")
            position += len(packed) - len(stream.unused_data if stream.eof else stream.unconsumed_tail)
            unpacked += len(piece)
            require_within(unpacked, limits.ANCHOR_BYTES, f"bytes in {ANCHOR} once unpacked")
            yield piece, position


def _size_in(header: bytes, position: int) -> int:
    field = header[124:136]
    if field[0] == 0x80:  # GNU tar's binary form, for 8 GiB and more
        return int.from_bytes(field[1:], "big")
    digits = field.strip(b"\0 ")
    if not re.fullmatch(rb"[0-7]+", digits):
        if position:
            raise limits.SharedFileError(f"a member's header at byte {position:,} is overwritten")
        raise DamageError("it is not a Cube 4 archive (a .cubex is an uncompressed tar file)")
    return int(digits, 8)
