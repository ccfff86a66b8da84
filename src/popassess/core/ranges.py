"""Sets of ranks or CPUs, written briefly."""

from collections.abc import Iterable
from itertools import groupby

_MAX_RANGES = 6


def consecutive(numbers: Iterable[int]) -> list[list[int]]:
    """In order, and cut at each gap."""
    runs = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in runs]


def rank_list(ranks: Iterable[int]) -> str:
    """Such as `ranks 0-2, 5`, and never much longer."""
    runs = consecutive(ranks)
    count = sum(map(len, runs))
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    if len(parts) > _MAX_RANGES:
        return f"ranks {', '.join(parts[: _MAX_RANGES - 2])}, ..., {parts[-1]} ({count:,} in all)"
    return f"{'rank' if count == 1 else 'ranks'} {', '.join(parts)}"
