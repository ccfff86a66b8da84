"""The verdict and its method as sentences, which the terminal, the PDF and the mail share."""

from collections.abc import Sequence

from popassess.core.comparison import ChangeCause, PointChange, UnjudgedPoint, Verdict
from popassess.metrics.comparison.gate import RISK


def summary(verdict: Verdict, lead: PointChange, unjudged: Sequence[UnjudgedPoint]) -> str:
    sentences = [_change(verdict, lead)]
    for reason in dict.fromkeys(each.reason for each in unjudged):
        points = [each.point for each in unjudged if each.reason == reason]
        subject = "it" if len(points) == 1 else "each"
        sentences.append(f"{', '.join(points)} cannot be judged: {subject} {reason}.")
    return " ".join(sentences)


def _change(verdict: Verdict, lead: PointChange) -> str:
    old, new = lead.old, lead.new
    sentences = [
        f"At {lead.point} the runtime went from {_number(old.runtime_s)} s to {_number(new.runtime_s)} s "
        f"({lead.change:+z.1%}){_costs(lead)}."
    ]
    if verdict not in ("regression", "improvement"):
        return sentences[0]
    if lead.factors:
        factor = max(lead.factors, key=lambda factor: factor.change_s * lead.change_s)
        sentences.append(f"The largest factor is {_lower(factor.label)} ({factor.change_s:+.3g} s).")
    if lead.cause:
        sentences.append(_cause(lead.cause))
    elif lead.regions_unmatched:
        sentences.append("The regions cannot be matched, so none is named.")
    rise = (new.parallel_efficiency or 0) - (old.parallel_efficiency or 0)
    if old.parallel_efficiency and new.parallel_efficiency and abs(rise) >= 0.005 and rise * lead.change > 0:
        sentences.append(
            f"Parallel efficiency {'rose' if rise > 0 else 'fell'} from {old.parallel_efficiency:.1%} to "
            f"{new.parallel_efficiency:.1%} all the same: it is a share of the time, not a speed."
        )
    return " ".join(sentences)


def _cause(cause: ChangeCause) -> str:
    seconds = f"{cause.change_s:+.3g} s"
    if cause.what in ("transfer", "unknown"):
        call = f"{cause.call}, called from {cause.name}" if cause.name else cause.call
        if cause.what == "transfer":
            return f"The change is in moving data with {call} ({seconds})."
        return f"No function's own time explains the change, which shows in {call} ({seconds})."
    measured = seconds if cause.what == "work" else f"{seconds} of waiting that it causes"
    symptom = f" The change in {cause.call} is waiting." if cause.call else ""
    return f"The region that changed most is {cause.name} ({measured}).{symptom}"


def method(changes: Sequence[PointChange], threshold: float) -> str:
    limit = f"{threshold * 100:g}%"
    if not (changes := [each for each in changes if not each.doubts or each.verdict != "inconclusive"]):
        return "Every common point is in doubt, so none was tested."
    single = [change.point for change in changes if change.old.repeats == change.new.repeats == 1]
    if len(single) == len(changes):
        return f"With single runs the noise is unknown, so the verdict rests on the {limit} threshold alone."
    text = f"The repeats were tested against a threshold of {limit} (t-test, {RISK:.0%} risk of a false alarm"
    text += f" shared by {len(changes)} points)." if len(changes) > 1 else ")."
    if single:
        text += f" At {', '.join(single)} there are only single runs, so the threshold alone decides."
    if any(change.verdict == "inconclusive" for change in changes):
        text += " Where the noise is too large to decide, more repeats will help."
    return text


def _costs(change: PointChange) -> str:
    old, new, unit = change.old.core_hours, change.new.core_hours, "core"
    if change.old.cores != change.new.cores and change.old.node_hours and change.new.node_hours:
        old, new, unit = change.old.node_hours, change.new.node_hours, "node"
    if old is None or new is None:
        return ""
    scale, period = (1, "hours") if max(old, new) >= 0.1 else (3600, "seconds")
    return f" and the cost from {_number(old * scale)} to {_number(new * scale)} {unit}-{period}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 999.5 else f"{value:#.3g}".rstrip(".")


def _lower(label: str) -> str:
    return label[0].lower() + label[1:] if label.split()[0][1:].islower() else label
