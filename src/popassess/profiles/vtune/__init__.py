"""Intel VTune: result folders, their exports, and logs that hold a report."""

from pathlib import Path

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Profile
from popassess.profiles.folders import children
from popassess.profiles.vtune import loading, results
from popassess.profiles.vtune.assembly import assemble
from popassess.profiles.vtune.data_limit import refuse_cut_off
from popassess.profiles.vtune.document import contents_of
from popassess.profiles.vtune.table import BY_WORKER, EXPORT_THREADS
from popassess.profiles.vtune_exports import FOLDER


def recognises(path: Path) -> bool:
    return bool(results.results_in(path))


def may_share_folder(folder: Path) -> bool:
    return not results.Result.at(folder).is_raw


def report_folder(file: Path) -> Path:
    return file.parent.parent if file.parent.name in (FOLDER, "sqlite-db") else file.parent


def runs_in(folder: Path) -> list[Path]:
    """The runs among a folder's own entries, with one path for all the nodes of each."""
    groups = results.groups(folder)
    grouped = {result.path for group in groups for result in group}
    runs = [group[0].path for group in groups if recognises(group[0].path)]
    for entry in children(folder):
        file = contents_of(entry)
        is_log = file and not file.is_refused and results.is_log_of(file, groups)
        if entry not in grouped and not is_log and recognises(entry):
            runs.append(entry)
    return runs


def whole_run(path: Path) -> Path:
    """The same path for a run's folder and for each of its nodes."""
    return next(iter(parts_of(path)), path)


def parts_of(whole: Path) -> list[Path]:
    return [node.path for node in results.run_at(whole)] if whole.is_dir() else []


def count_runs(file: Path) -> int:
    """A job's log may hold the summaries of a whole series. With a table by thread, it must be one run."""
    log = results.Result.at(file)
    has_threads = any(grouping.intersection(BY_WORKER) for grouping, _ in log.table_kinds)
    return 1 if has_threads else len(results.runs_among(log.summaries))


def read_run(file: Path, number: int, source: Path, shape: Shape) -> Profile:
    return assemble(source, loading.load_run(results.Result.at(file), number), shape)


def read(path: Path, shape: Shape) -> Profile:
    """One node's result stands for the whole run: those beside it are read too."""
    found = results.run_at(path)
    if not found:
        raise ProfileError(f"{path} is not the VTune result of one run.", EXPORT_THREADS)
    nodes = [each for result in found for each in loading.load(result)]
    if all(result.path != path for result in found):
        refuse_cut_off(results.Result.at(path))  # the job's log lies beside the results
    return assemble(path, nodes, shape)
