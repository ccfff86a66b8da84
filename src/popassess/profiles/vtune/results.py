"""Which files and folders make up one run."""

import re
from dataclasses import dataclass
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.folders import children
from popassess.profiles.report_text import head_and_tail
from popassess.profiles.vtune import dicer
from popassess.profiles.vtune.document import Contents, contents_of
from popassess.profiles.vtune.summary import Summary
from popassess.profiles.vtune.table import TableKind
from popassess.profiles.vtune_exports import FOLDER

_MARKER_SUFFIXES = (".vtune", ".amplxe")
_CLOCK_SLACK_S = 1.0

Period = tuple[float, float]


@dataclass(frozen=True)
class Result:
    """What one node's result folder holds, or one file that was given alone."""

    path: Path
    files: dict[Path, Contents]
    database: Path | None
    marker: Path | None

    @classmethod
    def at(cls, path: Path) -> "Result":
        entries = [path] if path.is_file() else children(path) + children(path / FOLDER)
        databases = [each for each in entries + children(path / "sqlite-db") if each.name in dicer.NAMES]
        markers = [each for each in entries if each.suffix in _MARKER_SUFFIXES and each.is_file()]
        files = {each: found for each in entries if (found := contents_of(each))}
        return cls(path, files, next(iter(databases), None), next(iter(markers), None))

    @property
    def is_raw(self) -> bool:
        """Whether VTune itself wrote the folder, and so could export from it."""
        has_parts = any((self.path / part).is_dir() for part in ("data.0", "sqlite-db"))
        return has_parts or (self.path.is_dir() and self.marker is not None)

    @property
    def exists(self) -> bool:
        is_settings = self.path.name == "collection.cfg"
        return bool(self.database or self.marker or self.is_raw or self.files or is_settings)

    @property
    def summaries(self) -> list[Summary]:
        return [summary for each in self.files.values() for summary in each.summaries]

    @property
    def table_kinds(self) -> list[TableKind]:
        return [kind for each in self.files.values() for kind in each.table_kinds]

    @property
    def is_one_run(self) -> bool:
        if self.database or self.is_raw or self.path.is_file():
            return self.exists
        kinds = self.table_kinds
        return self.exists and len(set(kinds)) == len(kinds) and len(runs_among(self.summaries)) <= 1

    def origin(self) -> tuple[str, Period | None]:
        """The host and the time of the collection, as far as they are stated."""
        if summaries := self.summaries:
            return summaries[0].host.lower(), summaries[0].period
        if self.database and not self.marker:
            return dicer.host_of(self.database).lower(), None
        marker = head_and_tail(self.marker).decode(errors="replace") if self.marker else ""
        host = re.search(r"<hostname[^>]*>([^<]*)", marker)
        times = re.findall(r"<collectiontime(?:begin|end)[^>]*>([0-9]{1,12})<", marker)
        return host[1] if host else "", (float(times[0]), float(times[1])) if len(times) == 2 else None


def _overlap(one: Period | None, other: Period | None) -> bool | None:
    if one is None or other is None:
        return None
    return max(one[0], other[0]) <= min(one[1], other[1]) + _CLOCK_SLACK_S


def runs_among(summaries: list[Summary]) -> list[list[Summary]]:
    """Summaries from different hosts at the same time are the nodes of one run. Copies are dropped."""
    runs: list[list[Summary]] = []
    by_host: dict[str, Summary] = {}  # of the last run
    for summary in summaries:
        first = runs[-1][0] if runs else None
        twin = by_host.get(summary.host) if first and first.host and summary.host else first
        if twin and _is_copy(twin, summary):
            continue
        if first and not twin and _overlap(first.period, summary.period) and _is_one_job(first, summary):
            runs[-1].append(summary)
        else:
            runs.append([summary])
            by_host.clear()
        by_host[summary.host] = summary
    return runs


def _is_one_job(one: Summary, other: Summary) -> bool:
    """One log is one job, whose nodes may run different programs."""
    command = "application command line"
    return one.path == other.path or one.text(command) == other.text(command)


def _is_copy(one: Summary, other: Summary) -> bool:
    """One result's summary in two formats, which round differently."""
    try:
        return _overlap(one.period, other.period) is not False and abs(one.elapsed_s - other.elapsed_s) < 1e-3
    except ProfileError:
        return False


def groups(folder: Path, prefix: str = "") -> list[list[Result]]:
    """The runs among the sub-folders. An MPI run has a result `NAME.<host>` for each node."""
    found: list[list[Result]] = []
    by_name: dict[str, tuple[list[Result], set[str], Period | None]] = {}
    for child in children(folder):
        if not (child.is_dir() and child.name.startswith(prefix) and child.name != FOLDER):
            continue
        result = Result.at(child)
        if not result.is_one_run:
            continue
        host, period = result.origin()
        name, suffix = _split_name(child.name, host)
        group, hosts, first_period = by_name.get(name, ([], set(), None))
        overlap = _overlap(first_period, period)
        together = overlap if suffix.isdigit() else overlap is not False and host not in hosts
        if not _is_named_as_node(child, host):
            found.append([result])
            continue
        if not (group and together):
            group, hosts, _ = by_name[name] = [], set(), period
            found.append(group)
        group.append(result)
        hosts.update([host] if host else [])
    return found


def _is_named_as_node(folder: Path, host: str) -> bool:
    """The jobs of a series may run at the same time too, but are not named after their hosts."""
    name, suffix = _split_name(folder.name, host)
    if suffix.isdigit():  # old releases wrote NAME.<rank>
        return (folder.parent / f"{name}0").is_dir()
    return bool(suffix) and suffix.lower().startswith(host.partition(".")[0])


def _split_name(name: str, host: str) -> tuple[str, str]:
    """NAME and the host name may both hold dots, so the stated host decides where it can."""
    at = name.lower().rfind("." + host.partition(".")[0]) if host else -1
    at = name.find(".") if at < 0 else at
    return (f"{name[:at]}.", name[at + 1 :]) if at > 0 else (name, "")


def results_in(path: Path) -> list[Result]:
    """The results of the one run that `path` holds; none if it is no run of VTune's, or several."""
    own = Result.at(path)
    if own.marker == path:  # the file that VTune's own window opens stands for its folder
        return [Result.at(path.parent)] if path.stem == path.absolute().parent.name else [own]
    folders = {child for child in children(path) if child.is_dir() and child.name != FOLDER}
    if folders and not (own.database or own.is_raw):
        below = groups(path)
        is_alone = len(below) == 1 and folders == {result.path for result in below[0]}
        if is_alone and all(is_log_of(each, below) for each in own.files.values()):
            return below[0]
        if below or not own.table_kinds:
            return []
    return [own] if own.is_one_run else []


def run_at(path: Path) -> list[Result]:
    """As `results_in`, with the other nodes' results if they lie beside `path`."""
    held = results_in(path)
    name, dot, _ = path.name.partition(".")
    if not (held and held[0].path == path and name and dot and path.is_dir()):
        return held
    if not _is_named_as_node(path, held[0].origin()[0]):  # spares a long series a search for each run
        return held
    siblings = groups(path.parent, name + dot)
    return next((group for group in siblings if any(each.path == path for each in group)), held)


def is_log_of(file: Contents, runs: list[list[Result]]) -> bool:
    """Whether a file beside these runs only repeats what their collections printed."""
    periods = [nodes[0].origin()[1] for nodes in runs]
    is_repeated = (
        any(_overlap(each.period, period) is not False for period in periods) for each in file.summaries
    )
    return bool(runs) and not file.table_kinds and all(is_repeated)
