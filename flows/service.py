"""The shorter flows of the service: analysis, comparison and upkeep."""

import os
from functools import partial
from urllib.parse import urlencode

from prefect import flow
from prefect.artifacts import create_link_artifact, create_table_artifact
from prefect.runtime import deployment

from popassess.core.settings import Subject
from popassess.experiments.config.site import load_site
from popassess.flows import open_runs, tasks
from popassess.flows.artifacts import link_to, show_result
from popassess.flows.names import ANALYSIS_FLOW, COMPARISON_FLOW, UPKEEP_FLOW
from popassess.flows.open_runs import cluster_site
from popassess.flows.parameters import Share, TypedPath
from popassess.flows.recovery import recover_runs
from popassess.history import History
from popassess.metrics.comparison import THRESHOLD, compare
from popassess.service.comparison import is_path, load_named, notes_of
from popassess.service.delivery import deliver_pending
from popassess.service.profile_analysis import Analysis
from popassess.service.reporting import assess_for_report
from popassess.support.error_masking import masked_errors


@flow(name=ANALYSIS_FLOW, persist_result=False)
def analyse_profiles(
    paths: list[TypedPath],
    subject: Subject = Subject(),  # noqa: B008 (immutable, and the form shows it)
    analysis: Analysis = Analysis(),  # noqa: B008
    out: TypedPath | None = None,
) -> str:
    """Turn existing profiles into a draft report in the history.

    Args:
        paths: Runs, or folders of runs, on this cluster.
        subject: What was run, and where.
        analysis: How to analyse it.
        out: The folder for the report. Default: a new one.
    """
    open_runs.mark_alive()
    folder = out or open_runs.default_folder()
    subject = Subject(**{name: text.strip() for name, text in subject})
    with masked_errors():
        assessment = tasks.analyse(
            partial(assess_for_report, paths, folder, analysis, subject, cluster_site())
        )
        published = tasks.render_report(tasks.opaque(assessment), folder, load_site(cluster_site()).branding)
    show_result(published)
    return published.id


@flow(name=COMPARISON_FLOW, persist_result=False)
def compare_assessments(
    old: str, new: str, threshold: Share = THRESHOLD, out: TypedPath | None = None
) -> str:
    """Compare two assessments and write the comparison's PDF.

    Args:
        old: An id in the history, or a folder with an assessment.
        new: The same, for the newer one.
        threshold: The share by which the runtime must change to count: 0.05 is 5%.
        out: The folder for the PDF. Default: a new one.
    """
    open_runs.mark_alive()
    old, new, folder = old.strip(), new.strip(), (out or open_runs.default_folder()).absolute()
    with masked_errors():
        comparison = compare(*load_named([old, new]), threshold=threshold)
        branding, notes = load_site(cluster_site()).branding, (notes_of(old), notes_of(new))
        rendered = tasks.render_comparison(tasks.opaque(comparison), folder, branding, notes)
    rows = [
        {"Point": at.point, "Old (s)": at.old.runtime_s, "New (s)": at.new.runtime_s, "Verdict": at.verdict}
        for at in comparison.points
    ]
    create_table_artifact(rows, key="comparison", description=f"Verdict: {comparison.verdict}")
    query = urlencode({"id": [old, new], "threshold": f"{100 * threshold:g}"}, doseq=True)
    page = None if is_path(old) or is_path(new) else f"/comparison?{query}"
    create_link_artifact(link_to(page, rendered), "Comparison", key="comparison-report")
    return comparison.verdict


@flow(name=UPKEEP_FLOW, persist_result=False)
def tend() -> None:
    """Upkeep: resume the runs whose process died, and send again the mail that could not be delivered."""
    open_runs.mark_alive()
    with masked_errors():
        recover_runs(deployment.name or os.environ.get("POPASSESS_CLUSTER", ""))
        with History.open() as history:
            deliver_pending(history, deliver=tasks.deliver_as_task)
