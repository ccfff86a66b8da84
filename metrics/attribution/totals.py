"""Who waits for what, from each member's total in each call path. The members are ranks, or threads.

Arrays have the axes (call path, group, member): one group of ranks, or each rank's threads.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.metrics.attribution.descent import Culprit, explain
from popassess.metrics.attribution.places import Places

_MAX_COLUMNS = 256
_MAX_SITES = 8
_CLOSE_MATCH = 0.7
_HIDDEN = 1.1  # waiting at single calls, over the waiting that the members' totals show
_NOTICEABLE = 0.01  # of the work


def from_totals(
    places: Places, work: Floats, waiting: Floats, team: Ints
) -> tuple[list[tuple[Culprit, int | None]], float]:
    """Each culprit with the path in which it is waited for, and the whole loss, as means over members.

    Members meet at the end of each `team`, which numbers the call paths.
    """
    found, hidden = [], 0.0
    sites = waiting.any(axis=(1, 2))
    uneven = waiting[sites] - waiting[sites].min(axis=2, keepdims=True)
    by_site = np.zeros(len(waiting))
    by_site[sites] = uneven.mean(axis=(1, 2))
    excess = _behind_the_busiest(work, team)
    if by_site.sum() > _HIDDEN * excess.sum():
        work = work.copy()
        for site in np.argsort(-by_site)[:_MAX_SITES].tolist():
            if by_site[site] < _NOTICEABLE * work.sum(axis=0).mean():
                break
            for culprit in _awaited_in(places, waiting[site], work * (team == team[site])[:, None, None]):
                found.append((culprit, site))
                hidden += culprit.loss.sum()
                work[culprit.paths] = work[culprit.paths].mean(axis=2, keepdims=True)
    if found:
        excess = _behind_the_busiest(work, team)
    waits = np.zeros(excess.shape)
    waits[sites] = _pooled(uneven)
    rest = [(each, _site_of(each, waits)) for each in explain_excess(places, excess)]
    return [*found, *rest], hidden + float(excess.sum())


def explain_excess(places: Places, excess: Floats) -> list[Culprit]:
    return explain(places, places.holder_given(excess.sum(axis=1)), excess.sum(axis=0), excess)


def _behind_the_busiest(work: Floats, team: Ints) -> Floats:
    """How much less each member works in each path than its group's busiest one, in pooled columns."""
    excess, works = np.zeros((len(work), min(work[0].size, _MAX_COLUMNS))), work.any(axis=(1, 2))
    for each in np.unique(team[works]):
        paths = np.flatnonzero(works & (team == each))
        own = work[paths]
        excess[paths] = _pooled(_of_member(own, own.sum(axis=0).argmax(axis=1)) - own)
    return excess


def _of_member(values: Floats, member: Ints) -> Floats:
    return np.take_along_axis(values, member[None, :, None], axis=2)


def _awaited_in(places: Places, waiting: Floats, work: Floats) -> Iterator[Culprit]:
    """Code whose spread mirrors the waiting in one call. Another phase may hide it in the totals."""
    late = waiting.argmin(axis=1)
    loss = _pooled((waiting - waiting.min(axis=1, keepdims=True))[None])[0]
    excess = _pooled(_of_member(work, late) - work)
    for culprit in explain(places, places.holder_given(excess.sum(axis=1)), loss, excess)[:1]:
        if culprit.match * culprit.loss.sum() >= _CLOSE_MATCH * loss.sum():
            yield replace(culprit, loss=np.maximum(excess[culprit.paths].sum(axis=0), 0))


def _pooled(values: Floats) -> Floats:
    """A few columns for each call path, which add up to its mean."""
    columns = values.shape[1] * values.shape[2]
    count = min(columns, _MAX_COLUMNS)
    starts = np.arange(count) * columns // count
    return np.asarray(np.add.reduceat(values.reshape(-1, columns), starts, axis=1) / columns)


def _site_of(culprit: Culprit, waits: Floats) -> int | None:
    shared = np.minimum(waits, culprit.loss).sum(axis=1)
    site = int((shared**2 / np.maximum(waits.sum(axis=1), 1e-300)).argmax())
    return site if shared[site] >= culprit.loss.sum() / 4 else None
