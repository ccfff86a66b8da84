"""Reports from what is already on disk: profiles, or an assessment that was edited."""

from collections.abc import Sequence
from pathlib import Path

from popassess.core.assessment import Assessment
from popassess.core.settings import Subject
from popassess.experiments.config.site import load_site
from popassess.history import History
from popassess.history.folder import BASIS_FILE
from popassess.history.recording import identify
from popassess.reports import check_folder
from popassess.service.analysis import Analysis, assess_paths
from popassess.service.comparison import folder_of
from popassess.service.publishing import Published, publish
from popassess.service.source_lines import check_source_folder, with_source_lines
from popassess.support.files import write_whole


def assess_existing(
    paths: Sequence[Path],
    out: Path,
    analysis: Analysis,
    subject: Subject,
    site_file: Path | None,
    question: str = "",
    quote_source: Path | None = None,
) -> Published:
    return publish(
        assess_for_report(paths, out, analysis, subject, site_file, question, quote_source),
        out,
        load_site(site_file).branding,
    )


def assess_for_report(
    paths: Sequence[Path],
    out: Path,
    analysis: Analysis,
    subject: Subject,
    site_file: Path | None,
    question: str = "",
    quote_source: Path | None = None,
) -> Assessment:
    check_folder(out)  # before the analysis, which may take minutes
    site = load_site(site_file)
    check_source_folder(quote_source, site)
    if site_file and not subject.machine:  # without one, the profiles need not come from this computer
        subject = subject.model_copy(update={"machine": site.machine})
    assessment = assess_paths(
        paths, analysis, subject, site.thresholds, site.cluster(site) if site_file else None, question
    )
    return with_source_lines(assessment, quote_source)


def render_again(folder: Path, site_file: Path | None, *, acknowledge: bool) -> Published:
    """Without a site file the report keeps the branding that it was recorded with."""
    assessment = Assessment.load(folder)
    folder = folder_of(folder)
    _restore_basis(folder, identify(assessment))
    if site_file:
        return publish(assessment, folder, load_site(site_file).branding, acknowledge=acknowledge)
    with History.open() as history, history.branding(identify(assessment)) as branding:
        return publish(assessment, folder, branding, acknowledge=acknowledge)


def _restore_basis(folder: Path, key: str) -> None:
    """A copy often lacks this hidden file, without which stale text would pass for new."""
    if not (folder / BASIS_FILE).exists():
        with History.open() as history:
            if basis := history.file(key, BASIS_FILE):
                write_whole(folder / BASIS_FILE, basis)
