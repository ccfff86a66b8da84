"""The report of a stored assessment, made again. It loads no reader and no mathematics."""

from pathlib import Path

from popassess.core.assessment import Assessment
from popassess.experiments.config.site import load_site
from popassess.history import History
from popassess.history.folder import BASIS_FILE
from popassess.history.recording import identify
from popassess.service.comparison import folder_of
from popassess.service.publishing import Published, publish
from popassess.support.files import write_whole


def render_again(folder: Path, site_file: Path | None, *, acknowledge: bool) -> Published:
    """Without a site file the report keeps the branding that it was recorded with."""
    assessment = Assessment.load(folder)
    folder, key = folder_of(folder), identify(assessment)
    _restore_basis(folder, key)
    if site_file:
        return publish(assessment, folder, load_site(site_file).branding, acknowledge=acknowledge)
    with History.open() as history, history.branding(key) as branding:
        return publish(assessment, folder, branding, acknowledge=acknowledge)


def _restore_basis(folder: Path, key: str) -> None:
    """A copy often lacks this hidden file, without which stale text would pass for new."""
    if not (folder / BASIS_FILE).exists():
        with History.open() as history:
            if basis := history.file(key, BASIS_FILE):
                write_whole(folder / BASIS_FILE, basis)
