"""How job sizes are named, so that a pure MPI series is not cluttered with threads."""

from collections.abc import Iterable

from ..core.point import Point
from .formats import counted


class Sizes:
    def __init__(self, points: Iterable[Point]) -> None:
        self._points = {point.label: point for point in points}
        self.threaded = any(point.threads > 1 for point in self._points.values())
        self.hybrid = self.threaded and any(point.ranks > 1 for point in self._points.values())
        self.axis = "Ranks × threads" if self.hybrid else "Threads" if self.threaded else "Ranks"

    def __getitem__(self, label: str) -> Point:
        return self._points[label]

    def short(self, point: Point) -> str:
        """For a column or a tick, under the heading `axis`."""
        if self.hybrid:
            return f"{point.ranks:,}×{point.threads}"
        return f"{point.ranks * point.threads:,}"

    def long(self, point: Point) -> str:
        """For a sentence."""
        cores = counted(point.cores, "core")
        return f"{cores} ({self.layout(point)})" if self.hybrid else cores

    def layout(self, point: Point) -> str:
        ranks, threads = counted(point.ranks, "rank"), counted(point.threads, "thread")
        return f"{ranks} × {threads}" if self.hybrid else threads if self.threaded else ranks
