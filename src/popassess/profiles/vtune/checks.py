"""Results that collected nothing, and exports that do not belong together."""

import math
import re

from popassess.core.errors import ProfileError
from popassess.core.record import Notice
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import seconds_in
from popassess.profiles.vtune.summary import Summary

_AGREEMENT = 0.05
_ACTIVITY = re.compile(
    r"(?i)(cpu|gpu) time.*|clockticks|instructions retired|average cpu usage"
    r"|.*(core|cpu|gpu) utilization"
)


def check(node: Node) -> None:
    """Exports of one result agree on its CPU time, which exposes a mixed folder or a cut table."""
    totals = {
        "the table by thread": seconds_in(node.by_thread) if node.by_thread else None,
        "the table by function": seconds_in(node.by_code) if node.by_code else None,
        "the summary": node.summary.number("cpu time") if node.summary else None,
    }
    stated = {name: total for name, total in totals.items() if total is not None}
    low, high = min(stated.values(), default=0.0), max(stated.values(), default=0.0)
    if not high and (stated or (node.summary and _shows_no_activity(node.summary))):
        raise ProfileError(
            f"{node.path} holds no CPU time: nothing was collected.",
            "If the collection started paused, check that the program resumes it.",
        )
    by_thread = totals["the table by thread"]
    if not math.isclose(low, high, rel_tol=_AGREEMENT, abs_tol=0.02):
        amounts = ", ".join(f"{total:.3f} s in {name}" for name, total in stated.items())
        cause = f"The reports of {node.path} disagree on the CPU time: {amounts}."
        if by_thread is not None and (by_thread < high * (1 - _AGREEMENT) or totals["the summary"] == low):
            raise ProfileError(cause, "Export them again, whole and from one result.")
        message = f"{cause} The functions were left out of the efficiencies; their table may be cut short."
        node.notices.append(Notice(code="partial_table", message=message))
        node.is_partial = True
    if (
        node.summary
        and node.database
        and abs(node.summary.elapsed_s / max(node.database.elapsed_s, 1e-9) - 1) > 0.01
    ):
        raise ProfileError(
            f"The summary and the database of {node.path} are of different runs: their elapsed times differ.",
            "Keep one run in a folder.",
        )


def _shows_no_activity(summary: Summary) -> bool:
    """Some collections state no CPU time, but a use of the cores such as `0.0% (0.000 out of 8)`."""
    values = [entry.value for entry in summary.measurements if _ACTIVITY.fullmatch(entry.name)]
    numbers = [value.partition("out of")[0] for value in values if value[:1].isdigit()]
    return bool(numbers) and not any(re.search("[1-9]", number) for number in numbers)
