"""A Profile from the threads of all ranks."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from popassess.core.call_tree import Region
from popassess.core.context import RunContext, Shape
from popassess.core.coverage import NEED_WAITING_TIMES
from popassess.core.errors import InputError, ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.profiles.coverage import with_coverage_checked
from popassess.profiles.flat import Tally, described
from popassess.profiles.tau.call_paths import Placed, in_list, in_tree, name_sampled_code
from popassess.profiles.tau.files import FIX
from popassess.profiles.tau.threads import TIME, Thread, devices_of
from popassess.profiles.tau.timers import ROOT, forks, is_construct, is_team_member

_CALL_PATHS = "run with TAU_CALLPATH=1 and TAU_CALLPATH_DEPTH=100"
_NO_WAITS = (
    "TAU did not time the threads' waiting: run with `tau_exec -ompt` and TAU_OMPT_SUPPORT_LEVEL=full, "
    "or instrument with OPARI2"
)
_SHARED_GPUS = "TAU does not say which ranks of a node share a GPU: run with `popassess record`"
_POLLING = re.compile(r"MPI_(Test|Im?probe)")
_HARMLESS = re.compile(r"MPI_(Comm_(rank|size)|Wtime|Type_|Get_count)")
_COUNT = re.compile(r"[1-9][0-9]{0,3}")
_OF_THREADS = (Quantity.USEFUL_MEAN, Quantity.USEFUL_MAX, Quantity.USEFUL_NODE_MAX, Quantity.SERIAL_IDLE_MEAN)
_OF_DEVICES = (Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX, Quantity.DEVICE_BUSY_MAX)
_SLACK = 0.01  # of a rank's time


def to_profile(path: Path, everything: list[list[Thread]], measures: list[Measure], shape: Shape) -> Profile:
    ranks, streams, helpers = _sorted_out(everything)
    threads = max(*map(len, ranks), *map(_untimed_team, everything))
    sees_threads = any(each.has(Kind.OPENMP_BARRIER, Kind.OTHER_RUNTIME) for own in ranks for each in own[1:])
    gaps = {} if sees_threads or threads == 1 else dict.fromkeys(_OF_THREADS, _NO_WAITS)
    ranks = ranks if sees_threads else [own[:1] for own in ranks]
    trees = [in_tree(own) for own in ranks]
    has_tree = all(trees)
    placed = [
        tree if tree and has_tree else list(map(in_list, own)) for tree, own in zip(trees, ranks, strict=True)
    ]
    parallel = set() if has_tree else _parallel_timers(ranks)
    if parallel and not all(_is_serial_time_known(own[0], parallel) for own in ranks):
        gaps[Quantity.SERIAL_IDLE_MEAN] = (
            f"some timers ran both in and outside parallel regions: {_CALL_PATHS}"
        )
    name_sampled_code([(own[0], paths[0]) for own, paths in zip(ranks, placed, strict=True)])
    tally = _tally(placed, measures, parallel)
    hosts = tuple(own[0].facts.get("Hostname") or own[0].facts.get("Node Name", "") for own in ranks)
    devices, kernels = devices_of(streams)
    if len({hosts[each.ranks[0]] for each in devices}) < len({each.ranks for each in devices}):
        devices, gaps = (), gaps | dict.fromkeys(_OF_DEVICES, _SHARED_GPUS)
    lost, warnings = _throttling(ranks)
    if helpers and not shape.threads and (sees_threads or threads == 1):
        warnings["inferred_shape"] = (
            f"{helpers} of its threads timed none of the program's code, so they are taken for helpers of a "
            "library, and not for cores. If they did the program's work, give --threads."
        )
    if sees_threads:
        warnings |= _short_teams(everything)
    tree = tally.tree()
    profile = Profile(
        source=path,
        tool="tau",
        rank=np.repeat(np.arange(len(ranks)), list(map(len, ranks))),
        thread=np.concatenate([np.arange(len(own)) for own in ranks]),
        tree=tree,
        values=tally.by_thread(sum(map(len, ranks))),
        hosts=hosts if all(hosts) else (),
        gaps=gaps | lost,
        sees_threads=sees_threads or threads == 1,
        timed_regions=None
        if has_tree
        else {each.name: partial(_refuse_focus, path) for each in tree.regions},
        devices=devices,
        kernels=kernels,
        context=RunContext(shape=Shape(ranks=shape.ranks or len(ranks), threads=shape.threads or threads)),
    )
    facts = ranks[0][0].facts
    provenance = {
        "profiler": f"TAU {facts.get('TAU Version', '')}",
        "command": facts.get("Command Line", ""),
        "cpu": facts.get("CPU Type", ""),
    }
    return described(with_coverage_checked(profile, ()), provenance, warnings)


def _refuse_focus(path: Path) -> Profile:
    raise InputError(
        f"{path} cannot be focused on a timer, as it does not say what each one calls.",
        f"Leave out --focus, or {_CALL_PATHS}.",
    )


def _sorted_out(everything: list[list[Thread]]) -> tuple[list[list[Thread]], list[list[Thread]], int]:
    """By rank, the cores and the GPUs' streams; and how many threads are neither."""
    ranks, streams, helpers = [], [], 0
    has_openmp = any(each.has_constructs for own in everything for each in own[1:])
    for main, *others in everything:
        uses_gpu = any(each.has(Kind.ACCELERATOR_API) for each in (main, *others))
        streams.append([each for each in others if each.is_stream(uses_gpu)])
        on_host = [each for each in others if not each.is_stream(uses_gpu)]
        workers = [each for each in on_host if (each.has_constructs if has_openmp else each.has(Kind.USEFUL))]
        helpers += 0 if has_openmp else len(on_host) - len(workers)
        ranks.append([main, *workers])
        for each in ranks[-1]:
            each.require_whole()
    return ranks, streams, helpers


def _short_teams(everything: list[list[Thread]]) -> dict[str, str]:
    """Files are missing if their numbers have a gap. The last ones may also be threads that never started."""
    warnings = {}
    for own in reversed(everything):
        main, asked = own[0], own[0].facts.get("OMP_MAX_THREADS", "")
        team = sum(each.has_constructs for each in own)
        if not (main.has_constructs and _COUNT.fullmatch(asked) and team < int(asked)):
            continue
        names = {each.path.name for each in own}
        if lost := {f"{main.path.stem}.{thread}" for thread in range(len(own))} - names:
            raise ProfileError(f"{main.path.parent} lacks {min(lost)}.", FIX)
        warnings["missing_threads"] = (
            f"{main.path.name} allows {asked} OpenMP threads, but only {team} have a file. "
            "If the others ran, their work is missing: copy the whole folder again."
        )
    return warnings


def _untimed_team(threads: list[Thread]) -> int:
    """Without OpenMP's timers, its threads still show by their start routine or in the samples."""
    main = threads[0]
    asked = main.facts.get("OMP_MAX_THREADS", "")
    if main.has_constructs:
        return 1
    if main.sampled_in_openmp_s > _SLACK * main.elapsed_s and _COUNT.fullmatch(asked):
        return int(asked)
    return 1 + sum(each.is_openmp_worker for each in threads)


def _parallel_timers(ranks: list[list[Thread]]) -> set[Region]:
    """Without call paths: OpenMP's own timers, and those that its workers ran."""
    constructs = {region for own in ranks for region in own[0].timers if is_construct(region)}
    on_workers = {region for own in ranks for each in own[1:] for region in each.timers}
    return (constructs | on_workers) - {ROOT} if constructs else set()


def _is_serial_time_known(main: Thread, parallel: set[Region]) -> bool:
    forked_s = sum(seconds for region, seconds in main.inclusive_s.items() if forks(region))
    assumed_s = sum(values[TIME] for region, values in main.timers.items() if region in parallel)
    return bool(abs(forked_s - assumed_s) <= _SLACK * main.elapsed_s)


def _tally(placed: list[list[Placed]], measures: list[Measure], parallel: set[Region]) -> Tally:
    regions = {region for own in placed for paths in own for path in paths for region in path}
    # Where each member's work has a timer, the parallel region's own time is forking and joining.
    members_are_timed = any(map(is_team_member, regions))
    final = {
        region: replace(
            region,
            kind=Kind.OPENMP_MANAGEMENT if members_are_timed and forks(region) else region.kind,
            opens_team=region.opens_team or region in parallel,
        )
        for region in regions
    }
    tally, column = Tally(), 0
    for own in placed:
        for paths in (own[0], *(_while_main_ran(each, own[0]) for each in own[1:])):
            for path, values in paths.items():
                at = -1
                for region in path:
                    at = tally.path(final[region], at)
                for measure, value in zip(measures, values.tolist(), strict=True):
                    tally.add(at, value, column, measure)
            column += 1
    return tally


def _while_main_ran(worker: Placed, main: Placed) -> Placed:
    """Without its idle time. LLVM's runtime keeps it in its last barrier while MPI_Finalize runs."""
    busy = {path: values for path, values in worker.items() if path != (ROOT,)}
    window_s = sum(
        v[TIME] for path, v in main.items() if all(each.kind is not Kind.MPI_STARTUP for each in path)
    )
    waits = {path: values for path, values in busy.items() if path[-1].kind is Kind.OPENMP_BARRIER}
    excess_s, waited_s = (
        sum(each[TIME] for each in busy.values()) - window_s,
        sum(each[TIME] for each in waits.values()),
    )
    if 0 < excess_s <= waited_s:
        for values in waits.values():
            values[TIME] *= 1 - excess_s / waited_s
    return busy


def _throttling(ranks: list[list[Thread]]) -> tuple[dict[Quantity, str], dict[str, str]]:
    """TAU stops a timer after 100,000 short calls, and their later time counts as their caller's."""
    stopped = {region for own in ranks for each in own for region in each.throttled}
    names = sorted(
        each.name for each in stopped if each.kind is not Kind.USEFUL and not _HARMLESS.match(each.name)
    )
    if not names:
        return {}, {}
    listed = ", ".join(names[:3])
    reason = f"TAU stopped timing {listed}, so later time there counts as useful: run with TAU_THROTTLE=0"
    hides_waiting = len(ranks) > 1 and any(map(_POLLING.match, names))
    return dict.fromkeys(NEED_WAITING_TIMES, reason) if hides_waiting else {}, {"throttled": f"{reason}."}
