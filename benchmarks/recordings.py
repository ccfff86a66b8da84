"""Recording programs as a user does, and the programs whose factors are known by construction."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from popassess.core.point import Point
from popassess.core.quantity import Quantity

RECORDED = Path(__file__).parents[1] / "tests/data/recorded"
# More ranks than cores must leave the cores to those that have work.
SHARED_CORES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMP_WAIT_POLICY": "passive",
}
_FACTORS = {
    "parallel_eff": "parallel_efficiency",
    "load_balance": "load_balance",
    "communication_eff": "communication_efficiency",
    "mpi_parallel_eff": "mpi_parallel_efficiency",
    "mpi_load_balance": "mpi_load_balance",
    "mpi_communication_eff": "mpi_communication_efficiency",
    "mpi_serialisation_eff": "serialisation_efficiency",
    "mpi_transfer_eff": "transfer_efficiency",
    "omp_parallel_eff": "openmp_parallel_efficiency",
}


def record_command(out: Path, command: Sequence[object]) -> list[str]:
    return [sys.executable, "-m", "popassess", "record", "--out", str(out), "--", *map(str, command)]


def record(
    out: Path, *command: object, variables: Mapping[str, str] | None = None, check: bool = True
) -> subprocess.CompletedProcess[str]:
    """The command runs in the folder above `out`."""
    done = subprocess.run(
        record_command(out, command),
        cwd=out.parent,
        env={**SHARED_CORES, **os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if check and done.returncode:
        raise RuntimeError(f"{command} ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def constructed_runs() -> dict[str, Any]:
    """Those that a plain build can repeat, each once."""
    runs = json.loads((RECORDED / "expected.json").read_text())["runs"]
    repeated = ("regression", "two_nodes", "compressed", "preload", "fileio/2x1")
    return {
        name: run
        for name, run in runs.items()
        if "by_construction" in run and not name.startswith((*repeated, "phases", "python", "halo/6x1-large"))
    }


def record_constructed(run: Mapping[str, Any], compiler: str, folder: Path) -> Path:
    source = RECORDED / "programs" / run["program"]
    program = folder / f"{source.stem}-{compiler}"
    if not program.exists():
        wrapper = "mpif90" if source.suffix == ".F90" else "mpicc" if run["mpi"] else compiler
        build = [wrapper, "-O2", "-g", "-fopenmp", str(source), "-o", str(program)]
        subprocess.run(build, check=True, cwd=folder, env=os.environ | {"OMPI_CC": compiler})
    launcher = ("mpiexec", "-n", run["ranks"]) if run["mpi"] else ()
    out = folder / f"{program.name}-{run['ranks']}x{run['threads']}-{run['args'].replace(' ', '_')}"
    record(out, *launcher, program, *run["args"].split(), variables={"OMP_NUM_THREADS": str(run["threads"])})
    return out


def factor_errors(point: Point, run: Mapping[str, Any]) -> dict[str, float]:
    """For a point in the multiplicative model. A factor that is unavailable is off by all of its value."""
    known = run["by_construction"]
    measured = {theirs: point.value(ours) for theirs, ours in _FACTORS.items()}
    values = point.quantities
    if {Quantity.SERIAL_IDLE_MEAN, Quantity.USEFUL_MEAN, Quantity.OUTSIDE_MPI_MEAN} <= values.keys():
        in_regions = values[Quantity.OUTSIDE_MPI_MEAN] - values[Quantity.SERIAL_IDLE_MEAN]
        measured["omp_serial_eff"] = in_regions / values[Quantity.OUTSIDE_MPI_MEAN]
        measured["omp_region_eff"] = values[Quantity.USEFUL_MEAN] / in_regions
    wanted = (*_FACTORS, "omp_serial_eff", "omp_region_eff")
    return {name: abs((measured.get(name) or 0) - known[name]) for name in wanted if name in known}
