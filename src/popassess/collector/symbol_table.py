"""`symbols.json`: the functions behind a run's addresses, so that it can be read without its program."""

from popassess.core.record import Record

SYMBOLS_FILE = "symbols.json"


class Source(Record):
    """A function, and the line in it. `file` is empty where there is no debug information.

    `function` is empty for an OpenMP body whose symbol does not name the function that it is part of.
    """

    function: str
    file: str = ""
    line: int | None = None


class SymbolTable(Record):
    """By binary and address: the function, and then those inlined into it, outermost first.

    A binary is its path, a line break, and `build-id:HEX` or else `stat:SIZE:MTIME`. An address is the
    one in the binary's own symbol table. One of which nothing is known is left out.
    """

    binaries: dict[str, dict[int, tuple[Source, ...]]] = {}
