"""The regions of a program, and the call paths that lead to them."""

from dataclasses import dataclass

from popassess.core.arrays import Ints
from popassess.core.kind import Kind


@dataclass(frozen=True)
class Region:
    """A function, MPI call, OpenMP construct or other named piece of code."""

    name: str
    kind: Kind = Kind.USEFUL
    file: str = ""
    line: int | None = None
    opens_team: bool = False  # an OpenMP parallel region: it and all below it are parallel code


@dataclass(frozen=True)
class CallTree:
    """Call paths, parents before their children. Path `p` runs `regions[region[p]]`; a root's parent is -1.

    Time below an MPI call belongs to that call, whatever the kind of the nested region.
    """

    regions: tuple[Region, ...]
    region: Ints
    parent: Ints
