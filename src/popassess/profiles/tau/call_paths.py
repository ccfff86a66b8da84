"""Where each thread's time lies: in a call tree if TAU's call paths determine one, or else in a list."""

from collections import defaultdict

from popassess.core.arrays import Floats
from popassess.core.call_tree import Region
from popassess.core.kind import Kind
from popassess.profiles.tau.threads import TIME, VISITS, CallPath, Thread
from popassess.profiles.tau.timers import ROOT

Placed = dict[CallPath, Floats]

_MOST_GUESSED = 0.02  # of a thread's time
_MAX_DEPTH = 200
_MIN_SAMPLES = 50  # on every rank, for their shares to mean something
_IN_START_UP = (Kind.MPI, Kind.MPI_IO_METADATA, Kind.IO_DATA, Kind.IO_METADATA, Kind.OTHER_RUNTIME)


def in_tree(threads: list[Thread]) -> list[Placed] | None:
    """For one rank, whose workers' paths continue from where its main thread forked them."""
    placed: list[Placed] = []
    for thread in threads:
        own, guessed_s = _whole_paths(thread)
        if placed:
            own, misplaced_s = _grafted(own, placed[0])
            guessed_s += misplaced_s
        if guessed_s > _MOST_GUESSED * threads[0].elapsed_s:
            return None
        placed.append(own)
    return placed


def _whole_paths(thread: Thread) -> tuple[Placed, float]:
    """TAU keeps the last TAU_CALLPATH_DEPTH frames. Also the time whose callers that leaves in doubt."""
    callers: dict[CallPath, dict[Region, float]] = defaultdict(lambda: defaultdict(float))
    for path, values in thread.call_paths.items():
        callers[path[1:]][path[0]] += values[VISITS]
    depth = max(map(len, thread.call_paths), default=0)
    placed: Placed = {}
    rest, guessed_s = dict(thread.timers), 0.0
    for path, values in thread.call_paths.items():
        if path[-1] == ROOT:
            continue
        whole, is_guess = path, False
        while whole[0] != ROOT and len(whole) >= depth and (above := callers.get(whole[: depth - 1])):
            is_guess |= len(above) > 1
            if len(whole) > _MAX_DEPTH:
                break
            whole = (max(above, key=above.__getitem__), *whole)
        _add(placed, tuple(each for each in whole if each != ROOT), values)
        rest[path[-1]] = rest.get(path[-1], 0) - values
        guessed_s += values[TIME] * is_guess
    # What no call path holds is at the top. Beside TAU's root, that is a timer whose callers are unknown.
    top = ROOT if ROOT in rest else max(rest, key=thread.inclusive_s.__getitem__, default=ROOT)
    for region, values in rest.items():
        if region == top or values[TIME] > 1e-6:
            _add(placed, (region,), values.clip(min=0))
        if region != top:
            guessed_s += abs(values[TIME])
    return placed, guessed_s if thread.call_paths else float("inf")


def _grafted(own: Placed, main: Placed) -> tuple[Placed, float]:
    """Each path goes where the main thread ran most of it."""
    starts: dict[Region, list[CallPath]] = defaultdict(list)
    for path in main:
        starts[path[-1]].append(path[:-1])
    placed: Placed = {}
    guessed_s = 0.0
    for path, values in own.items():
        fitting = starts.get(path[0], [()])
        for length in range(2, len(path) + 1):
            fitting = [above for above in fitting if above + path[:length] in main] or fitting
        guessed_s += values[TIME] * (len(fitting) > 1)
        _add(placed, fitting[0] + path, values)
    return placed, guessed_s


def in_list(thread: Thread) -> Placed:
    """What MPI_Init and MPI_Finalize call is moved into them: first from the rarest of the likely timers."""
    timers = {region: values.copy() for region, values in thread.timers.items()}
    likely = sorted(
        (each for each in timers if each.kind in _IN_START_UP),
        key=lambda each: (each.kind is Kind.MPI, timers[each][VISITS]),
    )
    for call in (each for each in timers if each.kind is Kind.MPI_STARTUP):
        for region in likely:
            moved_s = max(min(thread.inclusive_s[call] - timers[call][TIME], timers[region][TIME]), 0)
            timers[region][TIME] -= moved_s
            timers[call][TIME] += moved_s
    return {(region,): values for region, values in timers.items()}


def name_sampled_code(mains: list[tuple[Thread, Placed]]) -> None:
    """Shares out each main thread's time outside all timers among the functions that were sampled in it."""
    if any(sum(each[VISITS] for each in thread.samples.values()) < _MIN_SAMPLES for thread, _ in mains):
        return
    for thread, placed in mains:
        if (ROOT,) not in placed:
            continue
        measured, sampled = placed.pop((ROOT,)), sum(thread.samples.values())
        scale = measured / (sampled + (sampled == 0))
        scale[VISITS] = 0
        for function, values in thread.samples.items():
            _add(placed, (function,), values * scale)
        _add(placed, (ROOT,), measured * (sampled == 0))


def _add(placed: Placed, path: CallPath, values: Floats) -> None:
    placed[path] = placed.get(path, 0) + values
