"""What a gpu-offload or gpu-hotspots summary says about the devices and the host."""

import re
from collections import defaultdict

from popassess.core.call_tree import Region
from popassess.core.device import Device, Kernel
from popassess.core.kind import Kind
from popassess.core.quantity import Quantity
from popassess.profiles.vtune.builder import USEFUL, ProfileBuilder
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import Sample, Thread, seconds_in, unnamed
from popassess.profiles.vtune.summary import Summary
from popassess.profiles.vtune.table import TASK_TIME, Table
from popassess.profiles.vtune.unresolved import is_unresolved

# Level Zero, OpenCL and SYCL's runtimes. Where the letter case is lost, the word after the prefix decides.
_API_CALL = re.compile(
    r"(ze|zes|cl|ur|pi)[A-Z]"
    r"|(?i:(ze|zes|cl|ur|pi)(command|context|device|driver|event|fence|image|kernel|mem|module|platform"
    r"|program|queue|usm|enqueue|build|compile|create|finish|flush|get|link|release|retain|set|svm|waitfor"
    r"|hostmem|sharedmem)|zeinit$)"
)
_ROUNDING = 1.02
_DEVICE = (Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX, Quantity.DEVICE_BUSY_MAX)


def fill_devices(builder: ProfileBuilder, nodes: list[Node]) -> None:
    kernels: dict[str, float] = defaultdict(float)
    busiest = 0.0
    for node in nodes:
        busy = _busy_seconds(node.summary) if node.summary else None
        if node.summary is None or not busy:
            continue
        executed = _kernel_seconds(node.summary)
        for name, seconds in (executed or _task_seconds(node)).items():
            kernels[name] += seconds
        kernel_s = sum(executed.values())
        if _adapters_used(node.summary) > 1:
            reason = "a summary does not split its kernels between GPUs: use one GPU for each result"
            builder.withhold(reason, *_DEVICE)
        elif not executed:
            reason = "the summary does not tell kernels from transfers: collect gpu-offload"
            builder.withhold(reason, Quantity.KERNEL_MEAN, Quantity.KERNEL_MAX)
        else:
            builder.devices.append(_device(node, kernel_s, busy))
        busiest = max(busiest, busy)
    if busiest and builder.sampled_ranks < builder.ranks:
        builder.withhold("only some ranks were sampled: collect on every rank", *_DEVICE)
    if busiest and len(builder.devices) < len(nodes):
        builder.stated[Quantity.DEVICE_BUSY_MAX] = busiest
        builder.withhold("a node's summary has no GPU time: export it again", *_DEVICE[:2])
    ranked = sorted(kernels.items(), key=lambda each: -each[1])
    builder.kernels = [
        Kernel(name=name, time_s=seconds) for name, seconds in ranked if seconds and not is_unresolved(name)
    ]


def _device(node: Node, kernel_s: float, busy_s: float) -> Device:
    """The time in which the GPU is busy without running a kernel is taken as exposed transfers."""
    exposed = max(0.0, busy_s - kernel_s)
    return Device(
        name=f"{node.host} GPU".strip(),
        kernel_s=min(kernel_s, busy_s),
        exposed_transfer_s=exposed,
        transfer_s=exposed,
        streams_merged=kernel_s <= _ROUNDING * busy_s,
    )


def _busy_seconds(summary: Summary) -> float | None:
    for table in summary.tables_with("gpu engine"):
        if len(table.rows) == 1:  # several engines work at the same time
            return table.numbers("gpu time")[0]
    if (seconds := summary.number("gpu time")) is not None:
        return seconds
    percent = summary.number("gpu time, % of elapsed time", "gpu utilization")
    return None if percent is None else percent / 100 * summary.elapsed_s


def _adapters_used(summary: Summary) -> int:
    used = set()
    for table in summary.tables_with("gpu adapter"):
        activity = table.texts("gpu time", "xve array active(%)", "eu array active(%)")
        for adapter, active in zip(table.texts("gpu adapter"), activity, strict=True):
            if re.match(r"[0.,]*[1-9]", active):
                used.add(adapter)
    return len(used)


def _kernel_seconds(summary: Summary) -> dict[str, float]:
    table = summary.table("hottest gpu computing tasks")
    return _by_task(table, "execution time") if table and table.has("execution time") else {}


def _task_seconds(node: Node) -> dict[str, float]:
    """The summary of gpu-hotspots lists a task under each problem that it has."""
    tables = [*(node.summary.tables_with("computing task") if node.summary else ()), *node.tables]
    longest: dict[str, float] = defaultdict(float)
    for table in (table for table in tables if table.has("computing task")):
        for name, seconds in _by_task(table, *TASK_TIME).items():
            longest[name] = max(longest[name], seconds)
    return longest


def _by_task(table: Table, *column: str) -> dict[str, float]:
    """A task has a row for each work size."""
    seconds: dict[str, float] = defaultdict(float)
    for name, each in zip(table.texts("computing task"), table.numbers(*column), strict=True):
        seconds[name] += each
    return seconds


def _api_calls(node: Node) -> list[tuple[str, float]]:
    table = node.summary.table("hottest host tasks") if node.summary else None
    tasks = zip(table.texts("host task"), table.numbers("task time"), strict=True) if table else ()
    return [(name, seconds) for name, seconds in tasks if _API_CALL.match(name)]


def add_traced_waits(builder: ProfileBuilder, nodes: list[Node], samples: list[Sample]) -> None:
    """Samples miss a thread that sleeps in a GPU call; the traced calls do not."""
    traced = sum(seconds for node in nodes for _, seconds in _api_calls(node))
    if traced > seconds_in(samples, Kind.ACCELERATOR_API):
        builder.stated[Quantity.ACCELERATOR_API_MEAN] = traced / (builder.ranks * builder.threads)


def fill_host(builder: ProfileBuilder, nodes: list[Node]) -> bool:
    """The host's side from the traced API calls, for one thread that drives the GPU; whether it could be."""
    calls = _api_calls(nodes[0])
    outside = (builder.runtime_s or 0.0) - sum(seconds for _, seconds in calls)
    if len(nodes) > 1 or not calls or outside <= 0:
        return False
    for name, seconds in calls:
        builder.add(Sample(Thread(), Region(name, Kind.ACCELERATOR_API), seconds))
    builder.add(Sample(Thread(), unnamed(Kind.USEFUL), outside))
    builder.values = builder.tally.spread(1)
    builder.stated |= dict.fromkeys(USEFUL, outside)
    builder.warn(
        "inferred_shape",
        "a GPU summary has no threads, so the host is taken as one thread, useful whenever it is outside"
        " the hottest GPU API calls.",
    )
    return True
