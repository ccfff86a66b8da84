"""Reads a Cube 4 file (.cubex), as Score-P and Scalasca write it."""

from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.profiles.coverage import with_coverage_checked
from popassess.profiles.cube.devices import read_devices
from popassess.profiles.cube.file import CubeFile
from popassess.profiles.cube.limits import DamageError
from popassess.profiles.cube.measures import read_measures
from popassess.profiles.cube.regions import mpi_by_name_notices
from popassess.profiles.cube.tasks import count_tasks_once
from popassess.support.heap import prepare_heap

_DEVICE_QUANTITIES = (Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX, Quantity.DEVICE_BUSY_MAX)
_LARGE_BYTES = 64 << 20
_DEFAULT_FORMAT = "Run again without setting SCOREP_PROFILING_FORMAT."


def read_cube(path: Path) -> Profile:
    """The values stay in the file, which must remain in place while the Profile is in use."""
    try:
        if path.stat().st_size > _LARGE_BYTES:
            prepare_heap()
        with path.open("rb") as file:
            return _profile(path, CubeFile(path, file))
    except DamageError as damage:
        raise damage.error(path) from damage
    except OSError as error:
        raise ProfileError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from error


def _profile(path: Path, cube: CubeFile) -> Profile:
    _require_time_by_thread(path, cube)
    measures = read_measures(cube, path)
    activity = read_devices(cube)
    tree, values = count_tasks_once(cube.tree, measures.values, cube.task_breakdowns)
    if activity.gap:
        measures.gaps.update(dict.fromkeys(_DEVICE_QUANTITIES, activity.gap))
        measures.notices.append(Notice(code="kernels_missing", message=f"In {path}, {activity.gap}."))
    measures.notices += mpi_by_name_notices(path, cube.anchor.definitions)
    provenance = {
        "profiler": cube.anchor.attributes.get("Creator", "Score-P"),
        "command": cube.anchor.command,
    }
    profile = Profile(
        source=path,
        tool="scorep",
        rank=cube.system.rank,
        thread=cube.system.thread,
        tree=tree,
        values=values,
        hosts=cube.system.hosts,
        gaps=measures.gaps,
        sees_threads=not _is_preloaded(cube),
        devices=activity.devices,
        kernels=activity.kernels,
        notices=tuple(measures.notices),
        provenance={key: text for key, text in provenance.items() if text},
    )
    return with_coverage_checked(profile, cube.anchor.defined_names)


def _require_time_by_thread(path: Path, cube: CubeFile) -> None:
    metrics = cube.anchor.metrics
    if "time" not in metrics:
        raise ProfileError(
            f"{path} has no time metric, which every POP metric needs.",
            "Give the profile.cubex that Score-P wrote, or Scalasca's summary.cubex or scout.cubex.",
        )
    if not cube.has("time"):
        raise ProfileError(
            f"{path} does not store its time as a plain number for each thread.", _DEFAULT_FORMAT
        )
    if metrics.keys() & {"num_threads", "number_of_threads"}:
        raise ProfileError(
            f"{path} merges the threads of each rank, which hides their balance.", _DEFAULT_FORMAT
        )


def _is_preloaded(cube: CubeFile) -> bool:
    """An uninstrumented program shows its MPI calls and nothing else, whatever threads it ran."""
    own_code = (
        region.kind is Kind.USEFUL and role != "artificial"
        for region, role in zip(cube.tree.regions, cube.anchor.roles, strict=True)
    )
    return not any(own_code) and not cube.system.thread.any()
