"""Reports from profiles that are already on disk."""

from collections.abc import Sequence
from pathlib import Path

from popassess.core.assessment import Assessment
from popassess.core.settings import Subject
from popassess.experiments.config.site import load_site
from popassess.reports import check_folder
from popassess.service.analysis import Analysis, assess_paths
from popassess.service.publishing import Published, publish
from popassess.service.source_lines import check_source_folder, with_source_lines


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
