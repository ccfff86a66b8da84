"""The system tree of anchor.xml: hosts, ranks, threads and accelerator streams.

It is nearly all of a large anchor, and building XML elements for it would take longer than all other work
together. But ranks list the same locations under other numbers, so each distinct list is parsed only once.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from html import unescape
from itertools import chain
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from popassess.core.arrays import Ints
from popassess.profiles.cube import limits
from popassess.profiles.cube.limits import DamageError, require_within

_STRUCTURE = re.compile(
    rb"<(?:/systemtreenode>|(?:systemtreenode|locationgroup)\s[^<>]*>\s*(?:<attr\s[^<>]*>\s*)*+"
    rb"<name>(?P<name>[^<]*)</name>\s*"
    rb"(?:<class>(?P<class>[^<]*)</class>|"
    rb"<rank>\s*(?P<rank>\d{1,9})\s*</rank>\s*<type>(?P<type>[^<]*)</type>))"
)
_NEXT_MACHINE = re.compile(rb"\s*<systemtreenode\s")
_STREAMS = ("gpu", "accelerator stream")
_LOCATION = re.compile(rb'<location Id="(\d{1,9})"')
_MPI_RANK = re.compile(rb"(?:MPI )?Rank (\d{1,9})")
_STREAM_NAME = re.compile(r"(\w+)\[(\d+):\d+\].*")
_HARDWARE_KEY = re.compile(r"PCI .*|.*UUID")
_MALFORMED = "its system tree is malformed"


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


@dataclass(frozen=True)
class _Stream:
    place: int
    device: str
    address: tuple[str, ...]  # of the device, if it is stated


@dataclass(frozen=True)
class _Members:
    """A group's locations, by their places in its list."""

    count: int
    template: bytes  # the list, with %d for each id
    threads: list[int]  # in the order of their numbers
    streams: list[_Stream]


class _Lists:
    """Reads each group's list of locations."""

    def __init__(self) -> None:
        self._parse = cache(_parse_members)
        self._last: _Members | None = None

    def read(self, text: bytes) -> tuple[Sequence[int], _Members]:
        """The locations' ids, and what they are."""
        if self._last and (first := _LOCATION.search(text)):  # most lists are the last one, counted on
            ids = range(int(first[1]), int(first[1]) + self._last.count)
            if self._last.template % tuple(ids) == text:
                return ids, self._last
        pieces = _LOCATION.split(text)
        self._last = self._parse(tuple(pieces[::2]))
        return list(map(int, pieces[1::2])), self._last


def parse_system(xml: bytes, start: int) -> System:
    if len(xml) > limits.LOCATIONS * len(b"<location "):  # a shorter text cannot hold too many
        require_within(xml.count(b"<location ", start), limits.LOCATIONS, "locations")
    lists = _Lists()
    ids: list[Sequence[int]] = []
    count = 0
    # By rank. A tuple for each rank would keep the garbage collector busy.
    host_of: dict[int, _Node] = {}
    first_of: dict[int, int] = {}  # its place among all ids
    threads_of: dict[int, list[int]] = {}
    streams: dict[tuple[_Node, object], tuple[str, list[int]]] = {}  # by host and device: name, locations
    for node, group, body in _groups(xml, start):
        host = node.host or node
        listed, members = lists.read(body)
        ids.append(listed)
        if members.threads and group["type"] == b"process":
            named = _MPI_RANK.fullmatch(group["name"])  # devices take numbers too, so the name knows best
            rank = int(named[1] if named else group["rank"])
            if rank in host_of:
                raise DamageError("its system tree defines a rank twice")
            host_of[rank], first_of[rank], threads_of[rank] = host, count, members.threads
        count += len(listed)
        for stream in members.streams:
            identity, name = _device_of(stream, node, group["rank"])
            streams.setdefault((host, identity), (name, []))[1].append(listed[stream.place])
    if not host_of:
        raise DamageError("its system tree has no CPU threads")
    location = np.fromiter(chain.from_iterable(ids), np.int64, count)
    if not np.array_equal(np.sort(location), np.arange(count)):
        raise DamageError("locations in its system tree are missing or defined twice")

    ranks = sorted(host_of)
    hosts, firsts = [host_of[rank] for rank in ranks], [first_of[rank] for rank in ranks]
    threads = [threads_of[rank] for rank in ranks]
    sizes = np.array([len(places) for places in threads])
    places = np.fromiter(chain.from_iterable(threads), np.int64)
    distinct = list(dict.fromkeys([*hosts, *(host for host, _ in streams)]))
    host_names = dict(zip(distinct, _numbered([host.name for host in distinct]), strict=True))
    device_names = _numbered([f"{name} on {host_names[host]}" for (host, _), (name, _) in streams.items()])
    return System(
        locations=count,
        columns=location[np.repeat(firsts, sizes) + places],
        rank=np.repeat(np.arange(len(sizes)), sizes),
        thread=np.arange(len(places)) - np.repeat(np.cumsum(sizes) - sizes, sizes),
        hosts=tuple(host_names[host] for host in hosts),
        devices=dict(zip(device_names, (columns for _, columns in streams.values()), strict=True)),
    )


def _groups(xml: bytes, position: int) -> Iterator[tuple[_Node, re.Match[bytes], bytes]]:
    """Each location group's node, its opening tags and the rest of it."""
    node: _Node | None = None
    for _ in range(3 * limits.LOCATIONS):  # a rank, with the two tags of a node of its own
        tag = _STRUCTURE.search(xml, position)
        if tag is None or xml.find(b"<location", position, tag.start()) >= 0:
            raise DamageError(_MALFORMED)
        position = tag.end()
        if tag["class"] is not None:
            category = _text(tag["class"])
            host = node and (node if node.category == "node" else node.host)
            node = _Node(_text(tag["name"]).removeprefix(f"{category} "), category, node, host)
        elif node is None:
            raise DamageError(_MALFORMED)
        elif tag["name"] is None:
            node = node.parent
            if node is None and not _NEXT_MACHINE.match(xml, position):
                return
        else:
            end = xml.find(b"</locationgroup>", position)
            if end < 0:
                raise DamageError(_MALFORMED)
            yield node, tag, xml[position:end]
            position = end
    require_within(limits.LOCATIONS + 1, limits.LOCATIONS, "locations")


def _parse_members(pieces: tuple[bytes, ...]) -> _Members:
    """`pieces` is a group's list of locations, cut at their ids."""
    text = b"<location".join(pieces)
    require_within(text.count(b"<") - text.count(b"</"), limits.XML_ELEMENTS, "XML elements")
    try:
        locations = ElementTree.fromstring(f"<group>{text.decode('utf-8', 'replace')}</group>").findall(
            "location"
        )
        kinds = [location.findtext("type", "").strip() for location in locations]
        numbers = {
            place: int(locations[place].findtext("rank", ""))
            for place, kind in enumerate(kinds)
            if kind == "thread"
        }
    except (ElementTree.ParseError, ValueError) as error:
        raise DamageError(_MALFORMED) from error
    if len(locations) != len(pieces) - 1 or not set(kinds) <= {"thread", "metric", *_STREAMS}:
        raise DamageError(_MALFORMED)
    return _Members(
        count=len(locations),
        template=b'<location Id="%d"'.join(piece.replace(b"%", b"%%") for piece in pieces),
        threads=sorted(numbers, key=numbers.__getitem__),
        streams=[_stream(place, locations[place]) for place, kind in enumerate(kinds) if kind in _STREAMS],
    )


def _stream(place: int, location: Element) -> _Stream:
    hardware = (item for item in location.iterfind("attr") if _HARDWARE_KEY.fullmatch(item.get("key", "")))
    device = _STREAM_NAME.sub(r"\1 \2", location.findtext("name", ""))
    return _Stream(place, device, tuple(item.get("value", "") for item in hardware))


def _device_of(stream: _Stream, node: _Node, group: bytes) -> tuple[object, str]:
    """What tells the stream's device from the others of its host, and the device's name."""
    if "device" in node.category.lower():  # Score-P 8 and later
        return node, node.name
    # A device's number is private to the process, unlike its address.
    return stream.address or (group, stream.device), stream.device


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
