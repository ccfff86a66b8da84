"""Whether a new assessment is slower or less correct than the earlier ones of its code, case and machine."""

from collections.abc import Iterator, Sequence

from popassess.core.assessment import Assessment
from popassess.core.correctness import error_list
from popassess.history import Filter, History
from popassess.metrics.comparison import NothingInCommonError, compare


def regression_in(new: Assessment, key: str, threshold: float) -> str | None:
    """Describe a slow-down or a new error, or else what could hide one.

    Steps too small to count add up, so it is measured from the last change as well as from the previous run.
    """
    with History.open() as history:
        same = history.entries(Filter(code=new.code, case=new.case, machine=new.machine), order="oldest")
        earlier = [entry.id for entry in same if entry.id != key]
        if not earlier:
            errors = new.checked.errors
            return f"Its first assessment has {error_list(errors)}." if errors else None
        previous = earlier[-1]
        baselines = [previous, _last_change(history, earlier, threshold), *_last_sound(history, earlier, new)]
        reports: list[tuple[bool, str]] = []
        for old in dict.fromkeys(baselines):
            try:
                comparison = compare(history.get(old), new, threshold=threshold)
            except NothingInCommonError:
                if old == previous:
                    raise
                continue
            is_slower = comparison.verdict == "regression"
            # A point that has gone is reported once, against the previous run.
            if is_slower or (old == previous and not comparison.passes):
                when = history.entry(old).recorded_at.astimezone()
                lines = [
                    comparison.summary,
                    *(warning.message for warning in comparison.warnings),
                    f"That is against the assessment of {when:%Y-%m-%d}.",
                    f"For the details: popassess compare {old} {key}",
                ]
                reports.append((is_slower, "\n".join(lines)))
    return max(reports, key=lambda report: report[0])[1] if reports else None


def _last_sound(history: History, keys: Sequence[str], new: Assessment) -> Iterator[str]:
    """For each point, the latest that timed it beyond doubt. A point may come back slower after a gap."""
    wanted = _sound_points(new)
    for key in reversed(keys):
        if not wanted:
            return
        if found := wanted & _sound_points(history.get(key)):
            wanted -= found
            yield key


def _sound_points(assessment: Assessment) -> set[str]:
    return {point.label for point in assessment.points if point.runtime_s and not point.doubts}


def _last_change(history: History, keys: Sequence[str], threshold: float) -> str:
    """The latest of these that was reported as slower, was faster, or measured other points."""
    level = previous = history.get(keys[0])
    found = keys[0]
    for key in keys[1:]:
        this = history.get(key)
        if _differs(level, this, threshold) or _differs(previous, this, threshold):
            found, level = key, this
        previous = this
    return found


def _differs(old: Assessment, new: Assessment, threshold: float) -> bool:
    try:
        return compare(old, new, threshold=threshold).verdict in ("regression", "improvement")
    except NothingInCommonError:
        return True
