"""Listings and trends from a large history."""

import sys

from popassess.history import Filter, History

from .many_assessments import filled_history, milliseconds
from .measure import Comparison, measure


def run() -> list[Comparison]:
    url, one_code = filled_history(), Filter(code="code42")
    command = ["env", f"POPASSESS_DATABASE_URL={url}", sys.executable, "-m", "popassess", "history"]
    with History.open(url) as history:
        assert (history.count(), len(history.entries(one_code))) == (10_000, 100)
        times = {
            "filtered listing": milliseconds(lambda: history.entries(one_code, order="version")),
            "trend": milliseconds(lambda: history.trend(one_code)),
            "`popassess history --code`": 1000 * measure([*command, "--code=code42", "--format=json"]).cpu_s,
        }
    return [
        Comparison(f"{name}, 10,000 assessments", "ms", ours, "budget", 1000, 1)
        for name, ours in times.items()
    ]
