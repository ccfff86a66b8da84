"""Figures of how well a core works, such as CPI and the top-down categories."""

import re
from collections import defaultdict
from collections.abc import Iterator

from popassess.core.kind import Kind
from popassess.core.node_level import Indicator
from popassess.profiles.vtune.samples import Sample
from popassess.profiles.vtune.summary import Entry, Summary

_DEEPEST = 2
_OVERVIEW, _TOP_DOWN = "Overview", "Top-down"
_TOP_DOWN_ROOTS = ("retiring", "front-end bound", "bad speculation", "back-end bound")
_SHARES = ("bound", "retiring", "speculation", "vectorization", "usage", "% of", "packed", "scalar")
# A log may go on with the job's environment, whose lines hold `=` or `_`. No metric of VTune's does.
_METRIC_NAME = re.compile(r"[^=_]{1,80}")


def of_useful_code(samples: list[Sample]) -> Iterator[Indicator]:
    useful = [sample for sample in samples if sample.region.kind is Kind.USEFUL]
    instructions, cycles = sum(each.instructions for each in useful), sum(each.cycles for each in useful)
    if instructions >= 1 and cycles:
        yield Indicator(name="CPI of useful code", value=cycles / instructions, group=_OVERVIEW)
    if system := sum(each.seconds for each in useful if each.is_system):
        share = 100 * system / sum(each.seconds for each in useful)
        yield Indicator(name="Useful time in the kernel and libc", value=share, unit="%", group=_OVERVIEW)


def of_summary(summary: Summary) -> list[Indicator]:
    found: dict[str, list[Indicator]] = defaultdict(list)
    above: list[tuple[Entry, str, int]] = []  # each ancestor, its group and its children's depth
    for entry in summary.measurements:
        while above and above[-1][0].depth >= entry.depth:
            above.pop()
        group, depth = above[-1][1:] if above else (_group(entry), 0)
        if entry.name.lower() in _TOP_DOWN_ROOTS and group != _TOP_DOWN:
            group, depth = _TOP_DOWN, 0
        indicator = _indicator(summary, entry, group, depth)
        is_heading = entry.name.lower() in ("elapsed time", "microarchitecture usage")
        if indicator and depth <= _DEEPEST and not is_heading:
            found[group].append(indicator)
        above.append((entry, group, depth + bool(indicator and not is_heading)))
    return [indicator for group in found.values() for indicator in group]


def _group(root: Entry) -> str:
    name = root.name.lower()
    if name == "microarchitecture usage":
        return _TOP_DOWN
    if name.startswith(("gpu", "xve", "eu ", "display controller")):
        return "GPU"
    if "utilization" in name:
        return "Use of the whole node"
    return {"memory bound": "Memory", "vectorization": "Vectorisation"}.get(name, _OVERVIEW)


def _indicator(summary: Summary, entry: Entry, group: str, depth: int) -> Indicator | None:
    parsed = summary.notation.with_unit(entry.value)
    if (
        parsed is None
        or not _METRIC_NAME.fullmatch(entry.name)
        or summary.notation.doubt(entry.value, is_time=False)
    ):
        return None
    value, unit = parsed[0], parsed[1].partition("(")[0].strip()
    name = entry.name.lower()
    if not unit and "frequency" in name:  # CSV gives no units
        value, unit = value / 1e9, "GHz"
    elif not unit and (group == _TOP_DOWN or any(word in name for word in _SHARES)):
        unit = "" if "ratio" in name or "average" in name else "%"
    elif not unit and name.endswith(" time"):
        unit = "s"
    return Indicator(name=entry.name, value=value, unit=unit[:40], group=group, depth=depth)
