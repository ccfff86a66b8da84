"""`python -m benchmarks [TOPIC...]` runs each `bench_TOPIC.py` and fails if a target is missed."""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Comparison


def main(topics: list[str]) -> int:
    known = [file.stem.removeprefix("bench_") for file in sorted(Path(__file__).parent.glob("bench_*.py"))]
    results: list[Comparison] = []
    for topic in topics or known:
        for result in import_module(f"benchmarks.bench_{topic}").run():
            results.append(result)
            wall = "; wall time {:.3g} s beside {:.3g}".format(*result.wall_s) if result.wall_s else ""
            print(
                f"{'ok  ' if result.met else 'MISS'} {result.name}: {result.ours:.3g} {result.unit}; "
                f"{result.peer_name}: {result.peer:.3g}; ratio {result.ratio:.3g} (at most {result.most:g})"
                f"{wall}",
                flush=True,
            )
    return 0 if all(result.met for result in results) else 1


sys.exit(main(sys.argv[1:]))
