"""How much of its advice page one has room for. Heights are estimates, in lines of body text."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from popassess.reports.findings import WordedFinding

_ROOM = 42.5  # below the masthead and a title of one line, and above the signature
_TILES = 5.6
_STRIP = 4.8
_HEADING = 2.5
_DIRECTIVES = 2.6
_PADDING = 0.8
# Characters in a line.
_TITLE_WIDTH = 36
_TEXT_WIDTH = 100
_ACTION_WIDTH = 76


@dataclass(frozen=True)
class Shown:
    steps: int
    changes: int
    tiles: bool
    strip: bool


def fit_page_one(
    subject: str,
    summary: str,
    alerts: str,
    cautions: str,
    steps: Sequence[str],
    changes: Sequence[WordedFinding],
    job: object,
) -> Shown:
    """The first step and the first change always stay."""
    paragraphs = summary.split("</p>")[:-1]
    heights = {
        "steps": [_lines(step, _TEXT_WIDTH) + 0.2 for step in steps],
        "changes": [_height(change) for change in changes],
        "tiles": [_TILES],
        "strip": [_STRIP],
    }
    used = sum(_lines(text, _TEXT_WIDTH) * (2 if "headline" in text else 1.05) + 0.5 for text in paragraphs)
    used += _PADDING * summary.count('class="alarm"')
    used += 2 * max(_lines(subject, _TITLE_WIDTH) - 1, 0) + _lines(cautions, _TEXT_WIDTH)
    used += _lines(alerts, _TEXT_WIDTH) + 2 * _PADDING if alerts.strip() else 0
    used += _HEADING * (1 + bool(steps or job)) + (_DIRECTIVES + (not steps)) * bool(job)
    used += sum(heights["steps"][:1] + heights["changes"][:1])
    shown = Counter(steps=1, changes=1)
    for part in ("tiles", "steps", "changes", "strip", "changes", "steps"):
        if shown[part] < len(heights[part]) and used + (height := heights[part][shown[part]]) <= _ROOM:
            used += height
            shown[part] += 1
    return Shown(shown["steps"], shown["changes"], bool(shown["tiles"]), bool(shown["strip"]))


def _height(change: WordedFinding) -> float:
    text = _lines(change.title, _ACTION_WIDTH - 8) + _lines(change.action, _ACTION_WIDTH)
    return max(text, 3) + _PADDING


def _lines(html: str, width: int) -> int:
    return sum(math.ceil(len(Markup(line).striptags()) / width) for line in str(html).split("<br>"))
