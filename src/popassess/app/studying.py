"""Run a study from a terminal: live progress, the result, and what to do after Ctrl-C."""

import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from rich import progress as bars

from popassess.app.results import print_published
from popassess.app.terminal import err
from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.config.site import load_site
from popassess.experiments.config.study import load_study
from popassess.experiments.precheck import check_study
from popassess.experiments.state.progress import Progress
from popassess.flows.direct import run_directly
from popassess.reports import check_folder


def run_and_show(study_file: Path, site_file: Path | None, folder: StudyFolder) -> None:
    check_folder(folder.path)  # these two before Prefect's slow start
    check_study(load_study(study_file), load_site(site_file), folder)
    try:
        with _live_progress() as show:
            result = run_directly(study_file, site_file, folder, show)
    except KeyboardInterrupt:
        err.print(
            "Interrupted. Finished runs are kept, and started jobs go on.\nThe same command resumes; "
            f"`popassess cancel {shlex.quote(str(folder))}` stops its jobs."
        )
        raise typer.Exit(128 + signal.SIGINT) from None
    print_published(result.published)
    if result.failed_runs:
        raise PopassessError(
            f"{result.failed_runs} of the runs failed. The report covers the rest.",
            "Do what the warnings say. The same command then repeats only those runs.",
        )


@contextmanager
def _live_progress() -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal; in a log, a line for each change."""
    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(20),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    with bars.Progress(
        *columns, console=err, transient=True, refresh_per_second=2, disable=not err.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def show(progress: Progress) -> None:
            ended, line = progress.done + progress.failed, progress.message
            if line and progress.total:
                failed = f", {progress.failed} failed" if progress.failed else ""
                line = f"[{progress.done}/{progress.total} done{failed}] {line}"
            if line and not err.is_terminal and line != bar.tasks[task].description:
                err.print(line)
            bar.update(task, description=line, total=progress.total + 1, completed=ended)

        yield show
