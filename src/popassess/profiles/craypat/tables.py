"""The tables of pat_report that divide time by function group, in each of its three layouts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TITLE = re.compile(r"(?m)^[ \t]*Table (\d{1,4}):")
_AMOUNT = re.compile(r"-?\d[\d,]{0,24}(\.\d{1,12})?")
_DEPTH = re.compile(r"\s*(\d{0,3})(\|*)")
_RANK = re.compile(r"pe\.(\d{1,9})")
_BLOCK = re.compile(r"(?m)^[ \t]*=+\n\s*(\S.*)\n[ \t]*-+\n")
_BLOCK_VALUE = re.compile(
    r"(?m)^[ \t]*(Time|Samp|Imb\. ?Time|Imb\. ?Samp|Calls) .*?(\S+)(?: secs| calls| samp\w*)? *$"
)
_MEASURES = ("Time", "Samp")
_SLACK = 0.015  # of the total: pat_report hides rows under 0.95%
_MOST_HIDDEN = 0.15

_Cells = dict[str, str]


class DamagedTableError(ValueError):
    pass


@dataclass
class Row:
    """Seconds or samples on a rank's main thread."""

    name: str
    mean: float
    excess: float | None = None  # the largest rank's, less the mean
    calls: float | None = None
    ranks: dict[int, float] = field(default_factory=dict)
    parts: list["Row"] = field(default_factory=list)  # the total's groups, or a group's functions


@dataclass(frozen=True)
class Table:
    total: Row
    is_sampled: bool
    lists_all_ranks: bool


def sections(text: str) -> Iterator[tuple[str, str]]:
    """Each table's number and text. Their numbers vary and their titles repeat."""
    _, *pieces = _TITLE.split(text)
    for number, body in zip(pieces[::2], pieces[1::2], strict=True):
        yield number, re.split(r"Notes for table|Observation|=+ +(?:Additional|End of)", body)[0]


def longest_process_s(body: str) -> float | None:
    times = [
        _amount(cells["ProcessTime"])
        for _, name, cells in _rows(body)[1]
        if "ProcessTime" in cells and (name == "Total" or _RANK.fullmatch(name))
    ]
    return max((each for each in times if each), default=None)


def group_table(body: str, ranks: int) -> Table | None:
    """None for a table of anything else."""
    levels, rows = _rows(body)
    levels = [each for each in levels if "HIDE" not in each]
    measure = next((each for each in _MEASURES if rows and each in rows[0][2]), None)
    if levels[:1] != ["Group"] or measure is None:
        return None
    if rows[0][1] != "Total" or not (total := _row(*rows[0][1:], measure)).mean > 0:
        raise DamagedTableError("it does not start with a total")
    above: list[Row | None] = [total]
    for depth, name, cells in rows[1:]:
        if not 0 < depth <= len(above):
            raise DamagedTableError(f"the row above {name[:60]!r} is missing")
        parent, level = above[depth - 1], "".join(levels[depth - 1 : depth])
        above[depth:] = [None]
        rank = _RANK.fullmatch(name)
        if parent is None or not (rank or depth == 1 or (depth == 2 and level.startswith("Function"))):
            continue
        row, percent = _row(name, cells, measure), _amount(cells.get(f"{measure}%", "").removesuffix("%"))
        wholes = (total.mean, parent.mean)  # the second is for -s percent=relative
        if percent and all(abs(percent / 100 * each - row.mean) > _SLACK * total.mean for each in wholes):
            raise DamagedTableError(f"{name[:60]} does not fit its percentage")
        if rank:
            parent.ranks[int(rank[1])] = row.mean
        else:
            above[depth] = row
            parent.parts.append(row)
    table = Table(total, measure == "Samp", "PE" in levels)
    _check(table, ranks)
    return table


def _check(table: Table, ranks: int) -> None:
    total = table.total
    if sum(group.mean for group in total.parts) < (1 - _MOST_HIDDEN) * total.mean:
        raise DamagedTableError("its groups fall short of its total")
    for row in (total, *total.parts, *(function for group in total.parts for function in group.parts)):
        if sum(part.mean for part in row.parts) > row.mean + _SLACK * total.mean:
            raise DamagedTableError(f"the rows below {row.name[:60]} exceed it")
        if row.ranks and max(row.ranks) >= ranks:
            raise DamagedTableError(f"it lists rank {max(row.ranks)} of a run with {ranks}")
        missing = row.mean - sum(row.ranks.values()) / ranks
        if row.ranks and table.lists_all_ranks and abs(missing) > _SLACK * total.mean:
            raise DamagedTableError(f"the ranks below {row.name[:60]} do not give its mean")


def _row(name: str, cells: _Cells, measure: str) -> Row:
    mean = _amount(cells.get(measure, ""))
    return Row(
        name, max(mean or 0, 0), _amount(cells.get(f"Imb{measure}", "--")), _amount(cells.get("Calls", "--"))
    )


def _amount(cell: str) -> float | None:
    if cell in ("--", "", "NA"):
        return None
    if not _AMOUNT.fullmatch(cell):
        raise DamagedTableError(f"{cell[:40]!r} is not a number")
    return float(cell.replace(",", ""))


def _heading(words: str) -> str:
    return re.sub(r"[\s.]", "", words)


_Rows = tuple[list[str], list[tuple[int, str, _Cells]]]


def _rows(body: str) -> _Rows:
    """The levels, such as Group and PE, and each row's depth, name and cells by heading."""
    lines = [line for line in body.splitlines()[1:] if line.strip()]
    for at, line in enumerate(lines[:4]):  # a title may take several lines
        if line.lstrip().startswith("Level,"):
            return _csv_rows([each.strip() for each in lines[at:]])
        if "|" in line:
            return _ruled_rows([each for each in lines[at:] if "|" in each])
        if line.lstrip().startswith("Group /"):
            return [each.strip() for each in line.split("/")], list(_block_rows(body))
    return [], []


def _csv_rows(lines: list[str]) -> _Rows:
    """Names are paths such as USER/pe.0, and may hold commas."""
    _, *headings, levels = lines[0].split(",")
    rows, paths = [], {0: ""}
    for line in lines[1:]:
        if not re.match(r"\d{1,3},", line):
            continue
        depth, *cells = line.split(",", len(headings) + 1)
        if len(cells) <= len(headings):
            raise DamagedTableError(f"the row {line[:60]!r} is short")
        path = cells.pop().strip('"')
        paths[int(depth)] = f"{path}/" if int(depth) else ""
        name = path.removeprefix(paths.get(int(depth) - 1, ""))
        rows.append((int(depth), name, dict(zip(map(_heading, headings), cells, strict=True))))
    return levels.split("/"), rows


def _ruled_rows(lines: list[str]) -> _Rows:
    start = next((at for at, line in enumerate(lines) if line.rpartition("|")[2].strip() == "Total"), 0)
    width = lines[0].count("|")
    heads = [line.split("|", width) for line in lines[:start] if line.count("|") >= width]
    headings = [_heading("".join(words)) for words in list(zip(*heads, strict=True))[:-1]]
    if not {*_MEASURES, "ProcessTime"} & set(headings):
        return [], []
    rows: list[tuple[int, str, _Cells]] = []
    margin = 0
    for line in lines[start:]:
        if not line.strip(" |-=\t"):
            continue
        mark = _DEPTH.match(line)
        assert mark
        *cells, name = (line[mark.end() :] if rows and mark[2] else line).split("|", width)
        if len(cells) != width:
            raise DamagedTableError(f"the row {line.strip()[:60]!r} is short")
        values = dict(zip(headings, map(str.strip, cells), strict=True))
        indent = len(name) - len(name.lstrip())
        if not rows:
            depth, margin = 0, indent
        elif not cells[0].strip():  # an only child with its parent's values
            depth, values = rows[-1][0] + 1, rows[-1][2]
        else:  # other only children keep their parent's bars, and are indented
            depth = int(mark[1] or len(mark[2]) + max(indent - margin, 0))
        rows.append((depth, name.strip(), values))
    return [words[-1].strip() for words in heads if words[-1].strip()], rows


def _block_rows(body: str) -> Iterator[tuple[int, str, _Cells]]:
    """With hardware counters, each row is a block under a name such as `USER / main`."""
    _, *pieces = _BLOCK.split(body)
    for path, block in zip(pieces[::2], pieces[1::2], strict=True):
        names = path.strip().split(" / ")
        cells = {_heading(label): value for label, value in reversed(_BLOCK_VALUE.findall(block))}
        yield 0 if names == ["Total"] else len(names), names[-1], cells
