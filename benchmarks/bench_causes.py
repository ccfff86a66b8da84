"""How often the first finding names a planted cause, and how often any finding names innocent code."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Comparison
from benchmarks.planted.programs import SEEDS_FOR_ALL
from benchmarks.planted.runs import available_profilers
from benchmarks.planted.scoring import percentages, run_and_score

_FIRST_SEED = 1000


def run() -> Iterator[Comparison]:
    seeds = range(_FIRST_SEED, _FIRST_SEED + SEEDS_FOR_ALL)
    with tempfile.TemporaryDirectory() as scratch:
        for profiler in available_profilers():
            scores = [run_and_score(seed, profiler, Path(scratch)) for seed in seeds]
            for each in scores:
                if each.innocent or not each.is_right:
                    print(f"     {each}")
            right, blamed = percentages(scores)
            name = f"{len(scores)} planted causes, {profiler}"
            yield Comparison(f"{name}: first finding not right", "%", 100 - right, "budget", 5, 1)
            yield Comparison(f"{name}: innocent code named", "%", blamed, "all programs", 100, 0)
