"""Which exports are the ranks of one run."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.folders import cached_by_file, children
from popassess.profiles.nsys.export import opened_export

_NAME = re.compile(r"(?i).*\.sqlite3?(\.xz)?")
_RANK_IN_NAME = re.compile(r"(?i)rank[-_.]?([0-9]{1,7})")
_CLOCK_SLACK_NS = 60_000_000_000  # between the nodes' clocks and their starts


@dataclass(frozen=True)
class _Identity:
    rank: int | None = None  # None: no MPI, or several ranks in one export
    world_size: int = 0
    start_ns: int = 0
    is_damaged: bool = False


def is_export(path: Path) -> bool:
    """A damaged file of the right name counts, so that reading it reports the damage."""
    return _identify(path) is not None


def rank_of(path: Path) -> int | None:
    identity = _identify(path)
    return identity.rank if identity else None


def rank_in_name(path: Path) -> int | None:
    named = _RANK_IN_NAME.search(path.name)
    return int(named[1]) if named else None


def _identify(path: Path) -> _Identity | None:
    return _identity(path) if _NAME.fullmatch(path.name) else None


@cached_by_file
def _identity(path: Path) -> _Identity | None:
    try:
        with opened_export(path) as export:
            if not export.is_nsys:
                return None if export.tables else _Identity(rank_in_name(path), is_damaged=True)
            ranks: list[int | None] = [*export.ranks.values()] or [rank_in_name(path)]
            return _Identity(ranks[0] if len(ranks) == 1 else None, export.world_size, export.epoch_ns)
    except ProfileError:
        return _Identity(rank_in_name(path), is_damaged=True)


def groups(folder: Path) -> list[list[Path]]:
    """The ranks of a run have names that differ in a number only: the rank, or the process id."""
    exports = {path: identity for path in children(folder) if (identity := _identify(path))}
    ranked = list(exports.values())
    if ranked and all(each.world_size and each.rank is not None for each in ranked) and _is_one_job(ranked):
        return [list(exports)]  # whatever their names
    alike: dict[str, list[Path]] = defaultdict(list)
    for path, identity in exports.items():
        alike[path.name if identity.rank is None else re.sub("[0-9]+", "0", path.name)].append(path)
    return [run for paths in alike.values() for run in _runs(paths, exports)]


def _is_one_job(members: list[_Identity]) -> bool:
    sound = [each for each in members if not each.is_damaged]
    starts = [each.start_ns for each in sound] or [0]
    return (
        len({each.world_size for each in sound}) <= 1
        and max(starts) - min(starts) < _CLOCK_SLACK_NS
        and len({each.rank for each in members}) == len(members)
    )


def _runs(paths: list[Path], exports: dict[Path, _Identity]) -> list[list[Path]]:
    if _is_one_job([exports[path] for path in paths]):
        return [paths]
    # Otherwise the number that equals the rank is the one that varies within a run.
    runs: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        rank = exports[path].rank
        runs[re.sub(rf"^(.*)(?<![0-9])0*{rank}(?![0-9])", r"\1#", path.name, count=1)].append(path)
    return list(runs.values())
