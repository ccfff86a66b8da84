"""Each input at a usual size and at ten times it: profiles up to the JSON, and studies up to the plan."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import sized_inputs as write
from benchmarks.bench_trace import generate
from benchmarks.measure import Comparison, measure

LINEAR = 20  # ten, with room for sorting, caches and a busy machine; a square would be 100
LEAST_MB = 4.0  # a smaller rise is lost in what the allocator already holds

# A small input comes first, so that loading modules and machine code is not measured.
_PROGRAM = """
import resource, sys
from pathlib import Path
from popassess import profiles
from popassess.core import jit
from popassess.experiments.planning.plan import make_plan
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import load_study
from popassess.core.study_folder import StudyFolder
from popassess.metrics import assess

def used(folder):
    paths = sorted(Path(folder).glob(sys.argv[3])) if sys.argv[3] else [folder]
    if sys.argv[3] == "study.yaml":
        assert make_plan(load_study(paths[0]), Site(), StudyFolder(Path(folder, "out"))).runs
    else:
        assert assess(map(profiles.read, profiles.find_runs(paths))).to_dict()["points"]
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(each.ru_utime + each.ru_stime for each in both), max(each.ru_maxrss for each in both) / 1024

jit.COMPILE_ABOVE = 0
before, after = used(sys.argv[1]), used(sys.argv[2])
print(after[0] - before[0], after[1] - before[1])
"""


@dataclass(frozen=True)
class Dimension:
    name: str
    usual: int
    write: Callable[[Path, int], object]
    pattern: str = ""  # of the paths that are given, as a shell expands it; otherwise the folder is


DIMENSIONS = (
    Dimension("cube, locations", 10_000, lambda folder, n: write.cube(folder, ranks=n)),
    Dimension("cube, call paths", 5000, lambda folder, n: write.cube(folder, paths=n)),
    Dimension("cube, depth", 499, lambda folder, n: write.cube(folder, paths=4 * n, depth=n)),
    Dimension("cube, runs", 20, write.series),
    Dimension("OTF2, events", 500_000, lambda folder, n: generate(folder / "run", 16, n)),
    Dimension("OTF2, ranks", 50, lambda folder, n: generate(folder / "run", n, 320 * n)),
    Dimension("built-in, ranks", 400, write.builtin, "*"),
    Dimension("VTune, rows", 6000, lambda folder, n: write.vtune(folder, functions=n // 4)),
    Dimension("VTune, ranks of a node", 500, lambda folder, n: write.vtune(folder, ranks=n)),
    Dimension("VTune, nodes", 25, lambda folder, n: write.vtune(folder, nodes=n), "*"),
    Dimension("APS, ranks", 5000, write.aps),
    Dimension("Nsight Systems, events", 50_000, lambda folder, n: write.nsys(folder, steps=n // 4)),
    Dimension("Nsight Systems, ranks of an export", 10, lambda f, n: write.nsys(f, ranks=n, steps=1000)),
    Dimension("Nsight Systems, exports", 40, lambda folder, n: write.nsys(folder, files=n), "*"),
    Dimension("study, points with two YAML aliases each", 50, write.study, "study.yaml"),
)


def run() -> Iterator[Comparison]:
    for dimension in DIMENSIONS:
        yield from growth(dimension)


def growth(dimension: Dimension) -> list[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        sizes = (max(4, dimension.usual // 100), dimension.usual, 10 * dimension.usual)
        small, *folders = (Path(scratch, str(size)) for size in sizes)
        for folder, size in zip((small, *folders), sizes, strict=True):
            folder.mkdir()
            dimension.write(folder, size)
        (usual_s, usual_mb), (large_s, large_mb) = (
            map(
                float,
                measure([sys.executable, "-c", _PROGRAM, small, folder, dimension.pattern]).stdout.split(),
            )
            for folder in folders
        )
    name, tenth = f"{dimension.name}: {sizes[2]:,}", f"{sizes[1]:,}"
    return [
        Comparison(f"{name}: CPU time", "s", large_s, tenth, usual_s, LINEAR),
        Comparison(f"{name}: memory", "MB", max(large_mb, LEAST_MB), tenth, max(usual_mb, LEAST_MB), LINEAR),
    ]
