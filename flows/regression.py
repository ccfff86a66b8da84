"""The scheduled regression check."""

import os
from pathlib import Path

from prefect import State, flow, get_run_logger
from prefect.states import Completed, Failed

from ..core.assessment import Assessment
from ..core.errors import PopassessError
from ..core.files import home
from ..experiments.runner import StudyCancelledError
from ..history import Filter, History
from ..metrics.comparison import compare
from . import recovery
from .delivery import send_notice
from .study import carry_out, cluster_site


@flow(
    name="check-regressions",
    persist_result=False,
    on_cancellation=[recovery.on_cancellation],
    on_crashed=[recovery.on_crashed],
)
def check_regressions(
    studies: Path | None = None, notify: list[str] | None = None, threshold: float = 0.05
) -> State[None]:
    """Run each study afresh, compare it with its previous assessment, and tell staff what got slower.

    Args:
        studies: A folder of study files (*.yaml). Default: `regression` in POPASSESS_HOME.
        notify: Staff's e-mail addresses. Default: those in POPASSESS_NOTIFY.
        threshold: The share by which the runtime must grow to count.
    """
    files = sorted((studies or home() / "regression").glob("*.yaml"))
    if studies and not files:
        raise PopassessError(f"{studies} holds no study file named *.yaml.")
    problems = [problem for file in files if (problem := _check(file, threshold))]
    if not problems:
        return Completed(message=f"No regression found. Studies checked: {len(files)}.")
    text = "\n\n".join(problems)
    get_run_logger().warning(text)
    if staff := notify or os.environ.get("POPASSESS_NOTIFY", "").replace(",", " ").split():
        send_notice(staff, f"Regression check: {len(problems)} of {len(files)} studies need a look", text)
    return Failed(name="Regression", message=text)


def _check(file: Path, threshold: float) -> str | None:
    """What staff should know about one study, if anything."""
    try:
        result = carry_out(file, cluster_site(), recovery.default_folder() / file.stem)
        problem = regression_in(result.published.assessment, result.published.id, threshold)
    except StudyCancelledError:
        raise
    except PopassessError as error:
        return f"{file.name} could not be checked. {error}"
    if result.failed_runs:
        problem = f"{result.failed_runs} of its runs failed. {problem or ''}".strip()
    return problem and f"{file.name}: {problem}"


def regression_in(new: Assessment, key: str, threshold: float) -> str | None:
    """Describe a slow-down since the previous assessment of the same code, case and machine."""
    with History.open() as history:
        same = history.entries(Filter(code=new.code, case=new.case, machine=new.machine), limit=2)
        earlier = [entry.id for entry in same if entry.id != key]
        if not earlier:
            return None
        comparison = compare(history.get(earlier[0]), new, threshold=threshold)
    if comparison.verdict != "regression":
        return None
    return f"{comparison.summary}\nFor the details: popassess compare {earlier[0]} {key}"
