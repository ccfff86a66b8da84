"""The deepest places in the call tree that explain a loss.

A loss comes in columns, such as one for each waiting rank. `excess[path, column]` is how much longer the
late side spent in a path's own code than the waiting side; a column's excesses add up to its loss. A place
explains the loss as far as its excess *matches* it in every column, so functions that cancel explain nothing.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.coverage import is_unnamed_code
from popassess.metrics.attribution.places import NOWHERE, Mask, Places, is_entry

_MAX_CULPRITS = 12
_NEGLIGIBLE = 0.02  # of the loss
_MIN_MATCH = 0.3  # of a place's excess that must show as loss
_DOMINANT = 0.75  # of a function's part, for one callee to be named in its place
_LEADING = 0.65
_AS_UNEVEN = 0.35  # a kernel's excess for each second of its time, over that of the phase's largest
_ALIKE = 0.7  # the cosine between the excesses of kernels that share a cause


@dataclass(frozen=True)
class Culprit:
    place: int
    paths: Mask  # whose own time is charged to it
    loss: Floats  # by column
    match: float  # 1: its excess is just its part of the loss
    own_share: float = 1.0  # of `loss`; the rest lies in lesser kernels beside it, which are uneven alike


def explain(places: Places, holder: Ints, loss: Floats, excess: Floats) -> list[Culprit]:
    """Largest first. Their parts do not overlap, and what no place explains is left out."""
    search = _Search(places, holder, np.maximum(loss, 0), excess)
    by_name: dict[str, Culprit] = {}
    for _ in range(_MAX_CULPRITS):
        if (found := search.next()) is None:
            break
        name = places.tree[found.place].name
        if same := by_name.get(name):
            larger = max(same, found, key=lambda each: each.loss.sum())
            found = replace(larger, paths=same.paths | found.paths, loss=same.loss + found.loss)
        by_name[name] = found
    return sorted(by_name.values(), key=lambda each: -each.loss.sum())


class _Search:
    def __init__(self, places: Places, holder: Ints, loss: Floats, excess: Floats) -> None:
        self._places, self._left, self._least = places, loss, _NEGLIGIBLE * loss.sum()
        self._holder, self._parents = holder, [each.parent for each in places.tree]
        self._is_place = holder == np.arange(len(excess))
        self._own = np.zeros(excess.shape)
        for path in np.flatnonzero(holder != NOWHERE).tolist():
            self._own[holder[path]] += excess[path]
        self._whole = self._with_callees(self._is_place)
        self._callers = np.append(holder, NOWHERE)[self._parents]
        self._has_excess = excess.sum(axis=1) > 0
        self._is_free = holder != NOWHERE

    def next(self) -> Culprit | None:
        while (scores := self._scores()).max(initial=0) > self._least:
            place, held, is_explained = self._descend(int(scores.argmax()), scores)
            taken = self._with_its_phase(place, held) if is_explained else held
            own, excess = self._own[held].sum(axis=0), self._own[taken].sum(axis=0)
            self._whole -= self._with_callees(taken)
            self._own[taken] = 0
            own_part, part = np.clip(own, 0, self._left).sum(), np.clip(excess, 0, self._left)
            if is_explained and min(own_part, part.sum()) > 0:
                self._left = self._left - part
                paths = held[self._holder] & self._is_free
                self._is_free &= ~paths
                return Culprit(
                    place, paths, part, own_part / np.abs(own).sum(), min(own_part / part.sum(), 1)
                )
        return None

    def _with_callees(self, counted: Mask) -> Floats:
        """Each place's excess in the counted ones below it. A matrix product leaves all cores spinning."""
        sums = self._own * counted[:, None]
        for path in np.flatnonzero(self._places.below[:, counted].any(axis=1))[::-1].tolist():
            if self._parents[path] >= 0:
                sums[self._parents[path]] += sums[path]
        sums[~self._is_place] = 0
        return sums

    def _with_its_phase(self, place: int, held: Mask) -> Mask:
        """A kernel that dominates a phase stands for all of it, as they have one cause."""
        if len(self._left) == 1:  # then any two excesses look alike
            return held
        own_s, caller = self._own[held].sum(), self._callers[place]
        while caller != NOWHERE and own_s >= _LEADING * self._whole[caller].sum() > 0:
            if self._is_phase(caller) and self._score(self._whole[caller]) > self._score(
                self._own[held].sum(axis=0)
            ):
                held = self._places.below[caller]
            caller = self._callers[caller]
        return held

    def _scores(self) -> Floats:
        scores = np.zeros(len(self._whole))
        scores[self._is_place] = self._score(self._whole[self._is_place])
        return scores

    def _score(self, excess: Floats) -> Floats:
        part = np.clip(excess, 0, self._left).sum(axis=-1)
        match = part / np.maximum(np.abs(excess).sum(axis=-1), 1e-300)
        return np.where(match >= _MIN_MATCH, part * match, 0.0)

    def _descend(self, place: int, scores: Floats) -> tuple[int, Mask, bool]:
        """The place to name, the places whose time it stands for, and whether it explains anything."""
        while True:
            inside, itself = self._places.below[place], np.arange(len(scores)) == place
            deeper = np.where(inside, scores, 0.0)
            deeper[place] = self._score(self._own[place])
            best = int(deeper.argmax())
            if deeper[best] < _DOMINANT * scores[place]:
                if (function := self._one_function(place, scores[place])) is not None:
                    return function
                if self._is_phase(place):
                    return place, inside, True
            if deeper[best] <= self._least:
                return place, inside, False
            if best == place:
                return place, inside if self._is_phase(place) else itself, True
            place = best

    def _one_function(self, place: int, score: float) -> tuple[int, Mask, bool] | None:
        """A function that explains it under several callers together."""
        places, whole = self._places, self._whole.sum(axis=1)
        candidates = places.below[place] & self._is_place
        candidates[place] = False
        fitting = []
        uses_of = Counter(places.tree[each].name for each in np.flatnonzero(candidates).tolist())
        for name in dict.fromkeys(
            places.tree[each].name for each in np.flatnonzero(candidates & (whole > 0)).tolist()
        ):
            if uses_of[name] > 1:
                uses = candidates & places.called(name)
                held = places.below[uses].any(axis=0)
                if self._score(self._own[held].sum(axis=0)) >= _DOMINANT * score:
                    fitting.append((int(np.where(uses, whole, -np.inf).argmax()), held, True))
        return min(fitting, key=lambda each: each[1].sum(), default=None)

    def _is_phase(self, place: int) -> bool:
        """Whether most of it is made of kernels that are uneven in the same way."""
        places = self._places
        name = places.tree[place].name
        if is_entry(name) or is_unnamed_code(name):
            return False
        kernels = np.flatnonzero(self._is_place & (self._callers == place))
        seconds = places.useful_s[kernels]
        seconds = np.append(seconds, places.useful_s[place] - seconds.sum())
        excess, whole = np.vstack([self._whole[kernels], self._own[place]]), self._whole[place]
        parts = excess.sum(axis=1)
        lengths = np.linalg.norm(excess, axis=1)
        alike = excess @ excess[parts.argmax()] > _ALIKE * lengths * lengths[parts.argmax()]
        alike &= parts * seconds[parts.argmax()] >= _AS_UNEVEN * parts.max() * seconds
        if len(whole) == 1:  # any two excesses then look alike, but code without any shows a mixed function
            spared = places.below[place] & places.is_useful & ~self._has_excess
            if places.own_s @ spared > (1 - _DOMINANT) * places.useful_s[place]:
                return False
        if alike.sum() < 2 or parts[alike].sum() < _DOMINANT * whole.sum():
            return False
        return bool(seconds[alike].sum() >= (0.6 if alike.sum() == 2 else 0.4) * places.useful_s[place])
