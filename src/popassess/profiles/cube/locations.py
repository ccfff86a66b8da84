"""A location group's list of threads and accelerator streams.

Ranks list the same locations under other numbers, so each distinct list is parsed only once.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from popassess.profiles.cube import limits
from popassess.profiles.cube.limits import DamageError, require_within

_STREAMS = ("gpu", "accelerator stream")
_LOCATION = re.compile(rb'<location Id="(\d{1,9})"')
_STREAM_NAME = re.compile(r"(\w+)\[(\d+):\d+\].*")
_HARDWARE_KEY = re.compile(r"PCI .*|.*UUID")
MALFORMED = "its system tree is malformed"


@dataclass(frozen=True)
class Stream:
    place: int
    device: str
    address: tuple[str, ...]  # of the device, if it is stated


@dataclass(frozen=True)
class Members:
    """A group's locations, by their places in its list."""

    count: int
    template: bytes  # the list, with %d for each id
    threads: list[int]  # in the order of their numbers
    streams: list[Stream]


class LocationLists:
    """Reads each group's list of locations."""

    def __init__(self) -> None:
        self._parse = cache(_parse_members)
        self._last: Members | None = None

    def read(self, text: bytes) -> tuple[Sequence[int], Members]:
        """The locations' ids, and what they are."""
        if self._last and (first := _LOCATION.search(text)):  # most lists are the last one, counted on
            ids = range(int(first[1]), int(first[1]) + self._last.count)
            if self._last.template % tuple(ids) == text:
                return ids, self._last
        pieces = _LOCATION.split(text)
        self._last = self._parse(tuple(pieces[::2]))
        return list(map(int, pieces[1::2])), self._last


def only_threads(text: bytes) -> Members | None:
    """A list of locations, if it is sound and has threads and no streams."""
    with suppress(DamageError):
        _, members = LocationLists().read(text)
        return members if members.threads and not members.streams else None
    return None


def _parse_members(pieces: tuple[bytes, ...]) -> Members:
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
        raise DamageError(MALFORMED) from error
    if len(locations) != len(pieces) - 1 or not set(kinds) <= {"thread", "metric", *_STREAMS}:
        raise DamageError(MALFORMED)
    return Members(
        count=len(locations),
        template=b'<location Id="%d"'.join(piece.replace(b"%", b"%%") for piece in pieces),
        threads=sorted(numbers, key=numbers.__getitem__),
        streams=[_stream(place, locations[place]) for place, kind in enumerate(kinds) if kind in _STREAMS],
    )


def _stream(place: int, location: Element) -> Stream:
    hardware = (item for item in location.iterfind("attr") if _HARDWARE_KEY.fullmatch(item.get("key", "")))
    device = _STREAM_NAME.sub(r"\1 \2", location.findtext("name", ""))
    return Stream(place, device, tuple(item.get("value", "") for item in hardware))
