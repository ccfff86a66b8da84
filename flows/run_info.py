"""A flow run as the portal shows it."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from prefect.client.schemas.objects import FlowRun, StateType

from popassess.core.study_folder import StudyFolder
from popassess.flows import names
from popassess.support.masking import mask_secrets

NOT_CANCELLED_YET = "Not cancelled yet"

_BEFORE_OUR_ERRORS = re.compile(r"\AFlow run encountered an exception: (Popassess|Input|Profile)Error: ")


@dataclass(frozen=True)
class RunInfo:
    id: str
    name: str
    state: str  # mostly Prefect's name for it, such as Running; `Incomplete` is a report on part of the study
    is_final: bool
    created: datetime | None
    ended: datetime | None
    cluster: str  # empty for a run that was started from a shell
    code: str
    version: str
    started_by: str
    folder: StudyFolder | None  # once the run has begun to work there
    message: str
    assessment_id: str | None
    request: dict[str, str]  # the parameters and the cluster that start it again

    @classmethod
    def of(cls, run: FlowRun) -> Self:
        labels = run.labels or {}
        folder, assessment = labels.get(names.FOLDER), labels.get(names.ASSESSMENT)
        state, is_final, message = _state(run)
        learnt = {"out": folder, "study": labels.get(names.STUDY_FILE), "cluster": run.work_pool_name}
        return cls(
            id=str(run.id),
            name=run.name,
            state=state,
            is_final=is_final,
            created=run.created,
            ended=run.end_time,
            cluster=run.work_pool_name or "",
            code=str(labels.get(names.CODE, "")),
            version=str(labels.get(names.VERSION, "")),
            started_by=str(labels.get(names.STARTED_BY, "")),
            folder=StudyFolder(Path(str(folder))) if folder else None,
            message=mask_secrets(message),
            assessment_id=str(assessment) if assessment else None,
            request={
                name: str(value) for part in (run.parameters, learnt) for name, value in part.items() if value
            },
        )


def _state(run: FlowRun) -> tuple[str, bool, str]:
    """A study is cancelled when its jobs are. Prefect only knows when its process is."""
    labels = run.labels or {}
    if run.state_type in (StateType.CANCELLING, StateType.CANCELLED):
        if labels.get(names.HAS_JOBS):
            problem = str(labels.get(names.CANCEL_PROBLEM, ""))
            return NOT_CANCELLED_YET if problem else "Cancelling", False, problem
        if names.HAS_JOBS in labels and names.ASSESSMENT not in labels:
            return "Cancelled", True, ""
    message = _BEFORE_OUR_ERRORS.sub("", (run.state and run.state.message) or "")
    return run.state_name or "", bool(run.state and run.state.is_final()), message
