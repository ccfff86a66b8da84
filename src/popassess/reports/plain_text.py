"""A report's HTML as plain text for the terminal and the e-mail, in which lists keep their form."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import count, repeat

_PARAGRAPHS = ("p", "pre", "table", "blockquote", "ul", "ol")


def plain_text(html: str) -> str:
    """A paragraph, list item or table row to a line. Pictures are left out."""
    writer = _Writer()
    writer.feed(re.sub(r'<span class="picture">.*?</span></span>', "", html, flags=re.DOTALL))
    writer.close()
    writer.end_line()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(writer.lines)).strip("\n")


class _Writer(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._text = ""
        self._lists: list[Iterator[str]] = []  # the markers still to come in each open list
        self._margins: list[str] = []  # for each open item, its marker and after its first line blanks
        self._link = "", 0  # the open link's address, and where its text starts

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in (*_PARAGRAPHS, "br", "li"):
            self.end_line()
        if tag == "ul":
            self._lists.append(repeat("- "))
        elif tag == "ol":
            self._lists.append(f"{number}. " for number in count(int(dict(attrs).get("start") or 1)))
        elif tag == "li":
            self._margins.append(next(self._lists[-1]) if self._lists else "- ")
        elif tag in ("td", "th") and self._text.strip():
            self._text += " | "
        elif tag == "a":
            self._link = dict(attrs).get("href") or "", len(self._text)

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            address, start = self._link
            if address.removeprefix("mailto:") not in ("", self._text[start:]) and address[0] != "#":
                self._text += f" ({address})"
        elif tag == "pre":
            for line in self._text.splitlines():
                self._write(line)
            self._text = ""
        if tag in (*_PARAGRAPHS, "li", "tr"):
            self.end_line()
        if tag == "li":
            del self._margins[-1:]
        elif tag in ("ul", "ol"):
            del self._lists[-1:]
        if tag in _PARAGRAPHS and not self._lists:
            self.lines.append("")

    def handle_data(self, data: str) -> None:
        self._text += data

    def end_line(self) -> None:
        if words := self._text.split():
            self._write(" ".join(words))
        self._text = ""

    def _write(self, line: str) -> None:
        self.lines.append("".join(self._margins) + line)
        self._margins = [" " * len(margin) for margin in self._margins]
