"""The exact split of a change of runtime into POP factors.

A runtime is a ladder: mean useful time, the slowest rank's, the runtime on an ideal network, the runtime.
Each step is one factor's seconds, and the ratio of its ends is that factor's efficiency. Only rungs that
both sides measured in the same way are used, so the parts always sum, and multiply, to the whole.
"""

import math
from itertools import pairwise

from popassess.core.comparison import CounterChange, FactorChange
from popassess.core.point import Point
from popassess.core.quantity import Quantity
from popassess.metrics.repeats import centre, with_ideal_runtime

Ladder = dict[str, float]  # the seconds reached once each factor is added

_LABELS = {
    "computation": "Computation",
    "cores": "Number of cores",
    "openmp_serial": "Serial regions",
    "openmp_parallel": "OpenMP regions",
    "openmp": "OpenMP",
    "load_balance": "Load balance",
    "mpi_load_balance": "MPI load balance",
    "other_runtimes": "I/O and other runtimes",
    "serialisation": "Serialisation",
    "transfer": "Transfer",
    "communication": "Communication",
    "parallel": "Parallel overheads",
}
_NEGLIGIBLE = 1e-9  # of the runtime: rounding


def ideal_methods(point: Point) -> set[str]:
    return {run.ideal_method for run in with_ideal_runtime(point.runs) if run.ideal_method}


def factor_changes(old: Point, new: Point) -> tuple[FactorChange, ...]:
    threaded = max(old.threads, new.threads) > 1
    before, after = _ladder(old, threaded), _ladder(new, threaded)
    keys = [key for key in before if key in after]
    if ideal_methods(old) != ideal_methods(new) and "serialisation" in keys:
        keys.remove("serialisation")
    if "computation" not in keys:
        return ()
    if old.cores != new.cores:  # first the new computation as if on the old cores, then their number
        before["cores"], after["cores"] = before["computation"], after["computation"]
        after["computation"] *= new.cores / old.cores
        keys.insert(1, "cores")
    old_rungs, new_rungs = [before[key] for key in keys], [after[key] for key in keys]
    ratios = [1, *(now / then for then, now in zip(old_rungs, new_rungs, strict=True))]
    steps = zip(keys, _steps(old_rungs), _steps(new_rungs), pairwise(ratios), strict=True)
    return tuple(
        FactorChange(
            key=(name := _name(key, keys)),
            label=_LABELS[name],
            old_s=old_s,
            new_s=new_s,
            change_s=new_s - old_s,
            ratio=upper / lower,
        )
        for key, old_s, new_s, (lower, upper) in steps
        if max(abs(old_s) / old_rungs[-1], abs(new_s) / new_rungs[-1]) > _NEGLIGIBLE
    )


def counter_changes(old: Point, new: Point, computation: FactorChange) -> tuple[CounterChange, ...]:
    """Useful time is instructions / IPC / frequency. The logarithms of the ratios share its seconds."""
    means = centre(old.runs), centre(new.runs)
    counts = [mean.get(name) for name in (Quantity.INSTRUCTIONS, Quantity.CYCLES) for mean in means]
    if len(known := [count for count in counts if count]) < len(counts):
        return ()
    instructions, cycles = known[1] / known[0], known[3] / known[2]
    unchanged = math.isclose(computation.ratio, 1)
    weight = computation.old_s if unchanged else computation.change_s / math.log(computation.ratio)
    parts = (
        ("instructions", "Instructions", instructions),
        ("ipc", "Instructions per cycle", cycles / instructions),
        ("frequency", "Frequency", computation.ratio / cycles),
    )
    return tuple(
        CounterChange(key=key, label=label, ratio=ratio, change_s=weight * math.log(ratio))
        for key, label, ratio in parts
    )


def _steps(rungs: list[float]) -> list[float]:
    return [upper - lower for lower, upper in pairwise([0, *rungs])]


def _name(key: str, keys: list[str]) -> str:
    """A step that spans a missing rung takes the name of the parent factor."""
    if key == "openmp_parallel" and "openmp_serial" not in keys:
        return "openmp"
    if key == "transfer" and "serialisation" not in keys:
        return "communication" if {"load_balance", "mpi_load_balance"} & set(keys) else "parallel"
    return key


def _ladder(point: Point, threaded: bool) -> Ladder:
    mean = centre(point.runs) if point.runs else {}
    useful = mean.get(Quantity.USEFUL_MEAN)
    rungs = {"computation": useful}
    if threaded:
        if outside := mean.get(Quantity.OUTSIDE_MPI_MEAN):
            serial = mean.get(Quantity.SERIAL_IDLE_MEAN) if point.threads > 1 else 0
            rungs["openmp_serial"] = useful + serial if useful and serial is not None else None
            rungs["openmp_parallel"] = outside
            rungs["mpi_load_balance"] = mean.get(Quantity.OUTSIDE_MPI_MAX)
    elif busiest := mean.get(Quantity.USEFUL_MAX):
        rungs["load_balance"] = busiest
        rungs["other_runtimes"] = mean.get(Quantity.OUTSIDE_MPI_MAX)
    has_slowest = rungs.get("load_balance") or rungs.get("mpi_load_balance")
    rungs["serialisation"] = mean.get(Quantity.IDEAL_RUNTIME) if has_slowest else None
    rungs["transfer"] = runtime = mean.get(Quantity.RUNTIME)
    if not runtime or not point.runtime_s:
        return {}
    return {key: seconds * point.runtime_s / runtime for key, seconds in rungs.items() if seconds}
