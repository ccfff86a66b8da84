"""What the built-in profiler costs: for one call, and on LAMMPS.

Two runs of LAMMPS differ by far more than 1%, so they are not compared. Instead two copies of the profiler
are stacked in one run. Both time the same calls, so all waiting and noise inside MPI cancel, and the outer
copy's extra MPI time is the cost of one profiler in place, with cold caches and first-call look-ups.
"""

import statistics
import tempfile
from pathlib import Path

from benchmarks.measure import Comparison
from popassess.collector.pmpi_format import RankRecord, read_ranks
from popassess.collector.tools import output_of
from popassess.experiments.config.site import Site
from popassess.experiments.config.study import load_study
from popassess.experiments.jobs.dispatcher import Dispatcher
from popassess.experiments.jobs.launcher import launcher
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.jobs.toolchain import StudyToolchain
from popassess.experiments.planning.plan import make_plan
from popassess.experiments.profilers.base import RunSpec
from popassess.experiments.profilers.builtin import Builtin
from popassess.experiments.profilers.commands import preloading, with_variables
from popassess.experiments.state.journal import Journal

_HERE = Path(__file__).parent
_RANKS = 2
_RUNS = 5
_START_UP = ("MPI_Init", "MPI_Finalize")


def run() -> list[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, site = Path(scratch), Site()
        plan = make_plan(load_study(_HERE.parent / "examples/lammps/study.yaml"), site, folder)
        recipe = next(run.recipe for run in plan.runs if run.recipe.layout.ranks == _RANKS)
        dispatcher = Dispatcher(Journal(folder), site, lambda _: None)
        toolchain = StudyToolchain(recipe, "bench", dispatcher, Shell("bench"))
        Builtin(toolchain).prepare()
        shares = [_share_on_lammps(toolchain) for _ in range(_RUNS)]
        return [
            Comparison("built-in profiler, one MPI call", "ns", _call_ns(toolchain), "budget", 100, 1),
            Comparison(
                "built-in profiler on LAMMPS melt", "%", 100 * statistics.median(shares), "budget", 1, 1
            ),
        ]


def _profile(toolchain: StudyToolchain, command: tuple[str, ...], folder: Path) -> str:
    start = launcher(toolchain.recipe, toolchain.dispatcher.site)
    ranks = Builtin(toolchain).launch(RunSpec(folder, command, _RANKS, 1)).command
    return output_of(toolchain, with_variables(start.environment, (*start.command, *ranks)), "", folder)


def _call_ns(toolchain: StudyToolchain) -> float:
    program = str(toolchain.folder / "call_cost")
    output_of(toolchain, ["mpicc", "-O2", str(_HERE / "call_cost.c"), "-o", program], "")
    return max(map(float, _profile(toolchain, (program,), toolchain.folder).split()))


def _share_on_lammps(toolchain: StudyToolchain) -> float:
    """The added share of the runtime, on the rank where it is largest."""
    folder = Path(tempfile.mkdtemp(dir=toolchain.folder))
    # The copy reads another variable for its folder, so that it keeps records of its own.
    original = (toolchain.folder / "libpopassess.so").read_bytes()
    (folder / "outer.so").write_bytes(original.replace(b"POPASSESS_OUTPUT", b"POPASSESS_SECOND"))
    stacked = preloading(folder / "outer.so", toolchain.command)
    _profile(toolchain, with_variables({"POPASSESS_SECOND": str(folder / "outer")}, stacked), folder)
    pairs = zip(read_ranks(folder / "outer"), read_ranks(folder / "pmpi"), strict=True)
    return max((_mpi_ns(outer) - _mpi_ns(inner)) / _runtime_ns(inner) for outer, inner in pairs)


def _mpi_ns(record: RankRecord) -> int:
    return sum(site.mpi_ns for site in record.sites if site.call not in _START_UP)


def _runtime_ns(record: RankRecord) -> int:
    """From MPI_Init to MPI_Finalize: loading the program does not dilute the share."""
    return _mpi_ns(record) + sum(
        site.work_ns for site in record.sites if site.call not in ("MPI_Init", "exit")
    )
