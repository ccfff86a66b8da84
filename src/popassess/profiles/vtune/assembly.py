"""One Profile from the results of a run's nodes."""

from pathlib import Path

from popassess.core.context import RunContext, Shape
from popassess.core.errors import ProfileError
from popassess.core.kind import Kind
from popassess.core.profile import Measure, Profile
from popassess.core.quantity import Quantity
from popassess.profiles.flat import layout
from popassess.profiles.vtune import by_thread, gpu, node_level, openmp, totals, workers
from popassess.profiles.vtune.draft import COUNTERS, NO_ELAPSED_TIME, Draft
from popassess.profiles.vtune.node import Node
from popassess.profiles.vtune.samples import FUNCTION, Sample, seconds_in
from popassess.profiles.vtune.table import CYCLES, EXPORT_THREADS, INSTRUCTIONS, Table

_NOTABLE_SYSTEM_SHARE = 0.1


def assemble(source: Path, nodes: list[Node], shape: Shape) -> Profile:
    draft = Draft(source, _runtime(nodes), notices=[notice for node in nodes for notice in node.notices])
    _require_times(nodes)
    if all(node.by_thread for node in nodes):
        team = workers.assemble(nodes, shape)
        by_thread.fill(draft, team, nodes, shape)
        gpu.add_traced_waits(draft, nodes, team.samples)
        samples = team.samples
    else:
        is_alone = (shape.ranks or 1) == (shape.threads or 1) == 1
        if not (is_alone and gpu.fill_host(draft, nodes)):
            totals.fill(draft, nodes, shape)
        samples = [sample for node in nodes for sample in node.by_code]
    openmp.fill(draft, nodes)
    gpu.fill_devices(draft, nodes)
    _fill_counters(draft, nodes)
    _fill_runtime(draft, nodes)
    _warn_of_system_time(draft, samples)
    _warn_of_joined_nodes(draft, nodes, shape)
    rank, thread = layout(draft.sampled_ranks, draft.threads)
    is_whole = draft.sampled_ranks == draft.ranks and all(node.host for node in nodes)
    return Profile(
        source=source,
        tool="vtune",
        rank=rank,
        thread=thread,
        tree=draft.tally.tree(),
        values=draft.values,
        hosts=draft.hosts,
        stated={quantity: value for quantity, value in draft.stated.items() if quantity not in draft.gaps},
        gaps=draft.gaps,
        estimated=True,
        totals_only=not draft.hosts,
        shape_known=draft.shape_known,
        regions_by_thread=draft.regions_by_thread,
        devices=tuple(draft.devices),
        kernels=tuple(draft.kernels),
        node_level=node_level.describe(nodes, samples),
        notices=tuple(draft.notices),
        provenance=_provenance(nodes[0]),
        context=RunContext(
            shape=Shape(ranks=draft.ranks, threads=draft.threads),
            nodes=len({node.host for node in nodes}) if is_whole and draft.hosts else None,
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


def _fill_runtime(draft: Draft, nodes: list[Node]) -> None:
    if draft.runtime_s is None:
        draft.withhold(NO_ELAPSED_TIME, Quantity.RUNTIME)
    else:
        draft.stated[Quantity.RUNTIME] = draft.runtime_s
    draft.withhold("needs a trace, and VTune samples: run with Score-P tracing", Quantity.IDEAL_RUNTIME)
    if any(node.summary and not node.summary.is_whole for node in nodes):
        draft.warn("partial_summary", "the summary ends early, so a pause would not be seen in it.")


def _fill_counters(draft: Draft, nodes: list[Node]) -> None:
    if all(node.events and not node.is_partial for node in nodes):
        useful = [each for node in nodes for each in node.events if each.region.kind is Kind.USEFUL]
        draft.stated[Quantity.INSTRUCTIONS] = sum(each.instructions for each in useful)
        draft.stated[Quantity.CYCLES] = sum(each.cycles for each in useful)
    elif not all(node.database for node in nodes) or Measure.CYCLES not in draft.values:
        draft.withhold(
            "needs hardware counters by module: collect with `-knob sampling-mode=hw` and export"
            " `vtune -report hw-events -group-by thread,module`",
            *COUNTERS,
        )


def _warn_of_system_time(draft: Draft, samples: list[Sample]) -> None:
    useful = seconds_in(samples, Kind.USEFUL)
    system = seconds_in((sample for sample in samples if sample.is_system), Kind.USEFUL)
    if draft.runtime_s and Quantity.USEFUL_MEAN not in draft.gaps and system > _NOTABLE_SYSTEM_SHARE * useful:
        lower_bound = (useful - system) / (draft.ranks * draft.threads * draft.runtime_s)
        draft.warn(
            "system_time",
            f"{system / useful:.0%} of the useful time is in the kernel and the C library, which may have"
            f" worked for a runtime. Without it, parallel efficiency would be {lower_bound:.3f}.",
        )


def _warn_of_joined_nodes(draft: Draft, nodes: list[Node], shape: Shape) -> None:
    """Only folders named after their stated hosts, or one job's log, show that results are of one run."""
    folders = {node.path for node in nodes}
    files = {node.summary.path for node in nodes if node.summary}
    is_shown = all(node.host for node in nodes) and (len(folders) == len(nodes) or len(files) == 1)
    if len(nodes) > 1 and not is_shown and shape.ranks is None:
        draft.warn(
            "joined_nodes",
            f"{len(nodes)} results were taken as the nodes of one run, from their names or times alone. If"
            " they are separate runs, put each in a folder of its own, with no dot in its name.",
        )


def _provenance(node: Node) -> dict[str, str]:
    if node.summary is None:
        return {"profiler": "VTune"}
    facts = {
        "profiler": f"VTune {node.summary.version}".strip(),
        "command": node.summary.text("application command line"),
        "cpu": node.summary.text("name"),
        "collector": node.summary.text("collector type"),
    }
    return {key: value for key, value in facts.items() if value}
