"""Forecasts from the first points of public series, against the points that were measured after them.

Run `python -m benchmarks.backtest_forecast FOLDER`, with the folder of the public samples.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

import numpy as np

from popassess.metrics import assess
from popassess.metrics.forecast import MIN_POINTS, REACH, extrapolate, factors_of
from popassess.profiles import find_runs, read

_SERIES = ("cube/miniweather-strong", "cube/btmz-a-strong", "cube/lulesh-weak", "vtune/pagerank-scaling")
_PUBLISHED_FACTORS = (
    ("load_balance", "serialisation_efficiency", "transfer_efficiency"),
    ("parallel_efficiency",),
)

Series = tuple[str, Sequence[int], Mapping[str, Sequence[float]]]


def main(public: Path) -> None:
    if not public.is_dir():
        print(f"Skipped: there are no public samples in {public}.")
        return
    print("| Series | Fitted up to | Predicted at | Held-out error | Runtime error | In the interval |")
    print("|---|--:|--:|--:|--:|---|")
    errors, covered = [], 0
    for name, cores, factors in (*_published(public), *_measured(public)):
        measured = np.prod(list(factors.values()), axis=0)
        for known in range(MIN_POINTS, len(cores)):
            targets = [size for size in cores[known:] if size <= max(REACH) * cores[known - 1]]
            found = extrapolate(cores[:known], {key: row[:known] for key, row in factors.items()}, targets)
            ratios = measured[known:][: len(targets)] / found.efficiency  # predicted over measured runtime
            for target, ratio, spread in zip(targets, ratios, found.spread, strict=True):
                inside = bool(1 / spread <= ratio <= spread)
                errors.append(abs(ratio - 1))
                covered += inside
                print(
                    f"| {name} | {cores[known - 1]} | {target} | {found.held_out_error:.0%} "
                    f"| {ratio - 1:+.0%} | {'yes' if inside else 'no'} (factor {spread:.2f}) |"
                )
    print(f"\nMedian error {median(errors):.0%}; {covered} of {len(errors)} inside the interval.")


def _published(public: Path) -> Iterator[Series]:
    for table in json.loads((public / "published-tables.json").read_bytes())["tables"]:
        columns, rows = table["columns"], table["published"]
        counts = [columns[key] for key in ("ranks", "threads", "threads_per_rank") if key in columns]
        keys = next((keys for keys in _PUBLISHED_FACTORS if set(keys) <= rows.keys()), None)
        if counts and keys:
            cores = np.prod(counts, axis=0)
            factors = {key: rows[key] for key in keys}
            if "computation_scaling" in rows:
                factors["computation_scaling"] = rows["computation_scaling"]
            else:
                useful = cores * table["raw"]["useful_avg_s"]
                factors["computation_scaling"] = useful[0] / useful
            yield table["id"], cores.tolist(), factors


def _measured(public: Path) -> Iterator[Series]:
    for name in _SERIES:
        assessment = assess(
            map(read, find_runs([public / name])), scaling="weak" if "weak" in name else "strong"
        )
        points = [point for point in assessment.points if not point.doubts]
        yield Path(name).name, [point.cores for point in points], factors_of(points)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
