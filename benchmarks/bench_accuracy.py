"""How right the built-in profiler is on programs whose factors are known. The machine must be quiet."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Comparison
from benchmarks.recordings import constructed_runs, factor_errors, record_constructed
from popassess.metrics import assess
from popassess.profiles import read


def run() -> Iterator[Comparison]:
    for compiler in ("gcc", "clang"):
        errors: dict[str, float] = {}
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:  # the answers take files to be free
            for name, case in constructed_runs().items():
                profile = read(record_constructed(case, compiler, Path(scratch)))
                point = assess([profile], model="multiplicative").points[0]
                errors |= {
                    f"{factor} of {name}": error for factor, error in factor_errors(point, case).items()
                }
        worst = max(errors, key=errors.__getitem__)
        title = f"the largest error in {len(errors)} factors with {compiler}, {worst}"
        yield Comparison(title, "", errors[worst], "budget", 0.02, 1)
