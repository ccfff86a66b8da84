"""One profile, reduced to a size that does not grow with the job."""

from pathlib import PureWindowsPath

import numpy as np

from popassess.core.errors import InputError, ProfileError
from popassess.core.kind import Kind
from popassess.core.point import Point, Run
from popassess.core.profile import Profile
from popassess.core.quantity import Quantity
from popassess.core.record import Notice
from popassess.core.settings import Thresholds
from popassess.metrics.focus import is_named, select, unknown_region
from popassess.metrics.reduction.checks import RUN_DOUBTS, check_run, is_distorted_by_flushes
from popassess.metrics.reduction.coverage import check_unrecorded_time
from popassess.metrics.reduction.delays import measure_delays
from popassess.metrics.reduction.devices import measure_devices
from popassess.metrics.reduction.file_io import measure_file_io
from popassess.metrics.reduction.ideal import add_ideal_runtime
from popassess.metrics.reduction.layout import job_layout
from popassess.metrics.reduction.paths import PathReader
from popassess.metrics.reduction.phases import find_main_loop
from popassess.metrics.reduction.quantities import COUNTERS, Values, measure_quantities
from popassess.metrics.reduction.ranks import measure_bands, measure_hosts
from popassess.metrics.reduction.regions import measure_regions
from popassess.metrics.reduction.resources import measure_resources
from popassess.metrics.reduction.times import Times


def reduce_profile(profile: Profile, focus: str | None, thresholds: Thresholds) -> tuple[Point, list[Notice]]:
    """The run as a point with one repeat and no metrics yet, and its warnings."""
    if focus and is_named(focus) and profile.timed_regions is not None:
        if focus not in profile.timed_regions:
            raise unknown_region(profile.source, focus, list(profile.timed_regions))
        profile, focus = profile.timed_regions[focus](), None
    if is_named(focus) and (Quantity.RUNTIME in profile.stated or Quantity.RUNTIME in profile.gaps):
        raise InputError(
            f"{profile.source} cannot be focused on {focus!r}: it holds no elapsed time by region.",
            "Leave out --focus, or pause the collection outside that region and run again.",
        )
    layout, notices = job_layout(profile)
    times = Times(profile, focus, select(profile, focus), layout)
    if not np.isfinite(times.measured).all():
        raise ProfileError(
            f"{profile.source} holds times that are not numbers.", "It is damaged: repeat the run."
        )
    times, unrecorded = check_unrecorded_time(times)
    devices = measure_devices(times)
    found = measure_quantities(times, devices)
    split = add_ideal_runtime(found, times)
    counters = [measure for quantity, measure in COUNTERS.items() if quantity in found.values]
    reader = PathReader(times, _program(profile))
    regions = measure_regions(times, counters, reader)
    paths = reader.paths()
    context = profile.context
    run = Run(
        source=str(profile.source),
        tool=profile.tool,
        quantities=found.values,
        gaps=found.gaps,
        ideal_method=split.method,
        longest_transfer=split.longest_transfer,
        replayed_share=split.replayed_share,
        estimated=profile.estimated,
        streams_merged=all(device.streams_merged for device in profile.devices),
        nodes=context.nodes
        or len(set(layout.hosts if layout.complete else ()) or set(context.hosts))
        or None,
        shape_known=profile.shape_known,
        program=_program(profile),
        context=context,
    )
    point = Point(
        ranks=layout.ranks,
        threads=layout.threads,
        cores=layout.cores,
        nodes=run.nodes,
        gpus=context.gpus or sum(not device.is_cpu for device in profile.devices) or None,
        repeats=1,
        runtime_s=found.values.get(Quantity.RUNTIME),
        metrics={},
        regions=regions,
        call_tree=paths.tree,
        delays=measure_delays(times, paths, split),
        time_by_kind=_time_by_kind(times, found.values),
        rank_bands=measure_bands(times),
        hosts=measure_hosts(times, counters),
        waits=split.replay.waits if split.replay else (),
        timeline=profile.timeline or (split.replay.timeline if split.replay else None),
        file_io=measure_file_io(times),
        resources=measure_resources(profile.resources),
        main_loop=find_main_loop(times, paths, found.values, profile.trace if split.is_trace_sound else None),
        devices=devices.devices,
        kernels=devices.kernels,
        device_work=devices.work,
        node_level=profile.node_level,
        runs=(run,),
    )
    checked = check_run(times, found.values, regions, thresholds)
    told = {notice.code for notice in profile.notices} - {"overhead"}  # which has several causes
    ours = [notice for notice in (*notices, *found.notices, *unrecorded, *checked) if notice.code not in told]
    warnings = [*profile.notices, *ours]
    doubts = [notice.code for notice in warnings if notice.code in RUN_DOUBTS]
    if is_distorted_by_flushes(times, thresholds):
        doubts.append("buffer_flush")
    return point.model_copy(update={"doubts": tuple(dict.fromkeys(doubts))}), warnings


def _program(profile: Profile) -> str:
    command = profile.provenance.get("program") or profile.provenance.get("command", "")
    return PureWindowsPath(command.partition(" ")[0].strip('"')).name  # splits at both kinds of slash


def _time_by_kind(times: Times, values: Values) -> dict[Kind, float]:
    layout = times.layout
    if Quantity.RUNTIME not in values or not layout.complete:
        return {}
    means = {kind: float(by_thread.sum()) / layout.observed for kind, by_thread in times.by_kind.items()}
    runtime = values[Quantity.RUNTIME]
    # Columns that disagree with the tool's own totals are not a split of the runtime.
    useful = values.get(Quantity.USEFUL_MEAN, None if layout.sees_threads else means.get(Kind.USEFUL, 0))
    if useful is None or abs(useful - means.get(Kind.USEFUL, 0)) > 1e-6 * runtime:
        return {}
    means[Kind.IDLE] = runtime - sum(means.values())
    return {kind: seconds for kind, seconds in means.items() if seconds > 1e-12 * runtime}
