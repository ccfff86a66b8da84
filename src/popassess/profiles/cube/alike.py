"""Finds the ranks of a system tree whose XML differs only in its numbers, and reads them all at once.

Every byte of such a rank is compared with its model's. What does not fit is left to the caller.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints

Mask = NDArray[np.bool_]

GROUP_END = b"</locationgroup>"
_GROUP = b'<locationgroup Id="'
_LOCATION_ID = re.compile(rb'(?<=<location Id=")\d{1,9}(?=")')
_RANK_HEAD = re.compile(
    rb'(<locationgroup Id=")\d+(">\s*<name>(?:MPI )?Rank )\d+(</name>\s*<rank>)\d+'
    rb"(</rank>\s*<type>process</type>)"
)
_MIN_RANKS = 200  # fewer are read faster one by one
_MAX_MODELS = 4
_MAX_DIGITS = 9
_MAX_INDENT = 256
_CHUNK_BYTES = 1 << 19
_BATCH = 2048  # ranks, whose text stays in the processor's cache


@dataclass(frozen=True)
class AlikeRanks:
    """In the order of the text. A series is a number of them with nothing but blanks in between."""

    model: bytes  # the list of locations of one of them
    rank: Ints
    ids: Ints  # of the locations: a row for each rank
    series: Ints  # of each rank
    spans: list[tuple[int, int]]  # of each series in the text


def find_alike(xml: bytes, position: int) -> Iterator[AlikeRanks]:
    if len(xml) < _MIN_RANKS * len(_GROUP):
        return
    starts = _group_starts(xml, position)
    for attempt in range(_MAX_MODELS):
        if len(starts) < _MIN_RANKS:
            return
        # The first rank often has something of its own, and groups of other kinds come last or in between.
        model = int(starts[len(starts) // 3 + attempt])
        head, end = _RANK_HEAD.match(xml, model), xml.find(GROUP_END, model)
        if head and 0 < (end - model) * len(starts) < 4 * len(xml):  # no work out of all proportion
            alike, starts = _like(xml, starts, head, xml[head.end() : end])
            yield alike


def _group_starts(xml: bytes, position: int) -> Ints:
    text, rare = np.frombuffer(xml, np.uint8), _GROUP.index(b"g")
    starts = [np.empty(0, np.int64)]
    for first in range(position, len(xml), _CHUNK_BYTES):
        found = first + np.flatnonzero(text[first + rare : first + rare + _CHUNK_BYTES] == _GROUP[rare])
        found = found[text[found] == _GROUP[0]]
        starts.append(found[_holds(xml, found, _GROUP)[0]])
    return np.concatenate(starts)


def _like(xml: bytes, starts: Ints, head: re.Match[bytes], model: bytes) -> tuple[AlikeRanks, Ints]:
    """The groups that are like the one at `head`, and where the others start."""
    before = xml[max(head.start() - _MAX_INDENT, 0) : head.start()]
    indent = before[len(before.rstrip()) :]
    first, *further = _LOCATION_ID.split(head[4] + model + GROUP_END)
    literals = [indent + head[1], head[2], head[3], first, *further]
    batches = np.split(starts - len(indent), range(_BATCH, len(starts), _BATCH))
    fit, numbers, ends = map(np.concatenate, zip(*(_read(xml, at, literals) for at in batches), strict=True))

    begins = starts[fit]
    is_first = begins - len(indent) != np.roll(ends, 1)
    spans = zip(begins[is_first].tolist(), ends[np.roll(is_first, -1)].tolist(), strict=True)
    rank, ids = numbers[:, 1], numbers[:, 3:]  # the others are the group's id and its <rank>
    return AlikeRanks(model, rank, ids, np.cumsum(is_first) - 1, list(spans)), starts[~fit]


def _read(xml: bytes, at: Ints, literals: list[bytes]) -> tuple[Mask, NDArray[np.int32], Ints]:
    """Which places hold the literals with a number between each two, their numbers, and where they end."""
    fit, numbers = np.ones(len(at), bool), np.zeros((len(literals) - 1, len(at)), np.int32)
    for literal, number in zip(literals, numbers, strict=False):
        goes_on, following = _holds(xml, at, literal)
        digits = np.subtract(following.T, ord("0"), order="C")  # other characters wrap round past 9
        fit &= goes_on & (digits[0] < 10)
        at = at + len(literal)
        for digit in digits:
            goes_on &= digit < 10
            if not goes_on.any():
                break
            np.copyto(number, 10 * number + digit, where=goes_on)
            at += goes_on
    fit &= _holds(xml, at, literals[-1])[0]
    return fit, numbers.T[fit], at[fit] + len(literals[-1])


def _holds(xml: bytes, at: Ints, literal: bytes) -> tuple[Mask, NDArray[np.uint8]]:
    """Whether each place holds the literal, and the few bytes that follow there."""
    width = len(literal) + _MAX_DIGITS
    last = len(xml) - width
    windows = np.ndarray(last + 1, f"V{width}", xml, strides=1)
    inside = at.clip(0, last)
    found, holds = windows[inside].view(np.uint8).reshape(-1, width), inside == at
    heads = found[:, : len(literal)]
    if heads.tobytes() != literal * len(at):
        holds &= (heads == np.frombuffer(literal, np.uint8)).all(axis=1)
    return holds, found[:, len(literal) :]
