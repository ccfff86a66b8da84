"""The call tree in speedscope's format: https://www.speedscope.app/file-format-schema.json."""

from typing import Any

import numpy as np

from popassess.core.call_tree import CallTree, Region
from popassess.core.profile import Measure, Profile

MAX_THREADS = 32  # that get a profile of their own
MAX_DEPTH = 500  # deeper time stays with the frame at this depth


def call_tree(profile: Profile, title: str) -> dict[str, Any]:
    """Each call path is one sample, which weighs its own time. The first profile sums all threads."""
    tree, width = profile.tree, len(profile.rank)
    chosen = [] if profile.totals_only or not profile.regions_by_thread or width == 1 else _spread(profile)
    seconds = np.zeros((len(tree.parent), 1 + len(chosen)))
    for path in range(len(tree.parent)):
        by_thread = profile.values[Measure.TIME].total(np.array([path]))
        seconds[path] = by_thread.sum(), *by_thread[chosen]
    names = ["All threads", *(f"Rank {profile.rank[each]}, thread {profile.thread[each]}" for each in chosen)]
    stacks = _stacks(tree)

    def sampled(name: str, own: np.ndarray) -> dict[str, Any]:
        paths = np.flatnonzero(own > 0)
        weights = own[paths].tolist()
        return {
            "type": "sampled",
            "name": name,
            "unit": "seconds",
            "startValue": 0,
            "endValue": sum(weights),
            "samples": [stacks[path] for path in paths],
            "weights": weights,
        }

    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": title,
        "exporter": "popassess",
        "shared": {"frames": [_frame(region) for region in tree.regions]},
        "profiles": [sampled(name, own) for name, own in zip(names, seconds.T, strict=True)],
    }


def _spread(profile: Profile) -> list[int]:
    """Columns evenly spread over the job, with main threads first choice."""
    is_small = len(profile.rank) <= MAX_THREADS or profile.ranks == 1
    columns = np.arange(len(profile.rank)) if is_small else np.flatnonzero(profile.thread == 0)
    return [
        int(columns[round(at)]) for at in np.linspace(0, len(columns) - 1, min(MAX_THREADS, len(columns)))
    ]


def _stacks(tree: CallTree) -> list[list[int]]:
    stacks: list[list[int]] = []
    for region, parent in zip(tree.region.tolist(), tree.parent.tolist(), strict=True):
        above = stacks[parent] if parent >= 0 else []
        stacks.append([*above, region] if len(above) < MAX_DEPTH else above)
    return stacks


def _frame(region: Region) -> dict[str, Any]:
    place = {"file": region.file, "line": region.line}
    return {"name": region.name} | {key: value for key, value in place.items() if value}
