"""Tables of the file calls at one job size."""

from popassess.core.file_io import OPERATIONS, FileIo, IoTotal, Operation
from popassess.core.point import Point
from popassess.reports import formats
from popassess.reports.tables import table as column
from popassess.reports.tables.table import Column, Table

_SHOWN = 6
_NEGLIGIBLE = 0.01  # of all time in file calls
_VISIBLE = 0.01  # of the runtime
_NONE = FileIo(totals={}, files=(), ranks=())
_LABELS = {Operation.READ: "Reading", Operation.WRITE: "Writing", Operation.METADATA: "Metadata"}


def operations(point: Point) -> Table:
    io = _worth_a_table(point)
    busiest = {
        each.operation: each for each in sorted(io.ranks, key=lambda each: each.time_s) if point.ranks > 1
    }

    def total(operation: Operation) -> IoTotal:
        return io.totals[operation]

    return Table(
        [operation for operation in OPERATIONS if operation in io.totals],
        [
            Column("Operation", _LABELS.get),
            column.seconds("Time, all ranks", lambda each: total(each).time_s, "bar"),
            column.count("Calls", lambda each: total(each).calls),
            column.data_size("Data", lambda each: total(each).bytes or None),
            column.data_size("Per call", lambda each: _ratio(total(each).bytes, total(each).calls)),
            column.count("Slowest rank", lambda each: busiest[each].rank if each in busiest else None),
            column.seconds("Its time", lambda each: busiest[each].time_s if each in busiest else None),
        ],
        doubts=lambda _: point.doubts,
    )


def files(point: Point) -> Table:
    io = _worth_a_table(point)
    least = _NEGLIGIBLE * io.time_s
    return Table(
        io.files,
        [
            column.name("File", lambda use: formats.path_end(use.file) or "(not known)"),
            Column("Path", lambda use: " › ".join(use.path), _calls, below=True),
            Column("Operation", lambda use: _LABELS[use.operation], style="number"),
            column.seconds("Time, all ranks", lambda use: use.time_s, "bar"),
            column.count("Calls", lambda use: use.calls),
            column.data_size("Data", lambda use: use.bytes or None),
            column.count("Ranks", lambda use: use.ranks if point.ranks > 1 else None),
        ],
        shown=min(_SHOWN, sum(use.time_s >= least for use in io.files) or _SHOWN),
        doubts=lambda _: point.doubts,
    )


def _worth_a_table(point: Point) -> FileIo:
    io = point.file_io or _NONE
    slowest_s = max((rank.time_s for rank in io.ranks), default=0)
    return io if slowest_s >= _VISIBLE * (point.runtime_s or 0) else _NONE


def _ratio(amount: float, calls: float) -> float | None:
    return amount / calls if amount and calls else None


def _calls(path: str) -> str:
    return " › ".join(formats.path_frames(path.split(" › "), 4))
