"""`popassess status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from popassess.app.plain_table import print_rows, shown
from popassess.app.terminal import Format, FormatOption, err
from popassess.core.study_folder import StudyFolder
from popassess.support.csv_text import to_csv

if TYPE_CHECKING:
    from popassess.experiments.status import Status

_CSV_COLUMNS = ("title", "state", "job_id", "attempts", "wall_s", "core_hours", "detail", "log")


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")],
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Show where each job of a study stands."""
    from popassess.experiments.status import study_status

    status = study_status(StudyFolder(folder), ask_scheduler=True)
    if output_format is Format.JSON:
        print(status.model_dump_json(indent=1))
    elif output_format is Format.CSV:
        rows = ([getattr(job, column) for column in _CSV_COLUMNS] for job in status.jobs)
        print(to_csv([_CSV_COLUMNS, *rows]), end="")
    else:
        _print_jobs(status)
        for job in status.jobs:
            if job.detail:
                has_log = job.state == "failed" and Path(job.log).exists()
                gap = "\n" if "\n" in job.detail else " "
                print(f"{job.title}: {job.detail.rstrip('.')}." + (f"{gap}See {job.log}" if has_log else ""))
        print(_summary(status))
    if status.problem:
        err.print(status.problem, style="yellow")


def _print_jobs(status: "Status") -> None:
    rows = (
        (job.title, job.state, job.job_id, str(job.attempts), shown(job.wall_s, ",.1f"))
        for job in status.jobs
    )
    print_rows(("Job", "State", "Id", ">Attempts", ">Seconds"), rows)


def _summary(status: "Status") -> str:
    counts = ", ".join(f"{count} {state}" for state, count in status.counts.items()) or "no jobs yet"
    used = sum(job.core_hours for job in status.jobs)
    name = " ".join(filter(None, (status.code, status.version, status.case)))
    summary = f"{name} on {status.machine}: {counts}; {used:,.2f} core-hours used."
    if status.active:
        return f"{summary}\nA `popassess run` is driving the study."
    if set(status.counts) != {"done"}:
        return f"{summary}\nNo process is driving the study. The same `popassess run` command resumes it."
    return summary
