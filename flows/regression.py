"""The scheduled regression check."""

import os
from collections.abc import Sequence
from pathlib import Path

from prefect import State, flow, get_run_logger
from prefect.states import Completed, Failed

from popassess.core.assessment import Assessment
from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.flows import recovery
from popassess.flows.steps import Share, TypedPath
from popassess.flows.study import carry_out, cluster_site
from popassess.history import Filter, History
from popassess.metrics.comparison import THRESHOLD, NothingInCommonError, compare
from popassess.service.delivery import send_notice
from popassess.support.files import home


@flow(
    name="check-regressions",
    persist_result=False,
    on_cancellation=[recovery.on_cancellation],
    on_crashed=[recovery.on_crashed],
)
def check_regressions(
    studies: TypedPath | None = None, notify: list[str] | None = None, threshold: Share = THRESHOLD
) -> State[None]:
    """Run each study afresh, compare it with its earlier assessments, and tell staff what got slower.

    Args:
        studies: A folder of study files (*.yaml, *.yml). Default: `regression` in POPASSESS_HOME.
        notify: Staff's e-mail addresses. Default: those in POPASSESS_NOTIFY.
        threshold: The share by which the runtime must grow to count: 0.05 is 5%.
    """
    folder = studies or home() / "regression"
    files = [*sorted(folder.glob("*.yaml")), *sorted(folder.glob("*.yml"))]
    if studies and not files:
        raise PopassessError(f"{studies} holds no study file named *.yaml or *.yml.")
    problems = [problem for file in files if (problem := _check(file, threshold))]
    if not problems:
        return Completed(message=f"No regression found. Studies checked: {len(files)}.")
    text = "\n\n".join(problems)
    get_run_logger().warning(text)
    if staff := notify or os.environ.get("POPASSESS_NOTIFY", "").replace(",", " ").split():
        try:
            send_notice(staff, f"Regression check: {len(problems)} of {len(files)} studies need a look", text)
        except PopassessError as error:  # the next check will not report these again
            text += f"\n\n{error}"
    return Failed(name="Regression", message=text)


def _check(file: Path, threshold: float) -> str | None:
    """What staff should know about one study, if anything."""
    try:
        folder = StudyFolder(recovery.default_folder() / file.name.removesuffix(".yaml"))
        result = carry_out(file, cluster_site(), folder)
        problem = regression_in(result.published.assessment, result.published.id, threshold)
    except StudyCancelledError:
        raise
    except (PopassessError, OSError) as error:
        return f"{file.name} could not be checked. {error}"
    if result.failed_runs:
        problem = f"{result.failed_runs} of its runs failed. {problem or ''}".strip()
    return problem and f"{file.name}: {problem}"


def regression_in(new: Assessment, key: str, threshold: float) -> str | None:
    """Describe a slow-down among the assessments of the same code, case and machine.

    Steps too small to count add up, so it is measured from the last change as well as from the previous run.
    """
    with History.open() as history:
        same = history.entries(Filter(code=new.code, case=new.case, machine=new.machine), order="oldest")
        earlier = [entry.id for entry in same if entry.id != key]
        if not earlier:
            return None
        for old in dict.fromkeys([earlier[-1], _last_change(history, earlier, threshold)]):
            try:
                comparison = compare(history.get(old), new, threshold=threshold)
            except NothingInCommonError:
                if old == earlier[-1]:
                    raise
                continue
            if comparison.verdict == "regression":
                when = history.entry(old).recorded_at.astimezone()
                lines = [
                    comparison.summary,
                    *(warning.message for warning in comparison.warnings),
                    f"That is against the assessment of {when:%Y-%m-%d}.",
                    f"For the details: popassess compare {old} {key}",
                ]
                return "\n".join(lines)
    return None


def _last_change(history: History, keys: Sequence[str], threshold: float) -> str:
    """The latest of these that was reported as slower, was faster, or measured other points."""
    level = previous = history.get(keys[0])
    found = keys[0]
    for key in keys[1:]:
        this = history.get(key)
        if _differs(level, this, threshold) or _differs(previous, this, threshold):
            found, level = key, this
        previous = this
    return found


def _differs(old: Assessment, new: Assessment, threshold: float) -> bool:
    try:
        return compare(old, new, threshold=threshold).verdict in ("regression", "improvement")
    except NothingInCommonError:
        return True
