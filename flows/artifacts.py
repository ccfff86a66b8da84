"""What our flows attach to their runs in Prefect: progress, results and labels."""

import os
from typing import cast
from uuid import UUID

from prefect import get_client
from prefect.artifacts import (
    create_link_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run

from popassess.core.assessment import Assessment
from popassess.experiments.state.progress import Progress
from popassess.flows.client import ASSESSMENT_LABEL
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
    label_run(ASSESSMENT_LABEL, published.id)


def link_to(page: str | None, rendered: Rendered) -> str:
    """The portal's page if there is one, since a browser cannot open a file on the cluster."""
    portal = os.environ.get("POPASSESS_PORTAL_URL", "").rstrip("/")
    return f"{portal}{page}" if portal and page else (rendered.pdf or rendered.html).absolute().as_uri()


def label_run(label: str, value: str) -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run_labels(UUID(flow_run.id), {label: value})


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
