"""The system tree of anchor.xml: hosts, ranks, threads and accelerator streams.

It is nearly all of a large anchor, and building XML elements for it would take longer than all other work
together. So it is scanned with patterns, and every opening tag must be accounted for.
"""

import re
from collections import Counter
from dataclasses import dataclass
from html import unescape

import numpy as np

from ...core.profile import Ints
from . import limits
from .limits import DamageError, require_within

_ATTRIBUTES = rb"(?:<attr\s[^<>]*>\s*)*+"
_NAME = _ATTRIBUTES + rb"<name>(?P<name>[^<]*)</name>\s*"
_RANK = rb"<rank>\s*(\d{1,9})\s*</rank>\s*"
_STRUCTURE = re.compile(
    rb"</systemtreenode>|<(?:systemtreenode|locationgroup)\s[^<>]*>\s*"
    + _NAME
    + rb"(?:<class>(?P<class>[^<]*)</class>|"
    + _RANK.replace(rb"(\d", rb"(?P<rank>\d")
    + rb"<type>(?P<type>[^<]*)</type>)"
)
_LOCATION_START = rb'<location\s+[Ii]d="(\d{1,9})"\s*>\s*' + _ATTRIBUTES
_THREAD = re.compile(_LOCATION_START + rb"<name>[^<]*</name>\s*" + _RANK + rb"<type>thread</type>")
_OTHER_LOCATION = re.compile(
    _LOCATION_START
    + rb"<name>(?P<name>[^<]*)</name>\s*"
    + _RANK
    + rb"<type>(?!thread<)(?P<type>[^<]*)</type>\s*"
    + _ATTRIBUTES
)
_HARDWARE_ID = re.compile(rb'<attr key="(?:PCI [^"]*|[^"]*UUID)" value="([^"]*)"')
_MPI_RANK = re.compile(rb"(?:MPI )?Rank (\d{1,9})")
_STREAM_NAME = re.compile(r"(\w+)\[(\d+):\d+\].*")


@dataclass(frozen=True)
class System:
    locations: int
    columns: Ints  # the location of each CPU thread, by rank and then by thread
    rank: Ints
    thread: Ints
    hosts: tuple[str, ...]  # by rank
    devices: dict[str, list[int]]  # the locations of each device's streams


@dataclass(frozen=True, eq=False)
class _Node:
    name: str
    category: str
    parent: "_Node | None"
    host: "_Node | None"  # the enclosing compute node


def parse_system(xml: bytes, start: int) -> System:
    locations = xml.count(b"<location ", start)
    require_within(locations, limits.LOCATIONS, "locations")
    require_within(xml.count(b"<systemtreenode ", start), limits.LOCATIONS, "system tree nodes")
    processes: list[tuple[int, _Node, int]] = []  # rank, host, threads
    numbers: list[bytes] = []  # each thread's location and number, in turn
    others: list[int] = []
    streams: dict[tuple[_Node, object], tuple[str, list[int]]] = {}
    node: _Node | None = None
    position = start
    while tag := _STRUCTURE.search(xml, position):
        position = tag.end()
        if tag["name"] is None:
            node = node.parent if node else None
            continue
        if tag["class"] is not None:
            node = _enter(node, _text(tag["name"]), _text(tag["class"]))
            continue
        end = xml.find(b"</locationgroup>", position)
        if node is None or end < 0:
            raise DamageError("its system tree is malformed")
        threads = _THREAD.findall(xml, position, end) if tag["type"] == b"process" else []
        if threads:
            named = _MPI_RANK.fullmatch(tag["name"])  # devices take numbers too, so the name knows best
            processes.append((int(named[1] if named else tag["rank"]), node.host or node, len(threads)))
            numbers.append(b" ".join(map(b" ".join, threads)))
        if len(threads) < xml.count(b"<location ", position, end):
            for other in _OTHER_LOCATION.finditer(xml, position, end):
                others.append(int(other[1]))
                if other["type"] in (b"gpu", b"accelerator stream"):
                    identity, name = _device_of(other, node, int(tag["rank"]))
                    streams.setdefault((node.host or node, identity), (name, []))[1].append(int(other[1]))
        position = end
    if not processes:
        raise DamageError("its system tree has no CPU threads")

    location, number = np.array(b" ".join(numbers).split()).astype(np.int64).reshape(-1, 2).T
    if not np.array_equal(np.sort(np.append(location, others)), np.arange(locations)):
        raise DamageError("the locations in its system tree are malformed, missing or defined twice")
    ranks, hosts, sizes = zip(*processes, strict=True)
    if len(set(ranks)) < len(ranks):
        raise DamageError("its system tree defines a rank twice")
    by_rank = np.argsort(ranks)
    order = np.lexsort((number, np.repeat(ranks, sizes)))
    sorted_sizes = np.array(sizes, dtype=np.int64)[by_rank]
    host_names = _host_names([*hosts, *(host for host, _ in streams)])
    return System(
        locations=locations,
        columns=location[order],
        rank=np.repeat(np.arange(len(ranks)), sorted_sizes),
        thread=np.arange(len(order)) - np.repeat(np.cumsum(sorted_sizes) - sorted_sizes, sorted_sizes),
        hosts=tuple(host_names[hosts[process]] for process in by_rank),
        devices=dict(
            zip(
                _numbered([f"{name} on {host_names[host]}" for (host, _), (name, _) in streams.items()]),
                (columns for _, columns in streams.values()),
                strict=True,
            )
        ),
    )


def _enter(parent: _Node | None, name: str, category: str) -> _Node:
    host = parent and (parent if parent.category == "node" else parent.host)
    return _Node(name.removeprefix(f"{category} "), category, parent, host)


def _device_of(stream: re.Match[bytes], node: _Node, group: int) -> tuple[object, str]:
    """What tells the stream's device from the others of its host, and the device's name."""
    if "device" in node.category.lower():  # Score-P 8 and later
        return node, node.name
    name = _STREAM_NAME.sub(r"\1 \2", _text(stream["name"]))
    # A device's number is private to the process, unlike its address.
    return tuple(_HARDWARE_ID.findall(stream[0])) or (group, name), name


def _host_names(hosts: list[_Node]) -> dict[_Node, str]:
    distinct = list(dict.fromkeys(hosts))
    return dict(zip(distinct, _numbered([host.name for host in distinct]), strict=True))


def _numbered(names: list[str]) -> list[str]:
    """The names made distinct: a Blue Gene's node cards, for one, are numbered within their board."""
    uses = Counter(names)
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} #{seen[name]}")
    return distinct


def _text(raw: bytes) -> str:
    return unescape(raw.decode("utf-8", "replace")).strip()
