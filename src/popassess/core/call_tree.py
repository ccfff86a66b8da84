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

    def names(self, path: int) -> tuple[str, ...]:
        """The regions on a path, outermost first."""
        names: list[str] = []
        while path >= 0:
            name = self.regions[self.region[path]].name
            if names[-1:] != [name]:  # a parallel region may be named after its function
                names.append(name)
            path = int(self.parent[path])
        return tuple(reversed(names))
