"""Where a run spends longest in MPI without waiting for another rank."""

from collections import defaultdict

from popassess.core.arrays import Floats
from popassess.core.call_tree import CallTree
from popassess.core.kind import Kind
from popassess.core.replay import CallSite
from popassess.metrics.focus import Selection


def longest_transfer(tree: CallTree, selection: Selection, seconds: Floats) -> CallSite | None:
    """The call that transfers longest, and for which caller. `seconds` runs along the selection."""
    by_call: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    chosen = selection.of(Kind.MPI)
    columns = (selection.owner, selection.caller, seconds)
    for call, caller, own in zip(*(column[chosen].tolist() for column in columns), strict=True):
        by_call[tree.regions[call].name][tree.regions[caller].name if caller >= 0 else ""] += own
    if not by_call:
        return None
    call = max(by_call, key=lambda name: sum(by_call[name].values()))
    return CallSite(call=call, caller=max(by_call[call], key=by_call[call].__getitem__))
