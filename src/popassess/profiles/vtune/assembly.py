"""One Profile from the results of a run's nodes."""

from pathlib import Path

from popassess.core.context import RunContext, Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.profiles.flat import layout
from popassess.profiles.vtune import by_thread, gpu, node_level, openmp, totals, unresolved, workers
from popassess.profiles.vtune.builder import COUNTERS, NO_ELAPSED_TIME, ProfileBuilder
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import FUNCTION, Sample, seconds_in
from popassess.profiles.vtune.table import CYCLES, EXPORT_THREADS, INSTRUCTIONS, Table
from popassess.support.masking import mask_secrets

_NOTABLE_SYSTEM_SHARE = 0.1


def assemble(source: Path, nodes: list[Node], shape: Shape) -> Profile:
    builder = ProfileBuilder(
        source, _runtime(nodes), notices=[notice for node in nodes for notice in node.notices]
    )
    _require_times(nodes)
    if all(node.by_thread for node in nodes):
        team = workers.assemble(nodes, shape)
        by_thread.fill(builder, team, nodes, shape)
        gpu.add_traced_waits(builder, nodes, team.samples)
        samples = team.samples
    else:
        is_alone = (shape.ranks or 1) == (shape.threads or 1) == 1
        if not (is_alone and gpu.fill_host(builder, nodes)):
            totals.fill(builder, nodes, shape)
        samples = [sample for node in nodes for sample in node.by_code]
    openmp.fill(builder, nodes)
    gpu.fill_devices(builder, nodes)
    _fill_counters(builder, nodes)
    _fill_runtime(builder, nodes)
    if explanation := unresolved.explain(builder.seconds_by_unresolved_row):
        builder.warn("not_broken_down", explanation)
    _warn_of_system_time(builder, samples)
    _warn_of_joined_nodes(builder, nodes, shape)
    rank, thread = layout(builder.sampled_ranks, builder.threads)
    is_whole = builder.sampled_ranks == builder.ranks and all(node.host for node in nodes)
    return Profile(
        source=source,
        tool="vtune",
        rank=rank,
        thread=thread,
        tree=builder.tally.tree(),
        values=builder.values,
        hosts=builder.hosts,
        stated={
            quantity: value for quantity, value in builder.stated.items() if quantity not in builder.gaps
        },
        gaps=builder.gaps,
        estimated=True,
        totals_only=not builder.hosts,
        shape_known=builder.shape_known,
        regions_by_thread=builder.regions_by_thread,
        devices=tuple(builder.devices),
        kernels=tuple(builder.kernels),
        node_level=node_level.describe(nodes, samples),
        notices=tuple(builder.notices),
        provenance=_provenance(nodes[0]),
        context=RunContext(
            shape=Shape(ranks=builder.ranks, threads=builder.threads),
            nodes=len({node.host for node in nodes}) if is_whole and builder.hosts else None,
        ),
    )


def _require_times(nodes: list[Node]) -> None:
    for node in nodes:
        if not (node.summary or node.by_thread or node.by_code):
            raise ProfileError(f"{node.path} {_what_it_is(node.tables)}.", EXPORT_THREADS)
    if len({bool(node.by_thread) for node in nodes}) > 1:
        lacking = next(node for node in nodes if not node.by_thread)
        raise ProfileError(f"{lacking.path} has no table by thread, unlike the other nodes.", EXPORT_THREADS)


def _what_it_is(tables: list[Table]) -> str:
    table = max(tables, key=lambda each: each.has(*FUNCTION), default=None)
    if table is None:
        return (
            "is a VTune result, or one of its settings files, without exports; `vtune` on PATH can make them"
        )
    if not table.rows:
        return "is a VTune table without rows"
    instructions, cycles = sum(table.numbers(*INSTRUCTIONS)), sum(table.numbers(*CYCLES))
    if instructions and cycles:
        return (
            f"is VTune's hw-events report by {table.columns[0]} ({instructions:,.0f} instructions,"
            f" {cycles:,.0f} cycles, IPC {instructions / cycles:.4f}), which holds no times"
        )
    return f"is a VTune table by {table.columns[0]}, without the CPU time of any function or thread"


def _runtime(nodes: list[Node]) -> float | None:
    runtimes = [runtime for node in nodes if (runtime := node.runtime_s) is not None]
    if runtimes and min(runtimes) <= 0:
        raise ProfileError(
            f"{nodes[0].path} measured no time: the collection was paused throughout.",
            "Check that the program resumes the collection, or drop -start-paused.",
        )
    return max(runtimes) if len(runtimes) == len(nodes) else None


def _fill_runtime(builder: ProfileBuilder, nodes: list[Node]) -> None:
    if builder.runtime_s is None:
        builder.withhold(NO_ELAPSED_TIME, Quantity.RUNTIME)
    else:
        builder.stated[Quantity.RUNTIME] = builder.runtime_s
    builder.withhold("needs a trace, and VTune samples: run with Score-P tracing", Quantity.IDEAL_RUNTIME)
    if any(node.summary and not node.summary.is_whole for node in nodes):
        builder.warn("partial_summary", "the summary ends early, so a pause would not be seen in it.")


def _fill_counters(builder: ProfileBuilder, nodes: list[Node]) -> None:
    if all(node.events and not node.is_partial for node in nodes):
        useful = [each for node in nodes for each in node.events if each.region.kind is Kind.USEFUL]
        builder.stated[Quantity.INSTRUCTIONS] = sum(each.instructions for each in useful)
        builder.stated[Quantity.CYCLES] = sum(each.cycles for each in useful)
    elif not all(node.database for node in nodes) or Measure.CYCLES not in builder.values:
        builder.withhold(
            "needs hardware counters by module: collect with `-knob sampling-mode=hw` and export"
            " `vtune -report hw-events -group-by thread,module`",
            *COUNTERS,
        )


def _warn_of_system_time(builder: ProfileBuilder, samples: list[Sample]) -> None:
    useful = seconds_in(samples, Kind.USEFUL)
    system = seconds_in((sample for sample in samples if sample.is_system), Kind.USEFUL)
    if (
        builder.runtime_s
        and Quantity.USEFUL_MEAN not in builder.gaps
        and system > _NOTABLE_SYSTEM_SHARE * useful
    ):
        lower_bound = (useful - system) / (builder.ranks * builder.threads * builder.runtime_s)
        builder.warn(
            "system_time",
            f"{system / useful:.0%} of the useful time is in the kernel and the C library, which may have"
            f" worked for a runtime. Without it, parallel efficiency would be {lower_bound:.3f}.",
        )


def _warn_of_joined_nodes(builder: ProfileBuilder, nodes: list[Node], shape: Shape) -> None:
    """Only folders named after their stated hosts, or one job's log, show that results are of one run."""
    folders = {node.path for node in nodes}
    files = {node.summary.path for node in nodes if node.summary}
    is_shown = all(node.host for node in nodes) and (len(folders) == len(nodes) or len(files) == 1)
    if len(nodes) > 1 and not is_shown and shape.ranks is None:
        builder.warn(
            "joined_nodes",
            f"{len(nodes)} results were taken as the nodes of one run, from their names or times alone. If"
            " they are separate runs, put each in a folder of its own, with no dot in its name.",
        )


def _provenance(node: Node) -> dict[str, str]:
    if node.summary is None:
        return {"profiler": "VTune"}
    facts = {
        "profiler": f"VTune {node.summary.version}".strip(),
        "command": mask_secrets(node.summary.text("application command line")),
        "cpu": node.summary.text("name"),
        "collector": node.summary.text("collector type"),
    }
    return {key: value for key, value in facts.items() if value}
