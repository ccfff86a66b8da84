"""The shorter flows of the service: analysis, comparison and upkeep."""

from pathlib import Path

from prefect import flow
from prefect.artifacts import create_link_artifact, create_table_artifact

from ..core.settings import Subject
from ..experiments.site import load_site
from ..history import History
from ..metrics.comparison import compare
from ..reports import write_comparison
from .analysis import Analysis
from .comparing import load_named
from .delivery import deliver_pending
from .existing import assess_existing
from .recovery import TEND_FLOW, default_folder, recover_runs
from .steps import show_result, step
from .study import cluster_site


@flow(name="analyse-profiles", persist_result=False)
def analyse_profiles(
    paths: list[Path],
    subject: Subject = Subject(),  # noqa: B008 (immutable, and the form shows it)
    analysis: Analysis = Analysis(),  # noqa: B008
    out: Path | None = None,
) -> str:
    """Turn existing profiles into a draft report in the history.

    Args:
        paths: Runs, or folders of runs, on this cluster.
        subject: What was run, and where.
        analysis: How to analyse it.
        out: The folder for the report. Default: a new one.
    """
    folder = out or default_folder()
    published = step("analyse", lambda: assess_existing(paths, folder, analysis, subject, cluster_site()))
    show_result(published)
    return published.id


@flow(name="compare", persist_result=False)
def compare_assessments(old: str, new: str, threshold: float = 0.05, out: Path | None = None) -> str:
    """Compare two assessments and write the comparison's PDF.

    Args:
        old: An id in the history, or a folder with an assessment.
        new: The same, for the newer one.
        threshold: The share by which the runtime must change to count.
        out: The folder for the PDF. Default: a new one.
    """
    comparison = compare(*load_named([old, new]), threshold=threshold)
    folder, branding = (out or default_folder()).absolute(), load_site(cluster_site()).branding
    rendered = step("report", lambda: write_comparison(comparison, folder, branding=branding))
    rows = [
        {"Point": at.point, "Old (s)": at.old.runtime_s, "New (s)": at.new.runtime_s, "Verdict": at.verdict}
        for at in comparison.points
    ]
    create_table_artifact(rows, key="comparison", description=f"Verdict: {comparison.verdict}")
    create_link_artifact((rendered.pdf or rendered.html).as_uri(), "Comparison", key="comparison-report")
    return comparison.verdict


@flow(name=TEND_FLOW, persist_result=False)
def tend() -> None:
    """Resume studies whose process died, and send again the mail that could not be delivered."""
    step("recover runs", recover_runs)
    with History.open() as history:
        step("deliver reports", lambda: deliver_pending(history))
