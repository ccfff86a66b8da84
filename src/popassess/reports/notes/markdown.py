"""The consultant's Markdown as HTML, in which raw HTML stays text."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

ImageSource = Callable[[str], str | None]  # from the address that was typed to a `data:` one


def _image(renderer: Any, tokens: Sequence[Token], index: int, options: Any, found: dict[str, Any]) -> str:
    """An image that cannot be shown stays as it was typed."""
    image = tokens[index]
    address = str(image.attrs["src"])
    if not (source := found["images"] and found["images"](address)):
        return str(escape(f"![{image.content}]({address})"))
    caption = renderer.renderInlineAsText(image.children, options, found)
    picture = Markup('<span class="picture"><img src="{0}" alt="{1}"><span class="legend">{1}</span></span>')
    return str(picture.format(source, caption))


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["heading", "lheading"])
_MARKDOWN.add_render_rule("image", _image)
_TAG_OR_PIECE = re.compile(r"<[^>]*>|(?:&\w+;|[^\s<&]){1,80}(?P<goes_on>(?=[^\s<]))?")
_NESTING = ("blockquote_open", "list_item_open")


def blocks(text: str, images: ImageSource | None = None) -> Markup:
    return _breakable(_MARKDOWN.render(text, {"images": images}))


def inline(text: str, images: ImageSource | None = None) -> Markup:
    return _breakable(_MARKDOWN.renderInline(text, {"images": images}))


def image_addresses(text: str) -> list[str]:
    children = (child for token in _MARKDOWN.parse(text) for child in token.children or ())
    return [str(child.attrs["src"]) for child in children if child.type == "image"]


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
