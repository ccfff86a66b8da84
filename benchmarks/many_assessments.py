"""A history of 10,000 assessments: 100 codes, each with 25 versions on 4 machines."""

import itertools
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from popassess import metrics, profiles
from popassess.history import History
from popassess.history.recording import add_assessment, identify

_RUNS = Path(__file__).parents[1] / "tests/data/recorded/imbalance"
_folder = TemporaryDirectory(prefix="popassess-bench-")  # shared by the benchmarks, and removed at exit


@cache
def filled_history() -> str:
    """Its address. Each assessment has the points of a recorded series."""
    url = f"sqlite:///{_folder.name}/history.sqlite"
    series = metrics.assess(map(profiles.read, profiles.find_runs([_RUNS])))
    with History.open(url) as history, history.database.writing() as connection:
        for code, version, machine in itertools.product(range(100), range(25), range(4)):
            names = {"code": f"code{code}", "version": f"1.{version}", "machine": f"machine{machine}"}
            assessment = series.model_copy(update=names)
            add_assessment(history.database, connection, identify(assessment), assessment)
    return url


def milliseconds(action: Callable[[], object]) -> float:
    """The median CPU time of five calls, after one that loads the modules."""
    action()
    times = []
    for _ in range(5):
        start = time.process_time()
        action()
        times.append(time.process_time() - start)
    return 1000 * median(times)
