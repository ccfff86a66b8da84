"""Intel VTune: result folders, their exports, and logs that hold a report."""

from pathlib import Path

from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Profile
from popassess.profiles.neighbours import holds_other_tools, may_be_one_run
from popassess.profiles.report_text import children
from popassess.profiles.vtune import results
from popassess.profiles.vtune.data_limit import refuse_cut_off
from popassess.profiles.vtune.document import outline
from popassess.profiles.vtune.table import EXPORT_THREADS
from popassess.profiles.vtune_exports import FOLDER


def recognises(path: Path) -> bool:
    held = results.held_in(path)
    if not held or path.is_file() or (held[0].path == path and held[0].is_raw):
        return bool(held)
    return not holds_other_tools(path, __name__)


def runs_in(folder: Path) -> list[Path]:
    """The runs among a folder's own entries, with one path for all the nodes of each."""
    groups = results.groups(folder)
    grouped = {result.path for group in groups for result in group}
    runs = [group[0].path for group in groups if recognises(group[0].path)]
    for entry in children(folder):
        file = outline(entry)
        is_log = file and not file.is_refused and any(results.is_log_of(file, group) for group in groups)
        if entry not in grouped and not is_log and recognises(entry):
            runs.append(entry)
    return runs


def whole_run(path: Path) -> Path:
    """The same path for a run's folder, for each of its nodes and for each of their files."""
    if path.is_file():
        folder = path.parent.parent if path.parent.name in (FOLDER, "sqlite-db") else path.parent
        if not _stands_for_its_files(folder):
            return path
        path = folder
    return next((result.path for result in results.run_at(path)), path)


def parts_of(whole: Path) -> list[Path]:
    nodes = results.run_at(whole) if whole.is_dir() else []
    files = (file for node in nodes if _stands_for_its_files(node.path) for file in node.files)
    return [*(node.path for node in nodes), *files]


def _stands_for_its_files(folder: Path) -> bool:
    return may_be_one_run(folder) and recognises(folder)


def read(path: Path, shape: Shape) -> Profile:
    """One node's result stands for the whole run: those beside it are read too."""
    from popassess.profiles.vtune import (
        node,  # late, as every command imports this package to recognise its input
    )
    from popassess.profiles.vtune.assembly import assemble

    found = results.run_at(path)
    if not found:
        raise ProfileError(f"{path} is not the VTune result of one run.", EXPORT_THREADS)
    nodes = [each for result in found for each in node.load(result)]
    if all(result.path != path for result in found):
        refuse_cut_off(results.Result.at(path))  # the job's log lies beside the results
    return assemble(path, nodes, shape)
