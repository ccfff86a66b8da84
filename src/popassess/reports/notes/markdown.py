"""The consultant's Markdown as HTML, in which raw HTML and images stay text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape


def _image_as_text(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return str(escape(f"![{tokens[index].content}]({tokens[index].attrGet('src')})"))


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["heading", "lheading"])
_MARKDOWN.add_render_rule("image", _image_as_text)
_TAG_OR_PIECE = re.compile(r"<[^>]*>|(?:&\w+;|[^\s<&]){1,80}(?P<goes_on>(?=[^\s<]))?")
_NESTING = ("blockquote_open", "list_item_open")


def blocks(text: str) -> Markup:
    return _breakable(_MARKDOWN.render(text))


def inline(text: str) -> Markup:
    return _breakable(_MARKDOWN.renderInline(text))


def unprinted(text: str) -> Iterator[tuple[str, str]]:
    """The lines of which Markdown would swallow a part, each with the reason."""
    lines = text.split("\n")
    found: dict[str, Any] = {}
    tokens = _MARKDOWN.parse(text, found)
    used = {address for token in tokens for child in token.children or () for address in child.attrs.values()}
    for definition in (*found.get("references", {}).values(), *found.get("duplicate_refs", ())):
        if definition["href"] not in used:
            yield lines[definition["map"][0]], "defines a link that nothing uses. Write \\[ for its [."
    columns = 0
    for token in tokens:
        line = lines[token.map[0]] if token.map else ""
        if token.type == "thead_open":
            columns = _cells(line)
        elif token.type == "tr_open" and _cells(line) > columns:
            yield line, "has more cells than its table has headings. Write \\| for a | in a cell."
        elif token.type in _NESTING and token.level + 1 >= _MARKDOWN.options["maxNesting"]:
            yield line, "is nested too deeply. Indent it less."


def _breakable(html: str) -> Markup:
    """A word as long as a pasted image would take WeasyPrint quadratic time to break."""
    return Markup(
        _TAG_OR_PIECE.sub(lambda found: found[0] + ("" if found["goes_on"] is None else "<wbr>"), html)
    )


def _cells(row: str) -> int:
    return len(re.split(r"(?<!\\)\|", row.lstrip(" \t>").removeprefix("|").removesuffix("|")))
