"""The readers, in the order in which they are asked."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from popassess.core.context import Shape
from popassess.core.profile import Profile
from popassess.profiles import scorep
from popassess.profiles.report_text import has_more_entries


class Reader(Protocol):
    """A module that reads one tool's output.

    Where a run is several sibling files or folders, it also offers `runs_in(folder) -> list[Path]`, with one
    path for each run, or `whole_run(path) -> Path`, the folder that holds all of a file's run.
    Where that is costly, `parts_of(whole) -> list[Path]` names the paths that need not be asked about again.
    """

    def recognises(self, path: Path) -> bool:
        """Whether a file or folder is one run of this tool. It must be cheap."""

    def read(self, path: Path, shape: Shape) -> Profile:
        """The run, or a ProfileError. `shape` is what the user or the plan says about its size."""


MAX_ENTRIES = 100_000
_LATER_READERS = ("builtin", "talp", "nsys", "aps", "vtune")
KNOWN_INPUTS = (
    "popassess reads Score-P and Scalasca experiments (.cubex, .otf2), its built-in profiler's folders, "
    "VTune results and reports, APS reports, Nsight Systems SQLite exports and TALP JSON."
)


def readers() -> Iterator[Reader]:
    """The later ones are imported only when they are asked, which keeps a command's start short."""
    yield scorep
    yield from map(_imported, _LATER_READERS)


def _imported(name: str) -> Reader:
    return cast(Reader, import_module(f".{name}", __package__))


def reader_of(path: Path) -> Reader | None:
    """Only the built-in profiler, with a file for each rank, fills a folder that is too large to search."""
    asked = [_imported("builtin")] if has_more_entries(path, MAX_ENTRIES) else readers()
    return next((reader for reader in asked if reader.recognises(path)), None)
