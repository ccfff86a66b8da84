"""Whether the runs that were given together are distinct runs of one program."""

import math
import re
from collections.abc import Iterator, Sequence

from popassess.core.kind import Kind
from popassess.core.point import Point
from popassess.core.record import Notice

_MIN_SHARED = 0.02  # of the time in named functions
_SAME = 1e-7  # two views of one run sum their times in different orders


def check_same_program(runs: Sequence[Point]) -> tuple[list[Point], list[Notice]]:
    """The runs without their copies and with those of another program in doubt, and the warnings.

    `runs` are points of one run each. A study's own runs need no check, as it started each of them.
    """
    sent_in = [run for run in runs if not run.runs[0].context.job_id]
    foreign, copies = dict(_other_programs(sent_in)), dict(_copies(sent_in))
    kept = [
        run.model_copy(update={"doubts": (*run.doubts, "different_programs")}) if id(run) in foreign else run
        for run in runs
        if id(run) not in copies
    ]
    return kept, [*list(foreign.values())[:1], *copies.values()]


def _other_programs(runs: Sequence[Point]) -> Iterator[tuple[int, Notice]]:
    """Tools name code differently, so each run is compared with the best described one of its own tool."""
    first_of: dict[str, Point] = {}
    for run in sorted(runs, key=lambda each: (not each.runs[0].program, not _functions(each), each.cores)):
        first = first_of.setdefault(run.runs[0].tool, run)
        if evidence := _difference(first, run):
            message = (
                f"{first.runs[0].source} and {run.runs[0].source} {evidence}, so they may be different "
                "programs or builds. If so, means and scaling over them say nothing: assess each alone, and "
                "use `popassess compare`."
            )
            yield id(run), Notice(code="different_programs", message=message)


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


def _copies(runs: Sequence[Point]) -> Iterator[tuple[int, Notice]]:
    """Of several views of one run, the one that gives most stays."""
    kept = None
    for run in sorted(runs, key=lambda run: (run.ranks, run.threads, run.runtime_s or 0)):
        if kept is None or kept.runs[0].source == run.runs[0].source or not _is_same_run(kept, run):
            kept = run
            continue
        kept, copy = sorted((kept, run), key=lambda each: -len(each.runs[0].quantities))
        message = (
            f"{kept.runs[0].source} and {copy.runs[0].source} have the same times, so they are taken for "
            "one run, which counts once."
        )
        yield id(copy), Notice(code="same_run", message=message)


def _is_same_run(one: Point, other: Point) -> bool:
    ours, theirs = one.runs[0].quantities, other.runs[0].quantities
    shared = ours.keys() & theirs.keys()
    return (
        (one.ranks, one.threads) == (other.ranks, other.threads)
        and one.runs[0].shape_known
        and any(ours[quantity] for quantity in shared)
        and all(math.isclose(ours[quantity], theirs[quantity], rel_tol=_SAME) for quantity in shared)
    )
