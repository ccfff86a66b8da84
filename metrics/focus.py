"""Which call paths are assessed, and to what the time of each is charged."""

import difflib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popassess.core.arrays import Ints
from popassess.core.errors import InputError
from popassess.core.kind import Kind
from popassess.core.profile import Profile
from popassess.core.trace import Trace

WHOLE = "whole"
WHOLE_RUN_ONLY = "the profiler gives this for the whole run only: leave out --focus"
KINDS = tuple(Kind)
_SUGGESTIONS = 5
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Selection:
    """The call paths inside the focus; every other array runs along `paths`."""

    paths: Ints
    owner: Ints  # the region that is charged: the outermost MPI call above the path, else its own
    caller: Ints  # the nearest useful region of another name above the owner, or -1
    kind: Ints  # the owner's, as an index into KINDS
    in_team: Mask  # inside a parallel region
    nested: Mask  # below an MPI call

    def of(self, *kinds: Kind) -> Mask:
        return np.isin(self.kind, [KINDS.index(kind) for kind in kinds])


def is_named(focus: str | None) -> bool:
    return focus not in (None, WHOLE)


def select(run: Profile | Trace, focus: str | None) -> Selection:
    tree = run.tree
    regions = tree.regions
    count = len(tree.region)
    # The extra last entry stands for the parent of the roots, whose index is -1.
    owner, caller = [-1] * (count + 1), [-1] * (count + 1)
    in_mpi, in_team = [False] * (count + 1), [False] * (count + 1)
    inside = [not is_named(focus)] * (count + 1)
    is_mpi = [region.kind.is_mpi for region in regions]
    for path, (index, parent) in enumerate(zip(tree.region.tolist(), tree.parent.tolist(), strict=True)):
        region, above = regions[index], owner[parent]
        in_mpi[path] = in_mpi[parent] or is_mpi[index]
        in_team[path] = in_team[parent] or region.opens_team
        inside[path] = inside[parent] or region.name == focus
        owner[path] = above if in_mpi[parent] else index
        calls = parent >= 0 and regions[above].kind is Kind.USEFUL and regions[above].name != region.name
        caller[path] = above if calls else caller[parent]
    owners = np.array(owner[:-1], dtype=np.int64)
    kind = np.array([KINDS.index(region.kind) for region in regions], dtype=np.int64)[owners]
    kept = np.array(inside[:-1], dtype=bool)
    if focus is None:
        kept &= kind != KINDS.index(Kind.MPI_STARTUP)
    elif focus != WHOLE and not kept.any():
        names = dict.fromkeys(regions[index].name for index in tree.region.tolist())
        raise unknown_region(run.source, focus, list(names))
    paths = np.flatnonzero(kept)
    return Selection(
        paths=paths,
        owner=owners[paths],
        caller=np.array(caller, dtype=np.int64)[paths],
        kind=kind[paths],
        in_team=np.array(in_team)[paths],
        nested=np.array(in_mpi)[tree.parent[paths]],
    )


def unknown_region(source: Path, focus: str, names: list[str]) -> InputError:
    wanted = focus.casefold()
    by_folded = {name.casefold(): name for name in ([WHOLE] if wanted == WHOLE else names)}
    holding = sorted((folded for folded in by_folded if wanted in folded), key=len)
    close = [*holding, *difflib.get_close_matches(wanted, by_folded, _SUGGESTIONS)]
    suggestions = [by_folded[folded] for folded in dict.fromkeys(close)]
    listed = ", ".join(repr(name) for name in (suggestions or names)[:_SUGGESTIONS])
    hint = f"Did you mean {listed}?" if suggestions else f"Its regions include {listed}."
    return InputError(
        f"{source} has no region named {focus!r}.",
        f"{hint if names else 'It names no regions.'} Without --focus the whole run is assessed.",
    )
