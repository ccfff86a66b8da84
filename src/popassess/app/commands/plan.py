"""`popassess plan`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popassess.app import options
from popassess.app.plain_table import print_rows
from popassess.app.terminal import warn
from popassess.core.study_folder import StudyFolder

if TYPE_CHECKING:
    from popassess.experiments.planning.plan import Plan
    from popassess.experiments.preview import Preview


def command(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")],
    site: options.SiteFile = None,
    folder: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="The folder to show in the scripts. It is not made.")
    ] = Path("DIR"),
    scripts: Annotated[bool, typer.Option(help="Show the scripts.")] = True,
) -> None:
    """Show every job of a study, its script and the most core-hours it can cost. Nothing is submitted."""
    from popassess.experiments.config.site import load_site
    from popassess.experiments.config.study import load_study
    from popassess.experiments.planning.plan import make_plan
    from popassess.experiments.preview import Preview
    from popassess.experiments.secrets import study_secrets

    what, where = load_study(study), load_site(site)
    plan = make_plan(what, where, StudyFolder(folder), within_budget=False)
    preview = Preview(what, where, plan, StudyFolder(folder))
    if scripts:
        _print_masked("\n".join(_scripts(plan, preview)), study_secrets(what, where))
    _print_jobs(plan, preview)
    if plan.other_core_hours:
        print(f"Trial runs and the analysis job: at most {plan.other_core_hours:,.2f} core-hours.")
    budget = "" if plan.budget_core_hours is None else f" The budget is {plan.budget_core_hours:,g}."
    checks = f" and {len(plan.checks)} check{'s' * (len(plan.checks) > 1)}" if plan.checks else ""
    jobs = f"{len(plan.runs):,} runs{checks}"
    print(f"{jobs} on {where.machine}: at most {plan.core_hours:,.2f} core-hours.{budget}")
    warn(preview.notices)
    plan.check_budget()


def _print_masked(scripts: str, secrets: set[str]) -> None:
    """A plan gets pasted into tickets."""
    from popassess.support.masking import MASK, mask_secrets

    masked = mask_secrets(scripts, secrets)
    print(masked)
    if masked != scripts:
        print(f"# Passwords and tokens are shown as {MASK}. The jobs get their real values.\n")


def _scripts(plan: "Plan", preview: "Preview") -> Iterator[str]:
    for step in dict.fromkeys(job.recipe.build for job in plan.jobs):
        if step:
            yield f"# ---- Build in {step.folder}, a copy of {step.source}"
            yield f"{step.exports}{step.lookup}{step.command}\n"
    for check in preview.checks:
        yield f"# ---- {check.title}"
        yield preview.script_of(check)
    for run in preview.runs:
        if run.planned.repeat == 1 and run.is_useful:
            yield f"# ---- {run.planned.title}; its repeats differ only in their folder"
            yield preview.script(run)


def _print_jobs(plan: "Plan", preview: "Preview") -> None:
    from popassess.experiments.fields import clock

    skipped = {run.planned.title for run in preview.runs if not run.is_useful}
    rows = (
        (
            job.title + (" (skipped: the program is instrumented)" if job.title in skipped else ""),
            *(str(getattr(job.recipe.layout, size)) for size in ("nodes", "ranks", "threads", "gpus")),
            clock(job.recipe.time_limit_s),
            f"{job.core_hours:,.2f}",
        )
        for job in plan.jobs
    )
    print_rows(("Job", ">Nodes", ">Ranks", ">Threads", ">GPUs", ">Limit", ">Core-hours"), rows)
