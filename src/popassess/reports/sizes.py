"""How job sizes are named, so that a pure MPI series is not cluttered with threads."""

from collections.abc import Sequence

from popassess.core.assessment import Assessment
from popassess.core.diagnosis import PLACEMENT, Finding
from popassess.core.point import Point
from popassess.reports.formats import abridged, counted

_MAX_CHARTED = 16


class Sizes:
    """`largest` is the size that the report is about: that of the findings, or else one not in doubt."""

    def __init__(self, assessment: Assessment) -> None:
        points = assessment.points
        self._points = {point.label: point for point in points}
        self.threaded = any(point.threads > 1 for point in points)
        self.hybrid = self.threaded and any(point.ranks > 1 for point in points)
        self.axis = "Ranks × threads" if self.hybrid else "Threads" if self.threaded else "Ranks"
        self.dearest = max((point.runtime_s or 0) * point.paid_cores / 3600 for point in points)  # core-hours
        diagnosed = {finding.point for finding in assessment.findings if finding.symptom not in PLACEMENT}
        self.largest = max(
            reversed(points),
            key=lambda p: (p.label in diagnosed, not p.doubts, bool(p.runtime_s), p.cores, p.speedup or 0),
        )
        advised = assessment.recommendation.point if assessment.recommendation else None
        spaced = {round(n * (len(points) - 1) / (_MAX_CHARTED - 1)) for n in range(_MAX_CHARTED)}
        self.charted = [  # those that get a bar of their own, so that a chart fits its page
            point
            for index, point in enumerate(points)
            if index in spaced or point.label in (assessment.reference.label, self.largest.label, advised)
        ]

    def __getitem__(self, label: str) -> Point:
        return self._points[label]

    def named(self, label: str) -> Point:
        """Another variant may have a point that the described one lacks."""
        return self._points.get(label, self.largest)

    def of(self, finding: Finding) -> Point:
        return self.named(finding.point)

    def short(self, point: Point) -> str:
        """For a column or a tick, under the heading `axis`. A dagger marks a size in doubt."""
        size = f"{point.ranks:,}×{point.threads}" if self.hybrid else f"{point.ranks * point.threads:,}"
        size = size if point.size_known else "?"
        return size + (f" ({point.qualifier})" if point.qualifier else "") + ("†" if point.doubts else "")

    def several(self, points: Sequence[Point]) -> str:
        *first, last = abridged([self.short(point) for point in points])
        unit = (
            self.axis.lower()
            if first or last.removesuffix("†") != "1"
            else self.axis.lower().removesuffix("s")
        )
        return f"{', '.join(first)}{' and ' if first else ''}{last} {unit}"

    def placed(self, point: Point) -> str:
        """For a sentence about what to ask of the scheduler: with the nodes, where they are known."""
        nodes = f" on {counted(point.nodes, 'node')}" if point.nodes and "node" not in point.qualifier else ""
        gpus = f" with {counted(point.gpus, 'GPU')}" if point.gpus and "GPU" not in point.qualifier else ""
        return self.long(point) + gpus + nodes

    def layout(self, point: Point) -> str:
        shape = f"{counted(point.ranks, 'rank')} × {counted(point.threads, 'thread')}"
        return shape + (f" ({point.qualifier})" if point.qualifier else "")

    def long(self, point: Point) -> str:
        """For a sentence."""
        if not point.size_known:
            source = point.qualifier.partition(": ")[2]
            return "an unknown number of cores" + (f" ({source})" if source else "")
        layout = f"{counted(point.ranks, 'rank')} × {counted(point.threads, 'thread')}" if self.hybrid else ""
        details = ", ".join(filter(None, (layout, point.qualifier, "in doubt" if point.doubts else "")))
        return counted(point.cores, "core") + (f" ({details})" if details else "")
