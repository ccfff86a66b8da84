"""Run a study from a terminal: live progress, the result, and what to do after Ctrl-C."""

import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich import progress as bars

from popassess.app.terminal import err
from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder

if TYPE_CHECKING:
    from popassess.experiments.state.progress import Progress


def run_and_show(study_file: Path, site_file: Path | None, folder: StudyFolder) -> None:
    with following(folder, "Checking the study") as show:  # before the imports, which take seconds
        from popassess.app.results import print_published
        from popassess.flows.direct import run_directly

        result = run_directly(study_file, site_file, folder, show)
    print_published(result.published)
    if result.failed_runs:
        raise PopassessError(
            f"{result.failed_runs} of the runs failed. The report covers the rest.",
            "Do what the warnings say. The same command then repeats only those runs.",
        )


@contextmanager
def following(folder: StudyFolder, first_line: str) -> Iterator[Callable[["Progress"], None]]:
    """Show the progress of a folder's jobs, and say how to go on after Ctrl-C."""
    try:
        with _live_progress(first_line) as show:
            yield show
    except BaseException as error:
        if not _is_interrupt(error):
            raise
        err.print(
            "Interrupted. Finished runs are kept, and started jobs go on.\nThe same command resumes; "
            f"`popassess cancel {shlex.quote(str(folder))}` stops its jobs."
        )
        raise typer.Exit(128 + signal.SIGINT) from None


def _is_interrupt(error: BaseException | None) -> bool:
    """Libraries such as pydantic wrap whatever is raised inside them in an error of their own."""
    return isinstance(error, KeyboardInterrupt) or (error is not None and _is_interrupt(error.__cause__))


@contextmanager
def _live_progress(first_line: str) -> Iterator[Callable[["Progress"], None]]:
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
        task = bar.add_task(first_line, total=None)
        if not err.is_terminal:
            err.print(first_line)

        def show(progress: "Progress") -> None:
            ended, line = progress.done + progress.failed, progress.message
            if line and progress.total:
                failed = f", {progress.failed} failed" if progress.failed else ""
                line = f"[{progress.done}/{progress.total} done{failed}] {line}"
            if line and not err.is_terminal and line != bar.tasks[task].description:
                err.print(line)
            bar.update(task, description=line, total=progress.total + 1, completed=ended)

        yield show
