"""TAU's profiles: a folder with a file for each thread, or one such folder for each metric.

Thread factors need timers for OpenMP's barriers, and --focus needs whole call paths. Samples name the code
that no timer covers. TAU does not record the number of ranks, so only `shape` or another metric's folder
can show that the last ones are missing.
"""

from pathlib import Path

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Measure, Profile
from popassess.profiles.tau import files
from popassess.profiles.tau.run import to_profile
from popassess.profiles.tau.threads import COUNTERS, Thread, read_thread

_CLOCK_SKEW_S = 5.0


def recognises(path: Path) -> bool:
    if not path.is_dir():
        return files.NAME.fullmatch(path.name) is not None and path.is_file()
    is_plain, metrics = files.has_profiles(path), files.metric_folders(path)
    if is_plain == bool(metrics):  # with both it holds two runs
        return False
    below = (file for levels in (1, 2, 3) for file in path.glob("*/" * levels + "profile.0.0.0"))
    return all(file.parent in metrics for file in below)  # other runs there must not be hidden


def may_share_folder(folder: Path) -> bool:
    """TAU writes into the working folder."""
    return not folder.name.startswith(files.METRIC_FOLDER)


def whole_run(path: Path) -> Path:
    folder = path if path.is_dir() else path.parent
    if not folder.name.startswith(files.METRIC_FOLDER):
        return folder
    return files.metric_folders(folder.parent)[0] if files.has_profiles(folder.parent) else folder.parent


def parts_of(whole: Path) -> list[Path]:
    return [folder / name for folder in _folders(whole) for name in sorted(files.names_in(folder))]


def _folders(whole: Path) -> list[Path]:
    if whole.name.startswith(files.METRIC_FOLDER):
        return files.metric_folders(whole.parent)
    return [whole] if files.has_profiles(whole) else files.metric_folders(whole)


def read(path: Path, shape: Shape) -> Profile:
    whole = whole_run(path)
    clock, folders = files.by_metric(_folders(whole))
    counters = {measure: folders[name] for name, measure in COUNTERS.items() if name in folders}
    paths = files.files_by_rank(clock)
    for other in folders.values():
        if lost := files.names_in(other) - files.names_in(clock):
            raise ProfileError(f"{clock} lacks {min(lost)}, which {other.name} has.", files.FIX)
    if len(paths) < (shape.ranks or 0):
        raise ProfileError(f"{clock} holds {len(paths)} ranks, and {shape.ranks} were expected.", files.FIX)
    ranks = [[read_thread(each, list(counters.values())) for each in own] for own in paths]
    _require_one_run(ranks)
    return to_profile(whole, ranks, [Measure.TIME, Measure.VISITS, *counters], shape)


def _require_one_run(ranks: list[list[Thread]]) -> None:
    """A smaller run overwrites only some files of an earlier one in the same folder."""
    first = ranks[0][0]
    for main, *workers in ranks:
        pid = main.facts.get("pid")
        strays = [each for each in workers if pid and each.facts.get("pid", pid) != pid]
        starts = [each.facts.get("Starting Timestamp", "") for each in (first, main)]
        if all(each.isascii() and each.isdigit() and len(each) < 20 for each in starts):
            later_s = (int(starts[1]) - int(starts[0])) * 1e-6
            if not -main.elapsed_s - _CLOCK_SKEW_S <= later_s <= first.elapsed_s + _CLOCK_SKEW_S:
                strays.append(main)
        if strays:
            raise ProfileError(
                f"{strays[-1].path} is from another run than {first.path.name}.",
                "Delete the earlier run's files, and give each run a folder of its own with PROFILEDIR.",
            )
