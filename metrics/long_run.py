"""What the main loop means for a production-length run: its efficiency, and which findings matter in it."""

from collections.abc import Sequence
from statistics import fmean

from popassess.core.diagnosis import Finding
from popassess.core.main_loop import MainLoop
from popassess.core.point import Point

_MATTERS = 0.05  # of the loop's time: a smaller loss there does not displace a one-off one
_AVERAGED = ("runtime_s", "once_s", "start_up_s", "parallel_efficiency")


def mean_loop(repeats: Sequence[MainLoop | None]) -> MainLoop | None:
    """A loop that half of the repeats do not show is not trusted."""
    found = [loop for loop in repeats if loop]
    if 2 * len(found) <= len(repeats):
        return None
    held = {
        name: [value for loop in found if (value := getattr(loop, name)) is not None] for name in _AVERAGED
    }
    return found[0].model_copy(update={name: fmean(values) for name, values in held.items() if values})


def against_reference(point: Point, reference: Point) -> MainLoop | None:
    """The point's loop with its global efficiency."""
    loop, base = point.main_loop, reference.main_loop
    if loop is None:
        return None
    efficiency = None
    if base and point.value("global_efficiency") is not None:
        useful_s = base.parallel_efficiency * base.runtime_s * reference.cores * point.work
        efficiency = useful_s / (loop.runtime_s * point.cores)
    return loop.model_copy(update={"global_efficiency": efficiency})


def for_long_run(findings: Sequence[Finding], point: Point) -> tuple[Finding, ...]:
    """Marks the findings of start-up and shut-down, and puts those that limit the loop before them."""
    loop = point.main_loop
    if loop is None:
        return tuple(findings)
    marked = [each.model_copy(update={"once": _is_one_off(each, loop)}) for each in findings]
    return tuple(sorted(marked, key=lambda each: each.once or each.loss_s < _MATTERS * loop.runtime_s))


def _is_one_off(finding: Finding, loop: MainLoop) -> bool:
    if (
        finding.symptom in ("device_setup", "io_imports")
        or finding.region in loop.once_functions
        or any(finding.path[: len(path)] == path for path in loop.once_paths)
    ):
        return True
    # Start-up that is written into the loop's own function has no path, but a loss that the loop cannot hold.
    in_loop_s = loop.runtime_s * (1 - loop.parallel_efficiency)
    is_parallel_loss = not finding.metric.endswith("_scaling") and finding.symptom != "call_overhead"
    return is_parallel_loss and in_loop_s < finding.loss_s / 4 and finding.loss_s <= loop.once_s
