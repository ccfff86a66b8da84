"""An open .cubex: its definitions, and its metrics as exclusive values."""

from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from popassess.core.arrays import Ints
from popassess.profiles.cube.anchor import parse_anchor
from popassess.profiles.cube.archive import Archive
from popassess.profiles.cube.rows import NUMBER_TYPES, locate_rows
from popassess.profiles.cube.values import Children, StoredValues, inclusive_order

_STORED_LAYOUTS = ("INCLUSIVE", "EXCLUSIVE", "SIMPLE")


class CubeFile:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path.absolute()
        self._archive = Archive(file)
        self.anchor = parse_anchor(self._archive.anchor())
        self.tree = self.anchor.tree
        self.system = self.anchor.system

    def has(self, name: str) -> bool:
        """Whether the metric is declared, and is stored as plain numbers."""
        metric = self.anchor.metrics.get(name)
        return metric is not None and metric.dtype in NUMBER_TYPES and metric.layout in _STORED_LAYOUTS

    def values(self, name: str, columns: Ints | None = None) -> StoredValues:
        """A metric on the given locations, or else on the CPU threads."""
        metric = self.anchor.metrics[name]
        paths = len(self.tree.parent)
        rows = locate_rows(self._path, self._archive, metric, paths, self.system.locations)
        inclusive = metric.layout == "INCLUSIVE"
        row_of = np.full(paths, -1)
        row_of[self._inclusive_order[rows.positions] if inclusive else rows.positions] = np.arange(
            len(rows.positions)
        )
        return StoredValues(
            rows,
            row_of,
            self._children if inclusive else None,
            self.system.columns if columns is None else columns,
        )

    @cached_property
    def _inclusive_order(self) -> Ints:
        return inclusive_order(self.tree.parent)

    @cached_property
    def task_breakdowns(self) -> Ints:
        """The artificial TASKS call paths, which repeat time that is also booked where the tasks ran."""
        regions = zip(self.tree.regions, self.anchor.roles, strict=True)
        is_breakdown = np.array([region.name == "TASKS" and role == "artificial" for region, role in regions])
        return np.flatnonzero(is_breakdown[self.tree.region])

    @cached_property
    def _children(self) -> Children:
        parent = self.tree.parent.copy()
        parent[self.task_breakdowns] = -1  # the root's inclusive values leave them out
        return Children(parent)
