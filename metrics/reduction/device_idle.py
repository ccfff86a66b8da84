"""What the host did while a device had no work, from probes of both."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from popassess.core.arrays import Floats, Ints
from popassess.core.call_tree import CallTree
from popassess.core.device import DeviceProbes, HostActivity, HostSite
from popassess.core.kind import Kind
from popassess.core.node_level import NOT_BROKEN_DOWN
from popassess.core.profile import Measure, Profile
from popassess.metrics.attribution.places import is_import, is_operator
from popassess.metrics.focus import Mask

MAX_HOST_ACTIVITIES = 200  # and as many again that belong to no function
_PROBE_ERROR = 1.05
_MIN_HANDOVERS = 20  # to or from another function with no call between, as in a loop
_MAX_CORRECTION = 2
_WARM_UP = 0.02  # of the device's busy time
_LONGEST_WARM_UP_S = 0.25  # at one site; a longer stay is the program's own work
_PYTORCH = ("torch.", "at::native::")


class _Activity(NamedTuple):
    functions: tuple[str, ...]
    call: tuple[str, ...]  # a runtime's call, an import or an operator, which stays when the path is cut
    kind: Kind
    asleep: bool


def probes_by_site(sites: Sequence[HostSite], probes: DeviceProbes, counted: Mask) -> Floats:
    """Ranks that are counted share a probe equally."""
    weights = counted / np.maximum(counted.sum(axis=0), 1)
    return np.asarray(np.bincount(probes.sites[counted], weights[counted], len(sites)), np.float64)


def idle_seconds(
    profile: Profile, sites: Sequence[HostSite], probes: DeviceProbes, inside: Mask, idle_s: float, main: Ints
) -> Floats:
    """By site, and then that of start and exit. `main` are the columns of the threads that were probed."""
    is_busy = probes.in_kernel | probes.in_transfer
    is_between = np.logical_or.accumulate(is_busy) & np.logical_or.accumulate(is_busy[::-1])[::-1]
    idle, outer = (probes_by_site(sites, probes, inside & ~each) for each in (is_busy, is_busy | is_between))
    outer *= np.array([_is_in_no_function(profile.tree, site.path) for site in sites], bool)
    each_s = idle_s / max(idle.sum(), 1)
    if not probes.spacing_s:
        return np.append(idle - outer, outer.sum()) * each_s
    is_early = np.cumsum(is_busy) < _WARM_UP * is_busy.sum()
    early = probes_by_site(sites, probes, inside & ~is_busy & is_early)
    outer += early * _warms_up(profile.tree, sites, early * probes.spacing_s)
    idle = _fitted_to_samples(profile, sites, probes, idle - outer, main)
    # The focus's time is sampled, and its error must not pass for idle time that no probe saw.
    return np.append(idle, outer.sum()) * min(each_s, _PROBE_ERROR * probes.spacing_s)


def _warms_up(tree: CallTree, sites: Sequence[HostSite], early_s: Floats) -> Mask:
    """PyTorch starts its threads, workers and libraries in the first step, for whoever calls it first."""
    is_short = (early_s > 0) & (early_s < _LONGEST_WARM_UP_S)
    for index in np.flatnonzero(is_short).tolist():
        is_short[index] = any(name.startswith(_PYTORCH) for name in tree.names(sites[index].path))
    return is_short


def _fitted_to_samples(
    profile: Profile, sites: Sequence[HostSite], probes: DeviceProbes, idle: Floats, main: Ints
) -> Floats:
    """A sample claims the probes before it, which favours the last function that runs between two calls."""
    tree, paths = profile.tree, np.array([site.path for site in sites], np.int64)
    is_useful = np.array([*(tree.regions[tree.region[path]].kind is Kind.USEFUL for path in paths), False])
    at, in_own_code = paths[probes.sites], is_useful[probes.sites]
    hands_over = in_own_code[:, :-1] & in_own_code[:, 1:] & (at[:, :-1] != at[:, 1:])
    handovers = np.bincount(np.append(at[:, :-1][hands_over], at[:, 1:][hands_over]))
    probed = np.bincount(at[in_own_code])
    change = np.zeros(len(sites))
    for path in np.flatnonzero(handovers >= _MIN_HANDOVERS).tolist():
        if not _is_in_no_function(tree, path):
            sampled_s = profile.values[Measure.TIME].total(np.array([path]))[main].sum()
            ratio = np.clip(sampled_s / (probed[path] * probes.spacing_s), 0, _MAX_CORRECTION)
            change[paths == path] = idle[paths == path] * (ratio - 1)
    gains, losses = change.clip(min=0), -change.clip(max=0)
    moved = min(gains.sum(), losses.sum())
    return idle + moved * (gains / gains.sum() - losses / losses.sum()) if moved else idle


def _is_in_no_function(tree: CallTree, path: int) -> bool:
    return bool(tree.parent[path] == 0) and tree.regions[tree.region[path]].name == NOT_BROKEN_DOWN


def host_activities(tree: CallTree, sites: Sequence[HostSite], seconds: Floats) -> tuple[HostActivity, ...]:
    """Each path is placed at the line on which it spends most."""
    sums: dict[_Activity, float] = defaultdict(float)
    places: dict[_Activity, HostSite] = {}
    for index in np.argsort(-seconds[:-1], kind="stable")[: np.count_nonzero(seconds[:-1])].tolist():
        site = sites[index]
        names, kind = tree.names(site.path)[1:], tree.regions[tree.region[site.path]].kind
        if imports := [depth for depth, name in enumerate(names) if is_import(name)]:
            key = _Activity(names[: imports[0]], names[imports[0] : imports[0] + 1], Kind.USEFUL, False)
        else:
            depth = len(names) - (kind is not Kind.USEFUL)
            key = _Activity(names[:depth], names[depth:], kind, site.asleep)
            places.setdefault(key, site)
        sums[key] += float(seconds[index])
    _move_short_paths_up(sums, float(seconds.sum()) / MAX_HOST_ACTIVITIES)
    activities = [
        HostActivity(
            path=key.functions + key.call,
            file=places[key].own_line[0] if key in places else "",
            line=places[key].own_line[1] if key in places else None,
            kind=key.kind,
            asleep=key.asleep,
            time_s=time_s,
        )
        for key, time_s in sums.items()
    ]
    if outside_s := float(seconds[-1]):
        outside = HostActivity(
            path=(NOT_BROKEN_DOWN,), kind=Kind.USEFUL, at_start_or_exit=True, time_s=outside_s
        )
        activities.append(outside)
    return tuple(sorted(activities, key=lambda each: -each.time_s)[: 2 * MAX_HOST_ACTIVITIES])


def _move_short_paths_up(sums: dict[_Activity, float], least_s: float) -> None:
    """A Python program's time is spread over thousands of paths, and none of it may be lost."""
    if len(sums) <= MAX_HOST_ACTIVITIES:
        return
    for depth in range(max(len(key.functions) for key in sums), 0, -1):
        for key in [key for key in sums if len(key.functions) == depth and sums[key] < least_s]:
            *above, last = key.functions
            call = (last,) if key.kind is Kind.USEFUL and is_operator(last) else key.call
            sums[key._replace(functions=tuple(above), call=call)] += sums.pop(key)
