"""Ranks, places and times in words, each of bounded length."""

import signal
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from popassess.collector.symbol_table import Source
from popassess.core.ranges import rank_list
from popassess.profiles.builtin.hangs.stands import UNKNOWN, Place

_MAX_CALLERS = 2
_MAX_NAME = 100


def ranks_text(ranks: Collection[int]) -> str:
    known = set(ranks) - {UNKNOWN}
    return rank_list(known) if known else "a rank that left no record"


def verb(ranks: Collection[object], singular: str, plural: str) -> str:
    return singular if len(ranks) == 1 else plural


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def source_text(source: Source) -> str:
    name = source.function if len(source.function) <= _MAX_NAME else f"{source.function[:_MAX_NAME]}..."
    return (
        f"{name} ({PurePosixPath(source.file).name}:{source.line})" if source.file and source.line else name
    )


def place_text(place: Place, *, has_callers: bool = False) -> str:
    """Such as `in exchange (halo.c:12)`, after a blank; empty if it is not known."""
    if not place.stack:
        return ""
    callers = ", from ".join(map(source_text, place.stack[1 : 1 + _MAX_CALLERS * has_callers]))
    return f" in {source_text(place.stack[0])}" + (f", called from {callers}" if callers else "")


def duration(seconds: float) -> str:
    if seconds >= 600:
        return f"{seconds / 60:,.0f} min"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{max(seconds, 0.1):.1f} s"


def signal_text(number: int) -> str:
    return signal.Signals(number).name if number in tuple(signal.Signals) else f"signal {number}"
