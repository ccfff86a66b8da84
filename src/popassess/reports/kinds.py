"""The classes of time as a reader sees them, and the colour that each has throughout a report."""

from dataclasses import dataclass

from popassess.core.kind import Kind
from popassess.core.point import Point, RegionResult


@dataclass(frozen=True)
class Activity:
    label: str
    colour: str
    kinds: tuple[Kind, ...]


# After Paul Tol's colours for colour-blind readers; neighbours also differ in lightness, for grey print.
USEFUL = Activity("Computation", "#b9d3e8", (Kind.USEFUL,))
MPI = Activity("MPI", "#cc3311", (Kind.MPI, Kind.MPI_STARTUP))
OPENMP = Activity("OpenMP barriers and runtime", "#d6a21e", (Kind.OPENMP_BARRIER, Kind.OPENMP_MANAGEMENT))
LOCKS = Activity("OpenMP locks", "#332288", (Kind.OPENMP_LOCK,))
IO = Activity("File I/O", "#44aa99", (Kind.MPI_IO_DATA, Kind.MPI_IO_METADATA, Kind.IO_DATA, Kind.IO_METADATA))
ACCELERATOR = Activity("Accelerator calls", "#882255", (Kind.ACCELERATOR_API,))
OTHER = Activity("Other runtimes", "#ee99aa", (Kind.OTHER_RUNTIME,))
MEASUREMENT = Activity("Profiler", "#222222", (Kind.MEASUREMENT,))
IDLE = Activity("Idle", "#757575", (Kind.IDLE,))
ACTIVITIES = (USEFUL, MPI, OPENMP, LOCKS, IO, ACCELERATOR, OTHER, MEASUREMENT, IDLE)
ACTIVITY_OF = {kind: activity for activity in ACTIVITIES for kind in activity.kinds}
LEDGER_COLOURS = {
    "ideal": USEFUL.colour,
    "computation": "#004488",
    "imbalance": "#ee9944",
    "serialisation": "#662211",
    "transfer": MPI.colour,
    "communication": MPI.colour,
    "mpi": MPI.colour,
    "serial_region": "#757575",
    "thread_imbalance": "#c9a0dc",
    "locks": LOCKS.colour,
    "openmp": OPENMP.colour,
    "io": IO.colour,
    "offload": ACCELERATOR.colour,
    "other_runtime": OTHER.colour,
    "measurement": MEASUREMENT.colour,
    "other": "#dddddd",
}


def activity_shares(point: Point) -> dict[Activity, float]:
    """Those that took any time, as shares of all threads' time."""
    total = sum(point.time_by_kind.values())
    seconds = {a: sum(point.time_by_kind.get(kind, 0) for kind in a.kinds) for a in ACTIVITIES}
    return {activity: time / total for activity, time in seconds.items() if time > 0}


def regions_of(point: Point, *activities: Activity) -> list[RegionResult]:
    return [
        region for region in point.regions if ACTIVITY_OF[region.kind] in activities and region.time_s > 0
    ]


def hot_spots(point: Point) -> list[RegionResult]:
    """Empty when a tool knows no functions and books all computation to a name like `[application]`."""
    regions = regions_of(point, USEFUL)
    return [] if len(regions) == 1 and is_placeholder(regions[0].name) else regions


def is_placeholder(name: str) -> bool:
    """True of `[application]`, but not of VTune's `[Loop at line 9 in solve]`."""
    return name.startswith("[") and not name.startswith("[Loop")
