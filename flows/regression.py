"""The scheduled regression check."""

import os
from pathlib import Path

from prefect import State, flow, get_run_logger
from prefect.states import Completed, Failed

from popassess.core.errors import PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.jobs.dispatcher import StudyCancelledError
from popassess.flows import open_runs, recovery, tasks
from popassess.flows.names import REGRESSION_FLOW
from popassess.flows.parameters import Share, TypedPath
from popassess.flows.study import run_study_tasks
from popassess.metrics.comparison import THRESHOLD
from popassess.reports.mail import parse_recipients
from popassess.service.regression import regression_in
from popassess.support.error_masking import masked_errors
from popassess.support.home import home


@flow(
    name=REGRESSION_FLOW,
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
    open_runs.mark_alive()
    staff = parse_recipients(notify or [os.environ.get("POPASSESS_NOTIFY", "")])
    folder = studies or home() / "regression"
    files = [*sorted(folder.glob("*.yaml")), *sorted(folder.glob("*.yml"))]
    if studies and not files:
        raise PopassessError(f"{studies} holds no study file named *.yaml or *.yml.")
    problems = [problem for file in files if (problem := _check(file, threshold))]
    if not problems:
        return Completed(message=f"No regression found. Studies checked: {len(files)}.")
    text = "\n\n".join(problems)
    get_run_logger().warning(text)
    subject = f"Regression check: {len(problems)} of {len(files)} studies need a look"
    for recipient in staff:
        try:
            tasks.notify_staff(recipient, subject, text)
        except PopassessError as error:  # the others are still told
            problems.append(f"The notice did not reach {recipient}. {error}")
    return Failed(name="Regression", message="\n\n".join(problems))


def _check(file: Path, threshold: float) -> str | None:
    """What staff should know about one study, if anything."""
    try:
        with masked_errors():
            folder = StudyFolder(open_runs.default_folder() / file.name.removesuffix(".yaml"))
            result = run_study_tasks(file, open_runs.cluster_site(), folder)
            problem = regression_in(result.published.assessment, result.published.id, threshold)
    except StudyCancelledError:
        raise
    except (PopassessError, OSError) as error:
        return f"{file.name} could not be checked. {error}"
    if result.failed_runs:
        problem = f"{result.failed_runs} of its runs failed. {problem or ''}".strip()
    return problem and f"{file.name}: {problem}"
