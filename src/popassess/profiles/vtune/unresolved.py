"""Rows that stand for no function, such as `[Others]` and `[Unknown]`."""

import re
from collections.abc import Mapping

_OTHERS = "[others]"  # the summary's sum of all that it does not list
# These are in brackets, and yet name a piece of code.
_CODE = re.compile(r"(?i)\[(loop[ @]|import thunk|openmp )")
_NOTABLE_SHARE = 0.01


def is_unresolved(name: str) -> bool:
    """VTune writes brackets around what it could not, or did not, resolve to a function."""
    return name.startswith("[") and name.endswith("]") and not _CODE.match(name)


def is_others(name: str) -> bool:
    return name.lower() == _OTHERS


def explain(seconds_by_row: Mapping[str, float]) -> str:
    """How much of the time is not broken down, and what would do so; nothing if it is negligible.

    The time that was resolved is under the empty name.
    """
    total = sum(seconds_by_row.values())
    seconds = {row: each for row, each in seconds_by_row.items() if row}
    unresolved = sum(seconds.values())
    if not total or unresolved < _NOTABLE_SHARE * total:
        return ""
    largest = max(seconds, key=lambda row: seconds[row])
    export = "`vtune -report hotspots -group-by function`"
    if is_others(largest):
        remedy = f"the summary lists only the top functions. Export {export} beside it to see them all."
    elif "loop" in largest.lower():
        remedy = f"it lies outside the loops. Export {export} with `-loop-mode loop-and-function`."
    else:
        where = f", mostly in {largest.strip('[]')}" if "." in largest else ""
        remedy = (
            f"VTune found no function for it{where}. Build with -g, finalise the result with -search-dir for"
            f" the binaries, and export {export} again."
        )
    return f"{unresolved / total:.0%} of the CPU time is not broken down by function: {remedy}"
