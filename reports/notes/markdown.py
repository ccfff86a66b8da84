"""The consultant's Markdown as HTML, in which raw HTML and images stay text."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape


def _image_as_text(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return str(escape(f"![{tokens[index].content}]({tokens[index].attrGet('src')})"))


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["heading", "lheading"])
_MARKDOWN.add_render_rule("image", _image_as_text)


def blocks(text: str) -> Markup:
    return Markup(_MARKDOWN.render(text))


def inline(text: str) -> Markup:
    return Markup(_MARKDOWN.renderInline(text))
