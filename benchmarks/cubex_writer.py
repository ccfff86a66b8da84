"""Writes .cubex files as Score-P does, for the benchmarks and the tests."""

import gzip
import io
import struct
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from numpy.typing import NDArray


@dataclass(frozen=True)
class Call:
    name: str
    parent: int  # the calls are listed in pre-order
    paradigm: str = "compiler"
    role: str = "function"


@dataclass(frozen=True)
class Metric:
    name: str
    exclusive: NDArray[Any]  # a row per call, a column per location
    layout: str = "INCLUSIVE"
    dtype: str = "DOUBLE"


@dataclass(frozen=True)
class Cubex:
    """Locations are the threads, by rank, and then `streams` accelerator streams for each rank."""

    calls: Sequence[Call]
    metrics: Sequence[Metric]
    ranks: int
    threads: int = 1
    streams: int = 0
    ranks_per_node: int = 4
    byte_order: str = "<"
    compressed: bool = False
    children: dict[int, list[int]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for number, call in enumerate(self.calls):
            self.children.setdefault(call.parent, []).append(number)

    def write(self, path: Path) -> Path:
        return write_archive(path, self.members())

    def members(self) -> dict[str, bytes]:
        members = {}
        for number, metric in enumerate(self.metrics):
            members[f"{number}.data"], members[f"{number}.index"] = self._data_and_index(metric)
        anchor = "".join(self._anchor()).encode()
        return {**members, "anchor.xml": gzip.compress(anchor, mtime=0) if self.compressed else anchor}

    def _data_and_index(self, metric: Metric) -> tuple[bytes, bytes]:
        order = self.byte_order
        values = metric.exclusive.astype(order + ("f8" if metric.dtype == "DOUBLE" else "i8"))
        walk = list(range(len(self.calls)))
        if metric.layout == "INCLUSIVE":
            for number, call in reversed(list(enumerate(self.calls))):
                if call.parent >= 0 and call.name != "TASKS":
                    values[call.parent] += values[number]
            walk = []
            for number, call in enumerate(self.calls):
                walk += [number] * (call.parent < 0) + self.children.get(number, [])
        positions = [position for position, call in enumerate(walk) if values[call].any()]
        rows = [values[walk[position]].tobytes() for position in positions]
        index = b"CUBEX.INDEX" + struct.pack(f"{order}IHBI{len(rows)}I", 1, 0, 1, len(rows), *positions)
        if not self.compressed:
            return b"".join([b"CUBEX.DATA", *rows]), index
        packed = [zlib.compress(row) for row in rows]
        table, offset = [len(rows)], 0
        for number, stream in enumerate(packed):
            table += [number * len(rows[0]), offset, len(stream)]
            offset += len(stream)
        return b"".join([b"ZCUBEX.DATA", struct.pack(f"{order}{len(table)}Q", *table), *packed]), index

    def _anchor(self) -> Iterator[str]:
        yield '<?xml version="1.0" encoding="UTF-8"?>\n<cube version="4.7">\n'
        yield '<attr key="Creator" value="Score-P 8.4"/>\n<metrics>\n'
        for number, metric in enumerate(self.metrics):
            yield f'<metric id="{number}" type="{metric.layout}">\n'
            yield _fields(
                disp_name=metric.name, uniq_name=metric.name, dtype=metric.dtype, uom="", url="", descr=""
            )
            yield "</metric>\n"
        yield "</metrics>\n<program>\n"
        regions = {call.name: call for call in self.calls}
        numbers = {name: number for number, name in enumerate(regions)}
        for name, call in regions.items():
            yield f'<region id="{numbers[name]}" mod="solver.c" begin="{numbers[name] + 1}" end="-1">\n'
            yield _fields(
                name=name, mangled_name=name, paradigm=call.paradigm, role=call.role, url="", descr=""
            )
            yield "</region>\n"
        open_calls = [-1]
        for number, call in enumerate(self.calls):
            while open_calls[-1] != call.parent:
                open_calls.pop()
                yield "</cnode>\n"
            open_calls.append(number)
            yield f'<cnode id="{number}" calleeId="{numbers[call.name]}">\n'
        yield "</cnode>\n" * (len(open_calls) - 1) + "</program>\n"
        yield from self._system()
        yield "</cube>\n"

    def _system(self) -> Iterator[str]:
        yield '<system>\n<systemtreenode Id="0">\n' + _fields(name="machine cluster", class_="machine")
        for node, first in enumerate(range(0, self.ranks, self.ranks_per_node)):
            yield f'<systemtreenode Id="{node + 1}">\n' + _fields(name=f"node n{node}", class_="node")
            for rank in range(first, min(first + self.ranks_per_node, self.ranks)):
                yield f'<locationgroup Id="{rank}">\n' + _fields(
                    name=f"MPI Rank {rank}", rank=rank, type="process"
                )
                for thread in range(self.threads):
                    name = f"OMP thread {thread}" if thread else "Master thread"
                    yield _location(rank * self.threads + thread, name, thread, "thread")
                for stream in range(self.streams):
                    number = self.ranks * self.threads + rank * self.streams + stream
                    yield _location(number, f"CUDA[0:{stream}]", self.threads + stream, "gpu")
                yield "</locationgroup>\n"
            yield "</systemtreenode>\n"
        yield '</systemtreenode>\n<topologies>\n<cart name="Process x Thread" ndims="2">\n'
        yield f'<dim name="Process" size="{self.ranks}" periodic="false"/>\n'
        yield f'<dim name="Thread" size="{self.threads}" periodic="false"/>\n'
        for number in range(self.ranks * self.threads):
            yield f'<coord locId="{number}">{number // self.threads} {number % self.threads}</coord>\n'
        yield "</cart>\n</topologies>\n</system>\n"


def write_archive(path: Path, members: dict[str, bytes]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def _location(number: int, name: str, rank: int, kind: str) -> str:
    return f'<location Id="{number}">\n{_fields(name=name, rank=rank, type=kind)}</location>\n'


def _fields(**fields: object) -> str:
    tags = ((name.rstrip("_"), escape(str(value))) for name, value in fields.items())
    return "".join(f"<{tag}>{text}</{tag}>\n" for tag, text in tags)
