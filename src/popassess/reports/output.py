"""Puts a finished document into its folder."""

import contextlib
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from popassess.core.errors import PopassessError
from popassess.core.record import Notice
from popassess.reports.formats import printable
from popassess.reports.tables.pop import PopTable
from popassess.reports.tables.table import Table
from popassess.support.files import remove, together, write_whole

_NO_PANGO = Notice(
    code="no_pdf",
    message="No PDF was written, because Pango is not installed; the HTML report is complete. "
    "Install libpango-1.0-0, libpangoft2-1.0-0, libharfbuzz-subset0 and fonts-lato (Debian, Ubuntu) "
    "or pango (Red Hat, SUSE, conda-forge), then render the report again.",
)


@dataclass(frozen=True)
class Document:
    html: str
    figures: Mapping[str, str]  # SVG by name
    tables: Mapping[str, str]  # CSV by name

    @classmethod
    def of(cls, html: str, figures: Mapping[str, str], tables: Mapping[str, Table | PopTable]) -> Self:
        return cls(printable(html), figures, {name: table.csv() for name, table in tables.items() if table})


@dataclass(frozen=True)
class Rendered:
    pdf: Path | None
    html: Path
    notices: tuple[Notice, ...] = ()


def publish(document: Document, folder: Path, stem: str) -> Rendered:
    """Nothing is touched until the PDF exists in memory, and no PDF of older data is left behind."""
    content = _to_pdf(document.html)
    pdf, html = folder / f"{stem}.pdf", folder / f"{stem}.html"
    with writing_into(folder), together():
        _replace_files(folder / "figures", stem, ".svg", document.figures)
        _replace_files(folder / "tables", stem, ".csv", document.tables)
        write_whole(html, document.html)
        if content is None:
            remove(pdf)
            return Rendered(None, html, (_NO_PANGO,))
        write_whole(pdf, content)
    return Rendered(pdf, html)


@contextlib.contextmanager
def writing_into(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise PopassessError(
            f"Cannot write the report into {folder}: {error.strerror}.",
            "Check the folder's permissions and free space. The earlier files are unchanged.",
        ) from error


def _to_pdf(html: str) -> bytes | None:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # without Pango it prints a banner among our results
            import weasyprint
    except OSError:
        return None
    inlined_only = weasyprint.urls.URLFetcher(allowed_protocols={"data"})
    return bytes(weasyprint.HTML(string=html, url_fetcher=inlined_only).write_pdf())


def _replace_files(folder: Path, document: str, suffix: str, contents: Mapping[str, str]) -> None:
    """The list of what was written tells our stale files from those that the user put beside them."""
    folder.mkdir(exist_ok=True)
    listing = folder / f".{document}-files"
    earlier = listing.read_bytes().split() if listing.exists() else []
    for name, content in contents.items():
        write_whole(folder / f"{name}{suffix}", printable(content))
    for file in folder.glob(f"*{suffix}"):
        if file.stem not in contents and bytes(Path(file.stem)) in earlier:
            remove(file)
    write_whole(listing, "\n".join(contents))
