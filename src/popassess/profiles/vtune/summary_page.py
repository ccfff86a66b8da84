"""A summary as VTune writes it in HTML."""

from html.parser import HTMLParser
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles.vtune.summary import Entry, Summary
from popassess.profiles.vtune.table import EXPORT_AGAIN, Row, Table, column_name


def from_html(path: Path, text: str) -> Summary:
    page = _Page(Summary(path))
    try:
        page.feed(text)
    except AssertionError as error:  # how html.parser refuses a malformed declaration
        raise ProfileError(f"{path} is not valid HTML: {error}.", EXPORT_AGAIN) from error
    if not page.is_closed:
        raise ProfileError(f"{path} is cut short: the page does not end.", EXPORT_AGAIN)
    return page.summary


class _Page(HTMLParser):
    """Nested lists of `metric-name` and `metric-value` spans; advice sits in `pre` elements."""

    def __init__(self, summary: Summary) -> None:
        super().__init__()
        self.summary = summary
        self.is_closed = False
        self._depth = -1
        self._text: list[str] = []
        self._role = ""
        self._cells: list[str] = []
        self._table: Table | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        style = dict(attrs).get("class") or ""
        self._depth += tag == "ul"
        if tag == "table":
            self._table = None
        elif tag == "tr":
            self._cells = []
        elif style in ("brand", "issues") or style.startswith(("metric-", "table-value")):
            self._finish()
            self._role, self._text = style, []

    def handle_data(self, data: str) -> None:
        self._text.append(data)

    def handle_endtag(self, tag: str) -> None:
        self._depth -= tag == "ul"
        self.is_closed |= tag in ("body", "html")
        if tag in ("span", "div"):
            self._finish()
        elif tag == "tr" and self._table is None:
            self._table = Table(self.summary.path, [column_name(cell) for cell in self._cells])
            self.summary.add_table(self._table)
        elif tag == "tr" and self._table:
            padding = [""] * (len(self._table.columns) - len(self._cells))
            self._table.rows.append(Row(self.getpos()[0], 0, self._cells + padding))

    def _finish(self) -> None:
        role, text = self._role, " ".join("".join(self._text).split())
        self._role, self._text = "", []
        entries = self.summary.entries
        if role == "brand":
            self.summary.version = text.rpartition(" ")[2]
        elif role == "metric-name":
            entries.append(Entry(max(self._depth, 0), text.removesuffix(":"), ""))
        elif role.startswith("metric-value") and entries:
            entries[-1] = entries[-1]._replace(value=text)
        elif role == "table-value":
            self._cells.append(text)
