"""What our flows attach to their runs in Prefect: progress, results and labels."""

import json
import os
from collections.abc import Sequence
from typing import Any, cast
from uuid import UUID

from prefect import get_client
from prefect.artifacts import (
    create_link_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate
from prefect.runtime import flow_run

from popassess.core.assessment import Assessment
from popassess.core.record import Record
from popassess.experiments.config.study import Study
from popassess.experiments.state.progress import Progress
from popassess.flows import names
from popassess.reports import Rendered
from popassess.service.publishing import Published


class ProgressArtifact:
    """A progress bar in Prefect's UI."""

    def __init__(self) -> None:
        self._id = cast("UUID", create_progress_artifact(0.0, key="progress", description="Preparing"))
        self._shown: Progress | None = None

    def show(self, progress: Progress) -> None:
        if progress.total and progress != self._shown:
            percent = 100 * (progress.done + progress.failed) / max(progress.total, 1)
            counts = f"{progress.done} done, {progress.failed} failed, {progress.running} running"
            update_progress_artifact(self._id, percent, description=f"{counts}, {progress.queued} queued")
            self._shown = progress


def show_result(published: Published) -> None:
    create_table_artifact(_pop_table(published.assessment), key="pop-table", description="POP metrics")
    link = link_to(f"/assessments/{published.id}", published.rendered)
    create_link_artifact(link, "Report", key="report", description="The draft report")
    label_run({names.ASSESSMENT: published.id})


def link_to(page: str | None, rendered: Rendered) -> str:
    """The portal's page if there is one, since a browser cannot open a file on the cluster."""
    portal = os.environ.get("POPASSESS_PORTAL_URL", "").rstrip("/")
    return f"{portal}{page}" if portal and page else (rendered.pdf or rendered.html).absolute().as_uri()


def label_run(labels: dict[str, Any]) -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run_labels(UUID(flow_run.id), labels)


def label_subject(study: Study) -> None:
    label_run({names.CODE: study.code, names.VERSION: study.version})


def attach_table(
    client: SyncPrefectClient, run_id: UUID, key: str, rows: Sequence[Record], title: str
) -> None:
    """Unlike `create_table_artifact`, this also works outside the run."""
    data = json.dumps([row.to_dict() for row in rows])
    client.create_artifact(
        ArtifactCreate(key=key, type="table", description=title, data=data, flow_run_id=run_id)
    )


def _pop_table(assessment: Assessment) -> list[dict[str, object]]:
    def row(label: str, values: list[float | None]) -> dict[str, object]:
        rounded = (None if value is None else round(value, 3) for value in values)
        return {"Metric": label} | dict(
            zip((point.label for point in assessment.points), rounded, strict=True)
        )

    return [
        row("Runtime (s)", [point.runtime_s for point in assessment.points]),
        *(
            row(line.label, [point.value(line.key) for point in assessment.points])
            for line in assessment.tree
        ),
    ]
