"""mpiP's reports, full and concise. They cover the time between MPI_Init and MPI_Finalize.

mpiP sees no threads and none of the program's functions. The concise report has no row for each rank, so
it gives load balance only where its extremes leave no doubt about the busiest rank.
"""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from popassess.core.call_tree import Region
from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.profiles.call_kinds import kind_of_mpi_call
from popassess.profiles.flat import described
from popassess.profiles.mpi_times import Call, RankTimes, profile_of_ranks, profile_of_sum
from popassess.profiles.report_text import head, read_text

_FIX = "Copy the .mpiP file again, or repeat the run."
_SIGN = re.compile(rb"(?m)^\W{0,8}@\W{1,2}mpiP(-API)?[ \t]*[\r\n]")
_SECTION = re.compile(r"@--- ([^(:@-]*)")
_NUMBER = r"(\d{1,15}(?:\.\d{1,15})?(?:e[-+]\d\d)?)"
_TASK = re.compile(rf"(\d{{1,9}}|\*) {_NUMBER} {_NUMBER} {_NUMBER}")
_STATISTIC = re.compile(rf"(Max|Mean|Min|Stddev|Aggregate) (?:{_NUMBER} {_NUMBER}|-?nan -?nan)(?: .*)?")
_FRAME = re.compile(r"(\d{1,9}) (\d{1,9}) (\S+) (?:(\d{1,9}) )?(.+)")
_SITE_OF_RANK = re.compile(rf"(\w+) (\d{{1,9}}) (\d{{1,9}}|\*) (\d{{1,19}})(?: \S+){{4}} (?:{_NUMBER}|-?nan)")
_TOP_SITE = re.compile(rf"(\w+) (\d{{1,9}}) \S+ \S+ {_NUMBER}(?: (\d{{1,19}}))?(?: \S+)?")
_ROUNDING = 0.011  # two numbers of three digits
_ROUNDING_S = 0.001  # with -e they have three decimals
_NO_RANKS = "the concise report lacks each rank's times: run mpiP without -c"
_NO_CALLS = "the report lacks each rank's calls: run mpiP without -c and -d"


def recognises(path: Path) -> bool:
    return _SIGN.search(head(path)) is not None


def without_copies(paths: list[Path]) -> list[Path]:
    """With -v, mpiP writes a concise report beside the full one."""
    reports = {path: _Report(path) for path in paths if recognises(path)}
    full = {each.identity for each in reports.values() if each.is_full}
    copies = {path for path, each in reports.items() if not each.is_full and each.identity in full}
    return [path for path in paths if path not in copies]


def read(path: Path, shape: Shape) -> Profile:
    report = _Report(path)
    profile = _full(report, shape) if report.is_full else _concise(report, shape)
    facts = {"profiler": f"mpiP {report.fact('Version')}", "command": report.fact("Command")}
    assumed = "mpiP does not record threads, so each rank is taken to have one. Otherwise give --threads."
    return described(profile, facts, {} if shape.threads else {"inferred_shape": assumed})


class _Report:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.facts: dict[str, list[str]] = defaultdict(list)
        self.sections: dict[str, list[tuple[int, str]]] = {}
        rows: list[tuple[int, str]] = []
        number = 0
        for number, raw in enumerate(read_text(path).splitlines(), 1):
            line = " ".join(raw.split())
            if title := _SECTION.match(line):
                if title[1].strip() == "End of Report":
                    return
                rows = self.sections.setdefault(title[1].strip(), [])
            elif line.startswith("@ "):
                key, _, value = line[2:].partition(":")
                self.facts[key.strip()].append(value.strip())
            elif line.strip("-"):
                rows.append((number, line))
        raise ProfileError(f"{path} is cut: it stops at line {number}, before `End of Report`.", _FIX)

    @property
    def is_full(self) -> bool:
        return "MPI Time" in self.sections

    @property
    def identity(self) -> tuple[str, ...]:
        return tuple(map(self.fact, ("Command", "Start time", "Collector PID")))

    def fact(self, key: str) -> str:
        return next(iter(self.facts[key]), "")

    def rows(self, section: str, form: re.Pattern[str]) -> list[re.Match[str]]:
        """Those below the column headings."""
        matches = []
        for number, line in self.sections.get(section, [])[1:]:
            if not (match := form.fullmatch(line)):
                raise self.damage(f"line {number} is no row of `{section}`")
            matches.append(match)
        return matches

    def damage(self, cause: str) -> ProfileError:
        return ProfileError(f"{self.path} is a damaged mpiP report: {cause}.", _FIX)


def _full(report: _Report, shape: Shape) -> Profile:
    rows = report.rows("MPI Time", _TASK)
    hosts = [each.partition(" ")[2] for each in report.facts["MPI Task Assignment"]]
    count = len(hosts) or max(len(rows) - 1, 1)
    if [row[1] for row in rows] != [*map(str, range(count)), "*"]:
        raise report.damage(f"`MPI Time` does not list ranks 0 to {count - 1} and their sum")
    *times, total = (_task_times(report, row) for row in rows)
    if abs(sum(each for each, _ in times) - total[0]) > _ROUNDING * total[0] + _ROUNDING_S * count:
        raise report.damage("the ranks in `MPI Time` do not add up to its last row")
    if not total[0]:
        raise ProfileError(f"{report.path} covers no time.", "Run for longer, and without MPIP=-o.")
    callers, calls = _callers(report), defaultdict(list)
    for row in report.rows("Callsite Time statistics", _SITE_OF_RANK):
        if row[3] != "*":
            if int(row[3]) >= count:
                raise report.damage(f"a call site has rank {row[3]} in a run of {count}")
            seconds = float(row[5] or 0) / 100 * times[int(row[3])][1]
            calls[int(row[3])].append(Call(_region(row[1]), seconds, int(row[4]), callers.get(row[2], ())))
    top = [] if calls else _top_calls(report, count)
    ranks = [
        _rank(runtime, mpi, calls[rank] or _scaled(top, mpi), hosts[rank] if hosts else "")
        for rank, (runtime, mpi) in enumerate(times)
    ]
    profile = profile_of_ranks(report.path, "mpip", ranks, shape)
    return profile if calls else replace(profile, regions_by_thread=False, gaps={Quantity.IO_MAX: _NO_CALLS})


def _task_times(report: _Report, row: re.Match[str]) -> tuple[float, float]:
    """The runtime and the MPI time. The percentage has more digits than the times."""
    runtime, mpi, percent = map(float, row.groups()[1:])
    if abs(runtime * percent / 100 - mpi) > _ROUNDING * runtime + _ROUNDING_S:
        raise report.damage(f"the times of task {row[1]} in `MPI Time` do not fit their percentage")
    _require_within_run(report, runtime * percent / 100, runtime)
    return runtime, runtime * min(percent / 100, 1)


def _require_within_run(report: _Report, mpi_s: float, runtime_s: float) -> None:
    if mpi_s > (1 + _ROUNDING) * runtime_s:
        raise ProfileError(
            f"{report.path} has more MPI time than runtime, as it does when several threads call MPI.",
            "Measure the run with `popassess record`.",
        )


def _rank(runtime_s: float, mpi_s: float, calls: list[Call], host: str = "") -> RankTimes:
    """mpiP's MPI time includes MPI-IO."""
    in_files = sum(call.seconds for call in calls if call.region.kind is not Kind.MPI)
    return RankTimes(runtime_s, max(mpi_s - in_files, 0), calls, host)


def _region(call: str) -> Region:
    return Region(f"MPI_{call}", kind_of_mpi_call(f"MPI_{call}"))


def _callers(report: _Report) -> dict[str, tuple[Region, ...]]:
    """By call site, outermost first. Only a site's first row ends with the call."""
    stacks: dict[str, tuple[Region, ...]] = defaultdict(tuple)
    for site, _, file, line, rest in (row.groups() for row in report.rows("Callsites", _FRAME)):
        function = rest if site in stacks else rest.rpartition(" ")[0]
        is_known = function not in ("", "[unknown]")
        frame = (Region(function, file=file if int(line or 0) else ""),) if is_known else ()
        stacks[site] = frame + stacks[site]
    return stacks


def _top_calls(report: _Report, ranks: int) -> list[Call]:
    """The twenty longest sites, as shares of a second of MPI time."""
    callers = _callers(report)
    return [
        Call(_region(row[1]), float(row[3]) / 100, int(row[4] or 0) / ranks, callers.get(row[2], ()))
        for row in report.rows("Aggregate Time", _TOP_SITE)
    ]


def _scaled(calls: list[Call], mpi_s: float) -> list[Call]:
    return [call._replace(seconds=call.seconds * mpi_s) for call in calls]


def _concise(report: _Report, shape: Shape) -> Profile:
    rows = [row for row in report.rows("Task Time Statistics", _STATISTIC) if row[1] != "Stddev"]
    if [row[1] for row in rows] != ["Max", "Mean", "Min", "Aggregate"]:
        raise report.damage("it has neither `MPI Time` nor a whole `Task Time Statistics`")
    (longest, mean, shortest, total), (most_mpi, mpi, least_mpi, total_mpi) = (
        [float(row[column] or 0) for row in rows] for column in (2, 3)
    )
    count = round(total / mean) if mean else 0
    slack = 1e-6 * count  # six decimals
    fits = count and abs(count * mean - total) <= slack and abs(count * mpi - total_mpi) <= slack
    if not (fits and shortest <= mean <= longest and least_mpi <= mpi <= most_mpi):
        raise report.damage("the rows of `Task Time Statistics` contradict each other")
    _require_within_run(report, mpi, mean)
    calls = _scaled(_top_calls(report, 1), total_mpi)
    profile = profile_of_sum(report.path, "mpip", _rank(total, total_mpi, calls), count, shape)
    stated, gaps = {Quantity.RUNTIME: longest}, {Quantity.IO_MAX: _NO_CALLS}
    # The most time that any rank spent outside MPI lies between these.
    low, high = max(shortest - least_mpi, longest - most_mpi, mean - mpi), longest - least_mpi
    largest = [Quantity.OUTSIDE_MPI_MAX] + [Quantity.USEFUL_MAX] * ((shape.threads or 1) == 1)
    if high - low <= _ROUNDING * high:
        stated |= dict.fromkeys(largest, (low + high) / 2)
    else:
        gaps |= dict.fromkeys(largest, _NO_RANKS)
    return replace(profile, stated=stated, gaps=gaps)
