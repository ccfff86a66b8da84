"""An assessment's warnings as a reader wants them: each once, with the job sizes that it concerns."""

import re
from dataclasses import dataclass, replace

from popassess.core.assessment import Assessment
from popassess.core.point import Point
from popassess.reports.formats import path_end

_UNLISTED = re.compile(r"(\d+) more warnings of this kind")


@dataclass(frozen=True)
class Caveat:
    code: str
    message: str
    points: list[Point]  # at which it holds word for word; none when it is not about single runs
    similar: list[Point]  # at which it holds with other figures
    unlisted: int = 0  # further warnings of its kind, which the assessment only counts

    def concerns(self, assessment: Assessment) -> set[str]:
        """The labels of its points. A warning that names none is about all of them."""
        labels = {point.label for point in assessment.points}
        named = {label for label in labels if re.search(rf"\b{re.escape(label)}(?!\w)", self.message)}
        known = {point.label for point in (*self.points, *self.similar)} or named
        return known if known and not self.unlisted else labels


def caveats(assessment: Assessment) -> list[Caveat]:
    """Warnings that differ only in their run and their figures are given once, for the last run."""
    points = {run.source: point for point in assessment.points for run in point.runs}
    alike: dict[tuple[str, str], list[tuple[str, Point | None]]] = {}
    for warning in assessment.warnings:
        source = next((source for source in points if warning.message.startswith(f"{source}: ")), "")
        message = without_sources(warning.message.removeprefix(f"{source}: "), assessment)
        key = re.sub(r"\d[\d,.]*", "0", message) if source else message
        alike.setdefault((warning.code, key), []).append((message, points.get(source)))
    found: list[Caveat] = []
    several = len(assessment.points) > 1
    for (code, _), group in alike.items():
        message, _ = group[-1]
        if (more := _UNLISTED.match(message)) and found and found[-1].code == code:
            found[-1] = replace(found[-1], unlisted=int(more[1]))
            continue
        same = {p.label: p for text, p in group if p and text == message and several}
        similar = {p.label: p for _, p in group if p and several and p.label not in same}
        found.append(Caveat(code, message, list(same.values()), list(similar.values())))
    return found


def without_sources(message: str, assessment: Assessment) -> str:
    """With the runs' paths cut to their ends. They may hold spaces, which would stop a pattern."""
    sources = [run.source for point in assessment.points for run in point.runs if run.source in message]
    for source in sorted(sources, key=len, reverse=True):  # one may begin another
        message = message.replace(source, path_end(source))
    return message
