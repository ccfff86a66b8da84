"""Whether the runs that were given together are distinct runs of one program."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from popassess.core.kind import Kind
from popassess.core.point import Point
from popassess.core.record import Notice

_MIN_SHARED = 0.02  # of the time in named functions
_SAME = 1e-7  # two views of one run sum their times in different orders


def check_same_program(runs: Sequence[Point]) -> Iterator[Notice]:
    """`runs` are points of one run each. A study's own runs need no check, as it started each of them."""
    sent_in = [run for run in runs if not run.runs[0].context.job_id]
    yield from _strangers(sent_in)
    yield from _copies(sent_in)


def _strangers(runs: Sequence[Point]) -> Iterator[Notice]:
    """Tools name code differently, so each run is held against the best described of its own tool."""
    first_of: dict[str, Point] = {}
    for run in sorted(runs, key=lambda each: (not each.runs[0].program, not _functions(each))):
        first = first_of.setdefault(run.runs[0].tool, run)
        if evidence := _difference(first, run):
            yield Notice(
                code="different_programs",
                message=f"{first.runs[0].source} and {run.runs[0].source} {evidence}, so they may be "
                "different programs or builds. If so, means and scaling over them say nothing: assess each "
                "alone, and use `popassess compare`.",
            )
            return


def _difference(one: Point, other: Point) -> str:
    """Functions decide where both runs name some; otherwise the executables do."""
    ours, theirs = _functions(one), _functions(other)
    if ours and theirs:
        shared = ours.keys() & theirs.keys()
        overlap = max(sum(each[name] for name in shared) / sum(each.values()) for each in (ours, theirs))
        return "spend their time in different functions" if overlap < _MIN_SHARED else ""
    names = one.runs[0].program, other.runs[0].program
    stems = {re.sub(r"\d+", "", name) for name in names}  # a program may be built once for each size
    return f"ran {names[0]} and {names[1]}" if all(names) and len(stems) > 1 else ""


def _functions(run: Point) -> dict[str, float]:
    """Without placeholders such as `[application]`, or the root that is named after the executable."""
    return {
        region.name: region.time_s
        for region in run.regions
        if region.kind is Kind.USEFUL
        and region.name != run.runs[0].program
        and (region.name.startswith("[Loop") or not region.name.startswith(("[", "(")))
    }


def _copies(runs: Sequence[Point]) -> Iterator[Notice]:
    ordered = sorted(runs, key=lambda run: (run.ranks, run.threads, run.runtime_s or 0))
    for one, other in pairwise(ordered):
        if one.runs[0].source != other.runs[0].source and _is_same_run(one, other):
            yield Notice(
                code="same_run",
                message=f"{one.runs[0].source} and {other.runs[0].source} have the same times, so they are "
                "probably one run. It counts as two repeats, which makes the intervals too narrow. Give it "
                "once.",
            )


def _is_same_run(one: Point, other: Point) -> bool:
    ours, theirs = one.runs[0].quantities, other.runs[0].quantities
    shared = ours.keys() & theirs.keys()
    return (
        (one.ranks, one.threads) == (other.ranks, other.threads)
        and one.runs[0].shape_known
        and any(ours[quantity] for quantity in shared)
        and all(math.isclose(ours[quantity], theirs[quantity], rel_tol=_SAME) for quantity in shared)
    )
