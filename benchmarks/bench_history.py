"""Listings and trends from a large history."""

import sys
from tempfile import TemporaryDirectory

from benchmarks.many_assessments import filled_history, milliseconds
from benchmarks.measure import Comparison, measure
from popassess.history import Filter, History


def run() -> list[Comparison]:
    url, one_code = filled_history(), Filter(code="code42")
    with History.open(url) as history:
        assert (history.count(), len(history.entries(one_code))) == (10_000, 100)
        times = {
            "filtered listing": milliseconds(lambda: history.entries(one_code, order="version")),
            "trend": milliseconds(lambda: history.trend(one_code)),
            "`popassess history --code`": _whole_command(url),
        }
    return [
        Comparison(f"{name}, 10,000 assessments", "ms", ours, "budget", 1000, 1)
        for name, ours in times.items()
    ]


def _whole_command(url: str) -> float:
    """With Python's start-up. A first run leaves the bytecode that an installed package has."""
    with TemporaryDirectory() as cache:
        variables = [
            f"POPASSESS_DATABASE_URL={url}",
            "PYTHONDONTWRITEBYTECODE=",
            f"PYTHONPYCACHEPREFIX={cache}",
        ]
        command = ["env", *variables, sys.executable, "-m", "popassess", "history", "--code=code42"]
        measure(command)
        return 1000 * measure(command).cpu_s
