"""What else differed between two assessments, and whether that makes their comparison unfair."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from popassess.core.assessment import Assessment
from popassess.core.comparison import Axis, Basis, Difference
from popassess.core.point import Point
from popassess.metrics.comparison.factors import ideal_methods
from popassess.metrics.comparison.points import Pair, declared_work

_UNKNOWN = "not recorded"
_UNIQUE_TO_A_RUN = {"reproduce", "job_ids", "hosts", "core_hours", "question", "binary"}
# Expected to differ between machines; between versions they compete with the code for the blame.
_PLATFORM_WORDS = {"modules", "compiler", "mpi", "cpu", "partition", "container"}


def differences(
    old: Assessment, new: Assessment, pairs: Sequence[Pair], axis: Axis, basis: Basis
) -> tuple[Difference, ...]:
    found = [*_of_settings(old, new, axis), *_of_points(pairs, axis, basis), *_of_provenance(old, new, axis)]
    return tuple(difference for difference in found if difference.old != difference.new)


def _named(name: str, old: str, new: str, unfair: str | None = None) -> Difference:
    """What only one side recorded is listed, but proves nothing."""
    return Difference(
        name=name, old=old or _UNKNOWN, new=new or _UNKNOWN, unfair=unfair if old and new else None
    )


def _of_settings(old: Assessment, new: Assessment, axis: Axis) -> Iterator[Difference]:
    yield _named("code", old.code, new.code, "These are different programs.")
    yield _named("case", old.case, new.case, "Another input is another amount of work.")
    if axis == "machine":
        yield _named(
            "version", old.version, new.version, "The change mixes the machine's effect with the code's."
        )
    else:
        yield _named(
            "machine", old.machine, new.machine, "The change mixes the code's effect with the machine's."
        )
    yield _named(
        "focus",
        old.focus or "default",
        new.focus or "default",
        "The runtimes cover different parts of the run.",
    )
    yield _named("scaling", old.scaling, new.scaling, "The same point stands for different problem sizes.")
    yield _named("model", old.model, new.model)
    yield _named("reference", old.reference.label, new.reference.label)
    yield _named("variant", old.variant, new.variant)


def _of_points(pairs: Sequence[Pair], axis: Axis, basis: Basis) -> Iterator[Difference]:
    def compared(name: str, values: Callable[[Point], Iterable[str]], unfair: str | None) -> Difference:
        old, new = (sorted({held for pair in pairs for held in values(pair[side])}) for side in (0, 1))
        return _named(name, ", ".join(old), ", ".join(new), unfair)

    yield compared(
        "profiling tool",
        lambda point: (run.tool for run in point.runs),
        "Profilers differ in their overhead and in the regions that they see.",
    )
    yield compared(
        "method",
        ideal_methods,
        "Serialisation and transfer do not compare across methods, so they are shown as one.",
    )
    for old, new in pairs:
        placed = "The ranks were placed differently." if axis == "version" and basis == "shape" else None
        if old.nodes and new.nodes and basis != "nodes":
            yield _named(f"nodes at {new.label}", str(old.nodes), str(new.nodes), placed)
        yield _named(f"GPUs at {new.label}", str(old.gpus or ""), str(new.gpus or ""), placed)
        yield _named(
            f"problem size at {new.label}", _work(old), _work(new), "The runs did different amounts of work."
        )


def _work(point: Point) -> str:
    return f"{work:.12g}" if (work := declared_work(point)) else ""


def _of_provenance(old: Assessment, new: Assessment, axis: Axis) -> Iterator[Difference]:
    for key in sorted((old.provenance.keys() | new.provenance.keys()) - _UNIQUE_TO_A_RUN):
        name = key.replace("_", " ")
        competes = axis == "version" and _PLATFORM_WORDS.intersection(name.lower().split())
        unfair = "The change may come from this and not from the code." if competes else None
        yield _named(name, old.provenance.get(key, ""), new.provenance.get(key, ""), unfair)
