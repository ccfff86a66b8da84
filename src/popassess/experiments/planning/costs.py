"""A plan in a few rows: what each size of job can cost at most."""

from collections import defaultdict

from popassess.core.record import Record
from popassess.experiments.planning.plan import Plan, PlannedRun


class CostRow(Record):
    title: str
    core_hours: float  # of all its runs, if each reaches its time limit
    nodes: int | None = None
    gpus: int | None = None
    profiled_runs: int | None = None
    baseline_runs: int | None = None
    time_limit_s: int | None = None


def cost_rows(plan: Plan) -> list[CostRow]:
    """They add up to the cost of the plan."""
    points: dict[str, list[PlannedRun]] = defaultdict(list)
    for run in plan.runs:
        points[f"{run.recipe.variant} {run.recipe.layout.label}".lstrip()].append(run)
    rows = [
        CostRow(
            title=title,
            core_hours=sum(run.core_hours for run in runs),
            nodes=runs[0].recipe.layout.nodes,
            gpus=runs[0].recipe.layout.gpus,
            profiled_runs=sum(run.recipe.profiled for run in runs),
            baseline_runs=sum(not run.recipe.profiled for run in runs),
            time_limit_s=max(run.recipe.time_limit_s for run in runs),
        )
        for title, runs in points.items()
    ]
    if other := plan.core_hours - sum(run.core_hours for run in plan.runs):
        rows.append(CostRow(title="Trials, checks and analysis", core_hours=other))
    return rows
