"""The ids by which a consultant's notes know the findings."""

import re
from collections.abc import Iterator, Sequence
from heapq import nlargest

import numpy as np

from popassess.metrics.attribution.places import is_construct
from popassess.metrics.diagnosis.case import Case, Cause

_MAX_SLUG_LENGTH = 60
# Line numbers, addresses and parameter lists change from one version of a code to the next.
_UNSTABLE = re.compile(r"(?<=\w)\(.*|:\d+\b|\+?0x[0-9a-f]+|@\d+\b")
_CONTRIBUTION = {  # the field by which the region was chosen
    "imbalance": "rank_excess_s",
    "thread_imbalance": "thread_excess_s",
    "serial_region": "serial_s",
    "computation_growth": "time_s",
}
_SHOWS_AS = {
    "imbalance": ("serialisation", "communication"),
    "serialisation": ("communication",),
    "io": ("imbalance", "io_metadata"),
    "io_metadata": ("imbalance", "io"),
}


def identify(case: Case, causes: Sequence[Cause]) -> list[tuple[str, tuple[str, ...]]]:
    """Each cause's id, and those under which its loss was reported while regions had no call paths."""
    ids: list[str] = []
    for cause in causes:
        wanted = _id(cause.symptom, cause.region.name if cause.region else "")
        alike = sum(each.partition("~")[0] == wanted for each in ids)  # as overloads of one function are
        ids.append(f"{wanted}~{alike + 1}" if alike else wanted)
    owner = dict.fromkeys(ids, -1)
    for guess in (_by_own_symptom, _by_other_symptoms):
        for index, cause in enumerate(causes):
            for former in guess(case, cause):
                owner.setdefault(former, index)
    return [(own, tuple(each for each in owner if owner[each] == index)) for index, own in enumerate(ids)]


def _id(symptom: str, name: str) -> str:
    slug = "-".join(re.findall(r"\w+", _UNSTABLE.sub("", name)))[:_MAX_SLUG_LENGTH]
    return f"{symptom}:{slug}" if slug else symptom


def _by_own_symptom(case: Case, cause: Cause) -> Iterator[str]:
    """It was named after the longest region, after a call's caller, or not at all."""
    names = [*(cause.region.inner if cause.region else ()), ""]
    if cause.region and cause.region.row is not None and (seconds := _CONTRIBUTION.get(cause.symptom)):
        places = case.places
        inside = {places.tree[row].name for row in np.flatnonzero(places.below[cause.region.row]).tolist()}
        regions = (region for region in case.useful.values() if region.name in inside)
        names += [each.name for each in nlargest(1, regions, key=lambda each: getattr(each, seconds) or 0)]
    if cause.region:  # an OpenMP loop was a region of its own, which held the time of its callees
        names += filter(is_construct, reversed(cause.region.path))
    else:
        names += cause.waits_in[-2:-1]
    if cause.symptom == "serialisation":
        names += _around_the_wait(case, cause)
    return (_id(cause.symptom, name) for name in names)


def _by_other_symptoms(case: Case, cause: Cause) -> Iterator[str]:
    own = (cause.region.name, *cause.region.inner[-1:]) if cause.region else ()
    for symptom in _SHOWS_AS.get(cause.symptom, ()):
        names = {
            "communication": cause.waits_in[-2:-1],
            "serialisation": (*own, *_around_the_wait(case, cause)),
        }
        yield from (_id(symptom, name) for name in names.get(symptom, own))


def _around_the_wait(case: Case, cause: Cause) -> list[str]:
    """The callers of the waiting call that compute, and the longest region below the innermost of them."""
    computing = [
        name for name in cause.waits_in[:-1] if sum(map(case.mean_s, case.below(name))) >= cause.loss_s
    ]
    return [computing[-1], case.below(computing[-1])[0].name] if computing and cause.loss_s > 0 else []
