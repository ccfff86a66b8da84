"""`python -m benchmarks.planted FOLDER` scores the recordings there. With `--seeds` it first makes them."""

import argparse
from pathlib import Path

from benchmarks.planted.runs import PROFILERS, available_profilers
from benchmarks.planted.scoring import percentages, run_and_score, score

parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--seeds", type=int, nargs=2, metavar=("FIRST", "LAST"))
parser.add_argument("--profiler", choices=PROFILERS, action="append")
parser.add_argument("--only", default="", help="score the programs whose name holds this text")
options = parser.parse_args()

if options.seeds:
    for seed in range(options.seeds[0], options.seeds[1] + 1):
        for profiler in options.profiler or available_profilers():
            run_and_score(seed, profiler, options.folder)
for profiler in options.profiler or PROFILERS:
    scores = [score(recording) for recording in sorted(options.folder.glob(f"*{options.only}*/{profiler}"))]
    if scores:
        right, blamed = percentages(scores)
        print(*scores, sep="\n")
        print(
            f"{profiler}, {len(scores)} programs: {right:.0f}% right, innocent code named in {blamed:.0f}%\n"
        )
