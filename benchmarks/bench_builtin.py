"""What the built-in profiler costs: for one call, and on LAMMPS.

Two runs of LAMMPS differ by far more than 1%, so they are not compared. Instead two copies of the profiler
are stacked in one run. Both time the same calls, so all waiting and noise inside MPI cancel, and the outer
copy's extra MPI time is the cost of one profiler in place, with cold caches and first-call look-ups.
"""

import statistics
import tempfile
from pathlib import Path

from popassess.core.pmpi import RankRecord, read_ranks
from popassess.experiments.dispatcher import Dispatcher
from popassess.experiments.journal import Journal
from popassess.experiments.launcher import launcher
from popassess.experiments.plan import make_plan
from popassess.experiments.profilers.base import RunSpec
from popassess.experiments.profilers.builtin import Builtin
from popassess.experiments.profilers.commands import output_of, preloading, with_variables
from popassess.experiments.shell import Shell
from popassess.experiments.site import Site
from popassess.experiments.study import load_study
from popassess.experiments.workbench import StudyWorkbench

from .measure import Comparison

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
        workbench = StudyWorkbench(recipe, "bench", dispatcher, Shell("bench"))
        Builtin(workbench).prepare()
        shares = [_share_on_lammps(workbench) for _ in range(_RUNS)]
        return [
            Comparison("built-in profiler, one MPI call", "ns", _call_ns(workbench), "budget", 100, 1),
            Comparison(
                "built-in profiler on LAMMPS melt", "%", 100 * statistics.median(shares), "budget", 1, 1
            ),
        ]


def _profile(workbench: StudyWorkbench, command: tuple[str, ...], folder: Path) -> str:
    start = launcher(workbench.recipe, workbench.dispatcher.site)
    ranks = Builtin(workbench).launch(RunSpec(folder, command, _RANKS, 1)).command
    return output_of(workbench, with_variables(start.environment, (*start.command, *ranks)), "", folder)


def _call_ns(workbench: StudyWorkbench) -> float:
    program = str(workbench.folder / "call_cost")
    output_of(workbench, ["mpicc", "-O2", str(_HERE / "call_cost.c"), "-o", program], "")
    return max(map(float, _profile(workbench, (program,), workbench.folder).split()))


def _share_on_lammps(workbench: StudyWorkbench) -> float:
    """The added share of the runtime, on the rank where it is largest."""
    folder = Path(tempfile.mkdtemp(dir=workbench.folder))
    # The copy reads another variable for its folder, so that it keeps records of its own.
    original = (workbench.folder / "libpopassess.so").read_bytes()
    (folder / "outer.so").write_bytes(original.replace(b"POPASSESS_OUTPUT", b"POPASSESS_SECOND"))
    stacked = preloading(folder / "outer.so", workbench.command)
    _profile(workbench, with_variables({"POPASSESS_SECOND": str(folder / "outer")}, stacked), folder)
    pairs = zip(read_ranks(folder / "outer"), read_ranks(folder / "pmpi"), strict=True)
    return max((_mpi_ns(outer) - _mpi_ns(inner)) / _runtime_ns(inner) for outer, inner in pairs)


def _mpi_ns(record: RankRecord) -> int:
    return sum(site.mpi_ns for site in record.sites if site.call not in _START_UP)


def _runtime_ns(record: RankRecord) -> int:
    """From MPI_Init to MPI_Finalize: loading the program does not dilute the share."""
    return _mpi_ns(record) + sum(
        site.work_ns for site in record.sites if site.call not in ("MPI_Init", "exit")
    )
