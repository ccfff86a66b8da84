"""The POP models as trees of formulas, and which of them suits a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from popassess.core.assessment import MetricRow
from popassess.core.point import Point, Run
from popassess.core.quantity import Quantity
from popassess.core.settings import HybridModel
from popassess.metrics.models import additive, io_and_devices, multiplicative, standard
from popassess.metrics.models.formula import Formula, Node, split

Name = Literal["standard", "multiplicative", "additive", "openmp"]
NEGLIGIBLE = 1e-4  # relative: a factor this close to 1 gets no row

_COMPUTATION = split(
    standard.COMPUTATION_SCALING,
    standard.INSTRUCTION_SCALING,
    standard.IPC_SCALING,
    standard.FREQUENCY_SCALING,
)
_MPI_SPLIT = (standard.MPI_SERIALISATION, standard.TRANSFER)
_ALL_THREADS = (standard.LOAD_BALANCE, standard.COMMUNICATION)
_REGIONS = (additive.SERIAL_REGION, additive.OPENMP_REGION)
_MPI = (multiplicative.MPI_PARALLEL, multiplicative.MPI_LOAD_BALANCE, multiplicative.MPI_COMMUNICATION)
_OPENMP = (
    multiplicative.OPENMP_PARALLEL,
    multiplicative.OPENMP_LOAD_BALANCE,
    multiplicative.OPENMP_COMMUNICATION,
)
_DEVICE = (
    split(
        io_and_devices.DEVICE_PARALLEL,
        io_and_devices.DEVICE_LOAD_BALANCE,
        io_and_devices.DEVICE_COMMUNICATION,
        io_and_devices.DEVICE_ORCHESTRATION,
    ),
    Node(io_and_devices.DEVICE_SCALING),
)


@dataclass(frozen=True)
class Model:
    name: Name
    host: Node
    beside: tuple[Node, ...]
    device: tuple[Node, ...]
    unlisted: tuple[Formula, ...]  # computed for scripts, with no row in the table

    @property
    def nodes(self) -> list[Node]:
        return [node for root in (self.host, *self.beside, *self.device) for node, _, _ in root.walk()]

    @property
    def formulas(self) -> list[Formula]:
        return [*(node.formula for node in self.nodes), *self.unlisted]

    def rows(self) -> tuple[MetricRow, ...]:
        sections: dict[Literal["host", "beside", "device"], tuple[Node, ...]] = {
            "host": (self.host,),
            "beside": self.beside,
            "device": self.device,
        }
        return tuple(
            MetricRow(
                key=node.formula.key,
                label=node.formula.label,
                depth=depth,
                parent=parent,
                formula=node.formula.text,
                meaning=node.formula.meaning,
                section=section,
            )
            for section, roots in sections.items()
            for root in roots
            for node, parent, depth in root.walk()
        )


@dataclass(frozen=True)
class _Parts:
    """What differs between models."""

    parallel: Node
    beside: tuple[Node, ...] = ()
    unlisted: tuple[Formula, ...] = ()


def choose_model(points: Sequence[Point], wanted: HybridModel | None) -> Model:
    """One model for the whole series, with the rows that any of its points can fill."""
    runs = [run for point in points for run in point.runs]
    threaded = any(point.threads > 1 for point in points)
    only_openmp = (
        threaded
        and all(point.ranks == 1 for point in points)
        and not _differ(runs, Quantity.OUTSIDE_MPI_MAX, Quantity.RUNTIME)
    )
    by_node = any((point.nodes or 1) > 1 for point in points) and _measured(
        runs, Quantity.OUTSIDE_MPI_NODE_MAX
    )
    name: Name
    if wanted == "additive":
        name, parts = "additive", _additive_openmp() if only_openmp else _additive(by_node)
    elif only_openmp:
        with_workers = [run for point in points if point.threads > 1 for run in point.runs]
        name, parts = "openmp", _openmp(_measured(with_workers, Quantity.SERIAL_IDLE_MEAN))
    elif threaded or wanted == "multiplicative":
        name, parts = "multiplicative", _multiplicative(by_node)
    else:
        name, parts = "standard", _standard(by_node, _loses_outside_mpi(runs))
    extras = list(parts.beside)
    if _measured(runs, Quantity.IO_DATA_MEAN):
        extras += [
            split(io_and_devices.IO, io_and_devices.IO_DATA, io_and_devices.IO_METADATA),
            Node(io_and_devices.IO_WORST_THREAD),
        ]
    has_devices = _measured_or_withheld(runs, Quantity.KERNEL_MEAN) or _measured(
        runs, Quantity.ACCELERATOR_API_MEAN
    )
    if has_devices:
        extras.append(Node(io_and_devices.OFFLOAD))
    host = split(standard.GLOBAL, parts.parallel, _COMPUTATION)
    return Model(name, host, tuple(extras), _DEVICE if has_devices else (), parts.unlisted)


def _standard(by_node: bool, loses_outside_mpi: bool) -> _Parts:
    balance = split(
        standard.LOAD_BALANCE, *([standard.BETWEEN_NODES, standard.INSIDE_NODES] if by_node else [])
    )
    if not loses_outside_mpi:
        communication = split(standard.COMMUNICATION, standard.SERIALISATION, standard.TRANSFER)
        return _Parts(split(standard.PARALLEL, balance, communication))
    # Without a factor of their own, I/O and accelerator calls would pass for serialisation.
    communication = split(standard.COMMUNICATION, *_MPI_SPLIT, standard.OUTSIDE_MPI)
    return _Parts(split(standard.PARALLEL, balance, communication), unlisted=_MPI)


def _mpi_load_balance(by_node: bool) -> Node:
    children = [multiplicative.BETWEEN_NODES, multiplicative.INSIDE_NODES] if by_node else []
    return split(multiplicative.MPI_LOAD_BALANCE, *children)


def _multiplicative(by_node: bool) -> _Parts:
    communication = split(multiplicative.MPI_COMMUNICATION, *_MPI_SPLIT)
    mpi = split(multiplicative.MPI_PARALLEL, _mpi_load_balance(by_node), communication)
    return _Parts(split(standard.PARALLEL, mpi, split(*_OPENMP)), tuple(map(Node, _ALL_THREADS)))


def _additive(by_node: bool) -> _Parts:
    communication = split(
        additive.PROCESS_COMMUNICATION, additive.PROCESS_SERIALISATION, additive.PROCESS_TRANSFER, rule="sum"
    )
    process = split(additive.PROCESS, additive.PROCESS_LOAD_BALANCE, communication, rule="sum")
    parallel = split(standard.PARALLEL, process, split(additive.THREAD, *_REGIONS, rule="sum"), rule="sum")
    return _Parts(parallel, (_mpi_load_balance(by_node),) if by_node else (), (*_ALL_THREADS, *_MPI_SPLIT))


def _openmp(sees_regions: bool) -> _Parts:
    regions = tuple(map(Node, _REGIONS)) if sees_regions else ()
    return _Parts(split(standard.PARALLEL, *_ALL_THREADS), regions, (*_MPI_SPLIT, *_OPENMP))


def _additive_openmp() -> _Parts:
    unlisted = (*_ALL_THREADS, *_MPI_SPLIT, additive.PROCESS, additive.THREAD)
    return _Parts(split(standard.PARALLEL, *_REGIONS, rule="sum"), unlisted=unlisted)


def _loses_outside_mpi(runs: Sequence[Run]) -> bool:
    return _differ(runs, Quantity.USEFUL_MAX, Quantity.OUTSIDE_MPI_MAX) or _differ(
        runs, Quantity.USEFUL_MEAN, Quantity.OUTSIDE_MPI_MEAN
    )


def _measured(runs: Sequence[Run], quantity: Quantity) -> bool:
    return any(quantity in run.quantities for run in runs)


def _measured_or_withheld(runs: Sequence[Run], quantity: Quantity) -> bool:
    return _measured(runs, quantity) or any(quantity in run.gaps for run in runs)


def _differ(runs: Sequence[Run], part: Quantity, whole: Quantity) -> bool:
    both = (run.quantities for run in runs if part in run.quantities and whole in run.quantities)
    return any(abs(held[whole] - held[part]) > NEGLIGIBLE * held[whole] for held in both)
