"""A study's correctness checks: what they need, their jobs, and what they found."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from popassess.core.correctness import Checked
from popassess.core.errors import InputError
from popassess.core.record import Notice
from popassess.core.study_folder import StudyFolder
from popassess.experiments.checkers.base import Redactor
from popassess.experiments.config.study import Study
from popassess.experiments.jobs.check import RESULT, CheckJob
from popassess.experiments.jobs.identity import Identifier
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.jobs.toolchain import HostToolchain
from popassess.experiments.planning.arguments import is_binary
from popassess.experiments.planning.checks import PlannedCheck
from popassess.experiments.planning.recipe import Recipe
from popassess.experiments.profilers.commands import Program
from popassess.experiments.state.journal import Attempt, CheckEntry, Journal
from popassess.experiments.state.masking import masked_failure


def require_checkers(checks: Sequence[PlannedCheck], shell: Shell, scratch: Path) -> None:
    """Name a missing tool. It needs no build."""
    distinct = {(check.name, check.recipe.surroundings, bool(check.recipe.build)): check for check in checks}
    for check in distinct.values():
        check.checker.require(HostToolchain(check.recipe, scratch, shell), has_build=bool(check.recipe.build))


@contextmanager
def sparing_timed_programs(recipe: Recipe, shell: Shell, folder: StudyFolder) -> Iterator[None]:
    """Around a check's build. What it puts outside its own folder would be timed as the plain program."""
    toolchain = HostToolchain(recipe, folder.path, shell)

    def outside() -> set[tuple[Path, int]]:
        paths = map(Path, filter(os.path.isfile, (Program(toolchain).path, *recipe.command[1:])))
        files = (path for path in paths if path.is_absolute() and not path.is_relative_to(folder.builds))
        return {(file, file.stat().st_ctime_ns) for file in files if is_binary(file)}

    before = outside()
    yield
    if changed := outside() - before:
        for stamp in folder.builds.glob("*/*.digest"):
            stamp.unlink()
        raise InputError(
            f"The build writes {min(changed)[0]}, so a check's build would replace the timed program.",
            "Let `build` leave the program in its own folder, and start it as `./NAME` or `{build}/NAME`.",
        )


def check_jobs(
    checks: Sequence[PlannedCheck], study: Study, identifier: Identifier, shell: Shell, scratch: Path
) -> list[CheckJob]:
    """Once the programs are built."""
    jobs = [CheckJob.of(check, identifier.identify(check.recipe), study) for check in checks]
    for check in checks:
        build = check.recipe.build
        check.checker.require_program(
            HostToolchain(check.recipe, scratch, shell), build.folder if build else None
        )
    return jobs


def load_checks(journal: Journal, entries: Sequence[CheckEntry]) -> Checked:
    attempts = _attempts(journal, entries)
    results = [_result(journal, entry, attempt) for entry, attempt in attempts]
    return Checked.of(
        (defect for result in results for defect in result.correctness),
        (run for result in results for run in result.checks),
    )


def failed_checks(journal: Journal, entries: Sequence[CheckEntry]) -> Iterator[Notice]:
    """Those with no answer. A run that an error brought down has given one."""
    for entry, attempt in _attempts(journal, entries):
        result = _result(journal, entry, attempt)
        if result.incomplete and not result.errors:
            failure = attempt and attempt.failure
            fix = (
                Redactor(others=(journal.folder.path,)).text(failure.fix) if failure else "Resume the study."
            )
            log = (
                f" Its log is {attempt.folder}/job.log in the study folder."
                if attempt and attempt.hosts
                else ""
            )
            message = f"The {entry.title} failed: {result.checks[0].remark}. {fix}{log}"
            yield Notice(code="check_failed", message=message)


def _attempts(journal: Journal, entries: Sequence[CheckEntry]) -> list[tuple[CheckEntry, Attempt | None]]:
    records = journal.jobs() if entries else {}
    return [(entry, records[entry.key].last if entry.key in records else None) for entry in entries]


def _result(journal: Journal, entry: CheckEntry, attempt: Attempt | None) -> Checked:
    remark = "its job has not ended"
    if attempt and not attempt.is_open:
        folder = journal.folder_of(attempt)
        try:
            return Checked.model_validate_json((folder.path / RESULT).read_bytes())
        except (FileNotFoundError, ValidationError):  # a job that Slurm refused was never judged
            cause = masked_failure(attempt.failure, folder).cause if attempt.failure else "its result is lost"
            remark = Redactor().text(cause).rstrip(".")
    return Checked(checks=(entry.run.model_copy(update={"remark": remark}),))
