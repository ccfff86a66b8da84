"""Finds the runs in the paths that a user gives."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.study_folder import is_study_folder
from popassess.profiles.folders import has_more_entries
from popassess.profiles.readers import (
    KNOWN_INPUTS,
    MAX_ENTRIES,
    Reader,
    reader_of,
    reader_of_share,
    readers,
    share_of,
)
from popassess.profiles.scorep_failures import explain_failed_job
from popassess.profiles.unrecognised import unrecognised

MAX_FOLDER_LEVELS = 8
_MAX_RUN_ENTRIES = 64  # a folder of one run's reports has fewer, and a larger one is slow to look through
_NUMBERED = re.compile(r"(.+)#([1-9][0-9]{0,5})")


def find_runs(paths: Iterable[str | Path]) -> list[Path]:
    """One path for each run. A run that failed is an error here or in `read`; it is never left out.

    The runs in a log that holds several are LOG#1, LOG#2 and so on. One run's reports in a folder that
    also holds another tool's results are FOLDER/#vtune or FOLDER/#aps.
    """
    given = list(map(Path, paths))
    if not given:
        raise ProfileError("No profile was given.", KNOWN_INPUTS)
    already_runs = [path for path in given if numbered_run(path) or reader_of_share(path)]
    found = find_results(path for path in given if path not in already_runs)
    return list(dict.fromkeys([*(run for result in found for run in _runs_within(result)), *already_runs]))


def numbered_run(path: Path) -> tuple[Path, int] | None:
    """The file and the number, for a path such as `job.out#2`."""
    match = _NUMBERED.fullmatch(str(path))
    if match is None or os.path.lexists(path) or not os.path.lexists(match[1]):
        return None
    return Path(match[1]), int(match[2])


def _runs_within(path: Path) -> list[Path]:
    if reader_of_share(path):
        return [path]
    with reading(path):
        reader = reader_of(path) if path.is_file() else None
        count = reader.count_runs(path) if reader and hasattr(reader, "count_runs") else 1
    return [Path(f"{path}#{number}") for number in range(1, count + 1)] if count > 1 else [path]


def find_results(paths: Iterable[Path]) -> list[Path]:
    """As `find_runs`, but a log is one result, however many runs it holds."""
    runs: dict[Path, Path] = {}
    whole_runs = _WholeRuns()
    for given in paths:
        with reading(given):
            found = list(_Search(given).runs_at(given, 0))
            if not found:
                raise unrecognised(given)
            for run in found:
                whole = whole_runs.of(run)
                earlier = runs.setdefault(whole.resolve(), run)
                is_another_part = earlier != whole and earlier.resolve() != run.resolve()
                if is_another_part and (reader_of_share(whole) or reader_of(whole)):
                    runs[whole.resolve()] = whole
    results = list(runs.values())
    for reader in readers() if len(results) > 1 else ():
        if hasattr(reader, "without_copies") and len(results) > 1:
            results = reader.without_copies(results)
    return results


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Requires a file or folder, and words what the operating system refuses."""
    try:
        if not path.exists():
            raise ProfileError(f"{path} does not exist.", "Give a run's file or folder, or a folder of runs.")
        if not path.is_file() and not path.is_dir():
            raise ProfileError(
                f"{path} is not an ordinary file or folder.", "Save the profile to a file first."
            )
        yield
    except OSError as error:
        raise ProfileError(
            f"Cannot read {error.filename or path}: {error.strerror}.", "Check the path and its permissions."
        ) from error
    except MemoryError as error:
        raise ProfileError(f"{path} does not fit in memory.", "Use a machine with more memory.") from error


class _Search:
    def __init__(self, top: Path) -> None:
        self._top = top
        self._seen: set[Path] = set()  # links can form loops
        self._entries = 0

    def runs_at(self, path: Path, level: int) -> Iterator[Path]:
        if is_study_folder(path):
            raise ProfileError(
                f"{path} is a study's folder, and only its journal tells repeats from variants and retries.",
                "Repeat its `popassess run` command to analyse it again, or use `popassess report` on it.",
            )
        if reader_of(path):
            yield path
        elif path.is_dir() and path.resolve() not in self._seen:
            self._seen.add(path.resolve())
            found = sorted(self._runs_below(path, level), key=_natural_order)
            failure = None if found else explain_failed_job(path)
            if failure:
                raise failure
            yield from found

    def _runs_below(self, folder: Path, level: int) -> Iterator[Path]:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
        self._entries += len(entries)
        if level > MAX_FOLDER_LEVELS or self._entries > MAX_ENTRIES:
            raise ProfileError(
                f"{self._top} is too large to search: it has over {MAX_FOLDER_LEVELS} levels of folders "
                f"or {MAX_ENTRIES:,} entries outside its runs.",
                "Give the runs, or the folder that holds only them.",
            )
        for reader in readers():
            if hasattr(reader, "runs_in"):
                yield from (run for run in reader.runs_in(folder) if reader_of(run) is reader)
        for entry in sorted(entries):
            if entry.is_file() or entry.is_dir():
                owner = reader_of(entry)
                if owner is None:
                    yield from self.runs_at(entry, level + 1)
                elif not hasattr(owner, "runs_in"):
                    yield entry


class _WholeRuns:
    """The run that each path is a part of. A shell pattern can give thousands of parts, so it remembers."""

    def __init__(self) -> None:
        self._whole_of: dict[Path, Path] = {}
        self._run_in_folder: dict[tuple[Reader, Path], Path | None] = {}

    def of(self, path: Path) -> Path:
        if path not in self._whole_of:
            self._whole_of[path] = self._find(path)
        return self._whole_of[path]

    def _find(self, path: Path) -> Path:
        reader = reader_of(path)
        if reader is None:
            return path
        if path.is_file() and hasattr(reader, "report_folder"):
            key = reader, reader.report_folder(path)
            if key not in self._run_in_folder:
                self._run_in_folder[key] = self._run_in(*key)
            return self._run_in_folder[key] or path
        whole = reader.whole_run(path) if hasattr(reader, "whole_run") else path
        if hasattr(reader, "parts_of"):
            self._whole_of |= dict.fromkeys(reader.parts_of(whole), whole)
        return whole

    def _run_in(self, reader: Reader, folder: Path) -> Path | None:
        if not os.access(folder, os.R_OK) or has_more_entries(folder, _MAX_RUN_ENTRIES):
            return None
        return self.of(folder) if reader_of(folder) is reader else share_of(reader, folder)


def _natural_order(path: Path) -> list[list[str | int]]:
    """p2 comes before p16."""
    return [
        [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"([0-9]+)", part))]
        for part in path.parts
    ]
