"""The shorter flows of the service: analysis, comparison and upkeep."""

from urllib.parse import urlencode

from prefect import flow
from prefect.artifacts import create_link_artifact, create_table_artifact

from popassess.core.settings import Subject
from popassess.experiments.config.site import load_site
from popassess.flows.recovery import TEND_FLOW, default_folder, recover_runs
from popassess.flows.steps import Share, TypedPath, link_to, show_result, step
from popassess.flows.study import cluster_site
from popassess.history import History
from popassess.metrics.comparison import THRESHOLD, compare
from popassess.reports import write_comparison
from popassess.service.analysis import Analysis
from popassess.service.comparison import is_path, load_named, notes_of
from popassess.service.delivery import deliver_pending
from popassess.service.reporting import assess_existing


@flow(name="analyse-profiles", persist_result=False)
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
    folder, subject = out or default_folder(), Subject(**{name: text.strip() for name, text in subject})
    published = step("analyse", lambda: assess_existing(paths, folder, analysis, subject, cluster_site()))
    show_result(published)
    return published.id


@flow(name="compare", persist_result=False)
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
    old, new = old.strip(), new.strip()
    comparison = compare(*load_named([old, new]), threshold=threshold)
    folder, branding = (out or default_folder()).absolute(), load_site(cluster_site()).branding
    notes = notes_of(old), notes_of(new)
    rendered = step("report", lambda: write_comparison(comparison, folder, branding=branding, notes=notes))
    rows = [
        {"Point": at.point, "Old (s)": at.old.runtime_s, "New (s)": at.new.runtime_s, "Verdict": at.verdict}
        for at in comparison.points
    ]
    create_table_artifact(rows, key="comparison", description=f"Verdict: {comparison.verdict}")
    query = urlencode({"id": [old, new], "threshold": f"{100 * threshold:g}"}, doseq=True)
    page = None if is_path(old) or is_path(new) else f"/comparison?{query}"
    create_link_artifact(link_to(page, rendered), "Comparison", key="comparison-report")
    return comparison.verdict


@flow(name=TEND_FLOW, persist_result=False)
def tend() -> None:
    """Resume studies whose process died, and send again the mail that could not be delivered."""
    step("recover runs", recover_runs)
    with History.open() as history:
        step("deliver reports", lambda: deliver_pending(history))
