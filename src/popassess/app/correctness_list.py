"""What the correctness checks found, for a terminal."""

from popassess.app.plain_table import say
from popassess.core.correctness import TOOL_NAMES, Checked, Defect
from popassess.core.ranges import rank_list

_DEFECTS_SHOWN = 30


def print_checked(checked: Checked) -> None:
    for defect in checked.defects[:_DEFECTS_SHOWN]:
        _print_defect(defect)
    if (more := len(checked.defects) - _DEFECTS_SHOWN) > 0:
        say(f"{more} more are in checks.json.")
    for run in checked.checks:
        extent = "checked the whole run" if run.complete else "did not check the whole run"
        say(f"{run.title} {extent}{': ' if run.remark else ''}{run.remark}.")
    if count := len(checked.errors):
        say(f"{count} error{'s' * (count > 1)} found.", "bold red")
    elif checked.incomplete:
        say("No verdict, since a check is incomplete.", "bold")
    else:
        say("No error found. Other inputs and sizes may take paths that these runs did not.", "bold")


def _print_defect(defect: Defect) -> None:
    facts = (
        TOOL_NAMES[defect.tool],
        defect.call,
        rank_list(defect.ranks) if defect.ranks else "",
        ", ".join(defect.variants),
    )
    place = (f" at {defect.where}" if defect.where else "") + (
        f" in {defect.function}" if defect.function else ""
    )
    say(f"{defect.severity.capitalize()}: {defect.title}{place} ({'; '.join(filter(None, facts))})", "bold")
    say(f"  {defect.message}")
    for number, each in enumerate(defect.places, 1):
        who = each.thread or ("" if each.rank is None else f"rank {each.rank}")
        words = (
            each.action,
            who and f"by {who}",
            each.function and f"in {each.function}",
            each.where and f"at {each.where}",
        )
        say(f"  {number}. {' '.join(filter(None, words))}")
    say()
