"""Profiles written out by hand, a row of values by thread for each call path."""

from pathlib import Path

import numpy as np

from popassess.core.call_tree import CallTree, Region
from popassess.core.context import RunContext
from popassess.core.kind import Kind
from popassess.core.profile import DenseValues, Measure, Profile
from popassess.core.quantity import Quantity

_KINDS = {
    "MPI_Init": Kind.MPI_STARTUP,
    "MPI_Finalize": Kind.MPI_STARTUP,
    "MPI_File_write": Kind.MPI_IO_DATA,
    "MPI_File_write_all": Kind.MPI_IO_DATA,
    "barrier": Kind.OPENMP_BARRIER,
    "write": Kind.IO_DATA,
    "open": Kind.IO_METADATA,
    "cudaMemcpy": Kind.ACCELERATOR_API,
    "TRACE BUFFER FLUSH": Kind.MEASUREMENT,
    "libtpsstool": Kind.MEASUREMENT,
}


def _region(name, places):
    kind = _KINDS.get(name, Kind.MPI if name.startswith("MPI_") else Kind.USEFUL)
    return Region(
        name, kind, *places.get(name, ()), opens_team=name == "parallel" or name.startswith("!$omp parallel")
    )


def made(times, *, threads=1, measures=None, places=None, source="run", tool="scorep", **fields):
    """`times` maps paths such as `main/solve` to exclusive seconds; `threads` is a number or one per rank."""
    paths = list(
        dict.fromkeys(
            "/".join(path.split("/")[: depth + 1]) for path in times for depth in range(path.count("/") + 1)
        )
    )
    names = list(dict.fromkeys(path.rpartition("/")[2] for path in paths))
    columns = len(next(iter(times.values())))
    by_rank = [threads] * (columns // threads) if isinstance(threads, int) else threads

    def values(rows):
        return DenseValues(np.array([rows.get(path, [0] * columns) for path in paths], dtype=float))

    return Profile(
        source=Path(source),
        tool=tool,
        rank=np.repeat(np.arange(len(by_rank)), by_rank),
        thread=np.concatenate([np.arange(count) for count in by_rank]),
        tree=CallTree(
            regions=tuple(_region(name, places or {}) for name in names),
            region=np.array([names.index(path.rpartition("/")[2]) for path in paths]),
            parent=np.array([paths.index(path.rpartition("/")[0]) if "/" in path else -1 for path in paths]),
        ),
        values={measure: values(rows) for measure, rows in {Measure.TIME: times, **(measures or {})}.items()},
        **fields,
    )


def mpi_run(useful, runtime=None, *, ideal=None, instructions=None, cycles=None, context=None, **fields):
    """Each rank computes for its `useful` seconds and spends the rest of the runtime in MPI."""
    runtime = runtime or max(useful)
    stated = {Quantity.IDEAL_RUNTIME: ideal, Quantity.INSTRUCTIONS: instructions, Quantity.CYCLES: cycles}
    return made(
        {"main/solve": useful, "main/MPI_Allreduce": [runtime - each for each in useful]},
        stated={quantity: value for quantity, value in stated.items() if value is not None},
        context=RunContext(**(context or {})),
        **fields,
    )


def values_of(point, *keys):
    return [point.value(key) for key in keys]


def codes(assessment):
    return [warning.code for warning in assessment.warnings]
