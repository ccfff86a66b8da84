"""The system tree of anchor.xml: hosts, ranks, threads and accelerator streams.

It is nearly all of a large anchor, and building XML elements for it would take longer than all other work
together. So its tags are matched as text, and ranks that are alike are read all at once.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints
from popassess.profiles.cube import limits
from popassess.profiles.cube.alike import GROUP_END, AlikeRanks, find_alike
from popassess.profiles.cube.limits import DamageError, require_within
from popassess.profiles.cube.locations import MALFORMED, LocationLists, Stream, only_threads

_STRUCTURE = re.compile(
    rb"<(?:/systemtreenode>|(?:systemtreenode|locationgroup)\s[^<>]*>\s*(?:<attr\s[^<>]*>\s*)*+"
    rb"<name>(?P<name>[^<]*)</name>\s*"
    rb"(?:<class>(?P<class>[^<]*)</class>\s*|"
    rb"<rank>\s*(?P<rank>\d{1,9})\s*</rank>\s*<type>(?P<type>[^<]*)</type>))"
)
_NEXT_NODE = re.compile(
    rb"\s*</systemtreenode>\s*<systemtreenode\s[^<>]*>\s*<name>([^<]*)</name>\s*<class>([^<]*)</class>\s*"
)
_NEXT_MACHINE = re.compile(rb"\s*<systemtreenode\s")
_MPI_RANK = re.compile(rb"(?:MPI )?Rank (\d{1,9})")


@dataclass(frozen=True)
class System:
    locations: int
    columns: Ints  # the location of each CPU thread, by rank and then by thread
    rank: Ints
    thread: Ints
    hosts: tuple[str, ...]  # by rank
    devices: dict[str, list[int]]  # the locations of each device's streams


@dataclass(eq=False, slots=True)
class _Node:
    name: str
    category: str
    parent: "_Node | None"
    host: "_Node | None"  # the enclosing compute node


class _Groups:
    """What the location groups hold, in any order."""

    def __init__(self, alike: list[AlikeRanks]) -> None:
        self._lists = LocationLists()
        self._alike = [(each, members) for each in alike if (members := only_threads(each.model))]
        self.series_ends = {start: end for each, _ in self._alike for start, end in each.spans}
        self.series_hosts: dict[int, _Node] = {}
        # By host and device: its name and locations.
        self.streams: dict[tuple[_Node, object], tuple[str, list[int]]] = {}
        # A tuple for each rank would keep the garbage collector busy.
        self._ids: list[int] = []
        self._ranks: list[int] = []
        self._hosts: list[_Node] = []
        self._sizes: list[int] = []
        self._columns: list[int] = []

    def add(self, node: _Node, group: re.Match[bytes], body: bytes) -> None:
        host = node.host or node
        listed, members = self._lists.read(body)
        self._ids += listed
        if members.threads and group["type"] == b"process":
            named = _MPI_RANK.fullmatch(group["name"])  # devices take numbers too, so the name knows best
            self._ranks.append(int(named[1] if named else group["rank"]))
            self._hosts.append(host)
            self._sizes.append(len(members.threads))
            self._columns += [listed[place] for place in members.threads]
        for stream in members.streams:
            identity, name = _device_of(stream, node, group["rank"])
            self.streams.setdefault((host, identity), (name, []))[1].append(listed[stream.place])

    def arrays(self) -> Iterator[tuple[NDArray[Any], ...]]:
        """In parts: all locations; each rank's number, host and count of threads; their locations."""
        lists = (self._ids, self._ranks, self._sizes, self._columns)
        ids, ranks, sizes, columns = (np.array(each, np.int64) for each in lists)
        yield ids, ranks, np.fromiter(self._hosts, object), sizes, columns
        for alike, members in self._alike:
            hosts = np.fromiter((self.series_hosts.get(start) for start, _ in alike.spans), object)
            met = hosts.astype(bool)[alike.series]
            ids, ranks = alike.ids[met], alike.rank[met]
            sizes = np.full(len(ranks), len(members.threads))
            yield ids.ravel(), ranks, hosts[alike.series[met]], sizes, ids[:, members.threads].ravel()


def parse_system(xml: bytes, start: int) -> System:
    if len(xml) > limits.LOCATIONS * len(b"<location "):  # a shorter text cannot hold too many
        require_within(xml.count(b"<location ", start), limits.LOCATIONS, "locations")
    groups = _Groups(list(find_alike(xml, start)))
    _walk(xml, start, groups)
    ids, ranks, hosts, sizes, columns = map(np.concatenate, zip(*groups.arrays(), strict=True))
    if not len(ranks):
        raise DamageError("its system tree has no CPU threads")
    order = np.argsort(ranks, kind="stable")
    if not np.diff(ranks[order]).all():
        raise DamageError("its system tree defines a rank twice")
    if ids.max() != len(ids) - 1 or not np.bincount(ids).all():
        raise DamageError("locations in its system tree are missing or defined twice")

    firsts, hosts, sizes = (np.cumsum(sizes) - sizes)[order], hosts[order].tolist(), sizes[order]
    thread = np.arange(len(columns)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    streams = groups.streams
    distinct = list(dict.fromkeys([*hosts, *(host for host, _ in streams)]))
    host_names = dict(zip(distinct, _numbered([host.name for host in distinct]), strict=True))
    device_names = _numbered([f"{name} on {host_names[host]}" for (host, _), (name, _) in streams.items()])
    return System(
        locations=len(ids),
        columns=columns[np.repeat(firsts, sizes) + thread],
        rank=np.repeat(np.arange(len(sizes)), sizes),
        thread=thread,
        hosts=tuple(map(host_names.__getitem__, hosts)),
        devices=dict(zip(device_names, (columns for _, columns in streams.values()), strict=True)),
    )


def _walk(xml: bytes, position: int, groups: _Groups) -> None:
    """Gives each location group, or series of ranks that are alike, the node in which it lies."""
    node: _Node | None = None
    for _ in range(3 * limits.LOCATIONS):  # a rank, with the two tags of a node of its own
        while node and (end := groups.series_ends.get(position)):
            groups.series_hosts[position] = node.host or node
            position = end
            if sibling := _NEXT_NODE.match(xml, end):  # nearly always, and quicker than two tags
                node, position = _node(sibling[1], sibling[2], node.parent), sibling.end()
        tag = _STRUCTURE.search(xml, position)
        if tag is None or xml.find(b"<location", position, tag.start()) >= 0:
            raise DamageError(MALFORMED)
        position = tag.end()
        if tag["class"] is not None:
            node = _node(tag["name"], tag["class"], node)
        elif node is None:
            raise DamageError(MALFORMED)
        elif tag["name"] is None:
            node = node.parent
            if node is None and not _NEXT_MACHINE.match(xml, position):
                return
        elif tag.start() in groups.series_ends:
            position = tag.start()
        else:
            end = xml.find(GROUP_END, position)
            if end < 0:
                raise DamageError(MALFORMED)
            groups.add(node, tag, xml[position:end])
            position = end
    require_within(limits.LOCATIONS + 1, limits.LOCATIONS, "locations")


def _node(name: bytes, class_: bytes, parent: _Node | None) -> _Node:
    category = _text(class_)
    host = parent and (parent if parent.category == "node" else parent.host)
    return _Node(_text(name).removeprefix(f"{category} "), category, parent, host)


def _device_of(stream: Stream, node: _Node, group: bytes) -> tuple[object, str]:
    """What tells the stream's device from the others of its host, and the device's name."""
    if "device" in node.category.lower():  # Score-P 8 and later
        return node, node.name
    # A device's number is private to the process, unlike its address.
    return stream.address or (group, stream.device), stream.device


def _numbered(names: list[str]) -> list[str]:
    """The names made distinct: a Blue Gene's node cards, for one, are numbered within their board."""
    uses = Counter(names)
    if len(uses) == len(names):
        return names
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} #{seen[name]}")
    return distinct


def _text(raw: bytes) -> str:
    return unescape(raw.decode("utf-8", "replace")).strip()
