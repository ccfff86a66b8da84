"""Pipelines, from totals alone: each rank waits longer than the one before it, by the time of one stage."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popassess.core.arrays import Floats
from popassess.metrics.attribution.descent import Culprit, explain
from popassess.metrics.attribution.places import Places

_RECEIVES = re.compile(r"recv|wait|probe", re.IGNORECASE)
_SENDS = re.compile(r"send", re.IGNORECASE)
_TOLERANCE = 0.25
_NOTICEABLE = 0.01  # of the work


def pipelines(places: Places, work: Floats, waiting: Floats) -> Iterator[tuple[Culprit, int]]:
    """Each stage, and the call that waits for it. The arrays are by call path and rank."""
    ranks, tree = work.shape[1], places.tree
    by_path = work.mean(axis=1)
    for site in np.flatnonzero(np.ptp(waiting, axis=1) > _NOTICEABLE * by_path.sum()).tolist():
        steps = np.diff(waiting[site])
        stage_s = abs(float(steps.mean()))
        if not _RECEIVES.search(tree[site].name) or np.abs(steps - steps.mean()).max() > stage_s / 2:
            continue
        if waiting[site].min() > stage_s / 2:  # the first rank of a pipeline waits for nobody
            continue
        caller = tree[site].parent
        while caller >= 0 and by_path @ places.below[caller] < (1 - _TOLERANCE) * stage_s:
            caller = tree[caller].parent
        if caller < 0:
            continue
        stage = _stage(places, by_path, caller, stage_s)
        inside = places.below[caller if stage is None else stage]
        # A pipeline in blocks fills in a part of its stage's time, which then only its place can identify.
        sends = any(
            _SENDS.search(tree[each].name) for each in np.flatnonzero(inside & ~places.is_useful).tolist()
        )
        seconds = by_path * inside
        if (stage is None and not sends) or np.ptp(work[inside].sum(axis=0)) > 2 * _TOLERANCE * stage_s:
            continue
        for culprit in explain(places, places.holder, seconds.sum(keepdims=True), seconds[:, None])[:1]:
            is_one = by_path[culprit.paths].max() >= (1 - _TOLERANCE) * seconds.sum()
            if is_one or stage is not None:
                yield replace(culprit, loss=np.array([stage_s * (ranks - 1)])), site


def _stage(places: Places, by_path: Floats, caller: int, stage_s: float) -> int | None:
    """The caller, or its one callee, that takes just as long as a stage."""
    fits = np.abs(places.below @ by_path - stage_s) <= _TOLERANCE * stage_s
    callees = [path for path, node in enumerate(places.tree) if node.parent == caller and fits[path]]
    return caller if fits[caller] else callees[0] if len(callees) == 1 else None
