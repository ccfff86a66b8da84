"""The files that must not change between a study's start and a run's end, which may be days apart."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from popassess.experiments.jobs.file_selection import version_of
from popassess.support.digests import content_digest


@dataclass(frozen=True)
class Snapshot:
    path: Path
    version: str
    digest: str

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(path, version_of(path), content_digest(path))

    def has_changed(self) -> bool:
        """The content is read only if a size or a time differs."""
        return version_of(self.path) != self.version and content_digest(self.path) != self.digest


@dataclass(frozen=True)
class Watched:
    """The job checks the first two, which map paths to digests."""

    fixed: Mapping[str, str] = field(default_factory=dict)  # the program, the inputs and the copied arguments
    arguments: Mapping[str, str] = field(default_factory=dict)  # used in place, so they may be outputs
    # Folders, large files and libraries: slow to check in a job, or not the same on a compute node.
    on_this_host: tuple[Snapshot, ...] = ()

    def changed_on_this_host(self) -> str:
        return next((str(each.path) for each in self.on_this_host if each.has_changed()), "")
