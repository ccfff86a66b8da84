"""Which errors of the correctness checks are new, and which are fixed."""

from collections.abc import Callable, Iterator

from popassess.core.comparison import NEW_ERROR, UNFINISHED_CHECK
from popassess.core.correctness import TOOL_NAMES, Checked, Defect, DefectOutcome, error_list
from popassess.core.record import Notice

# Lines move between versions, and so do functions between files. Closer likenesses choose first.
_LIKENESSES: tuple[Callable[[Defect], object], ...] = (
    lambda each: (each.file, each.function, each.line),
    lambda each: (each.file, each.function),
    lambda each: (each.file, each.line),
    lambda each: each.function or each.file,
)


def defect_outcomes(old: Checked, new: Checked) -> tuple[DefectOutcome, ...]:
    order = ("new", "remains", "unknown", "fixed")
    return tuple(sorted(_outcomes(old, new), key=lambda outcome: order.index(outcome.status)))


def correctness_warnings(old: Checked, new: Checked) -> Iterator[Notice]:
    """An error counts unless the old side is known to have had it. An unfinished check could hide one."""
    outcomes = defect_outcomes(old, new)
    if errors := [each.defect for each in outcomes if each.in_new and each.status != "remains"]:
        message = f"The new assessment has {error_list(errors)}, which the old one does not show."
        yield Notice(code=NEW_ERROR, message=message)
    # A check that ends at a known error, such as a deadlock, has seen as much as the old one.
    ended = {each.defect.tool for each in outcomes if each.status == "remains"}
    ended &= {run.tool for run in old.incomplete}
    for run in new.incomplete:
        if run.tool not in ended:
            message = f"In the new assessment, {run.title} did not check the whole run: {run.remark}."
            yield Notice(code=UNFINISHED_CHECK, message=f"{message} A new error could go unseen.")


def _outcomes(old: Checked, new: Checked) -> Iterator[DefectOutcome]:
    gone, come = old.errors, new.errors
    for likeness in _LIKENESSES:
        for defect in list(come):
            alike = (
                each for each in gone if _sort(each) == _sort(defect) and likeness(each) == likeness(defect)
            )
            if earlier := next(alike, None):
                gone.remove(earlier)
                come.remove(defect)
                yield DefectOutcome(status="remains", defect=defect, in_new=True)
    for defect in come:
        reason = _why_not_seen(defect, new, old, "old")
        yield DefectOutcome(status="unknown" if reason else "new", defect=defect, in_new=True, reason=reason)
    for defect in gone:
        reason = _why_not_seen(defect, old, new, "new")
        yield DefectOutcome(
            status="unknown" if reason else "fixed", defect=defect, in_new=False, reason=reason
        )


def _sort(defect: Defect) -> tuple[str, ...]:
    """A deadlock has several calls, and any of them may be named first."""
    return defect.tool, defect.kind, defect.variable, "" if defect.kind == "deadlock" else defect.call


def _why_not_seen(defect: Defect, seen: Checked, other: Checked, side: str) -> str:
    """Why the defect's absence from the other side proves nothing."""
    tool = TOOL_NAMES[defect.tool]
    found_in = [run for run in seen.checks if run.tool == defect.tool]
    runs = [run for run in other.checks if run.tool == defect.tool]
    if not runs:
        return f"{tool} did not check the {side} version"
    if not all(run.complete for run in runs):
        return f"{tool} did not check the whole run of the {side} version"
    if {(run.ranks, run.threads) for run in runs} != {(run.ranks, run.threads) for run in found_in}:
        return f"{tool} checked the {side} version at another size"
    if {run.remark for run in runs} - {"", *(run.remark for run in found_in)}:
        return f"in the {side} version, {max(run.remark for run in runs)}"
    if defect.variants and not {run.variant for run in runs}.intersection(defect.variants):
        return f"the {side} version has no variant {defect.variants[0]}"
    return ""
