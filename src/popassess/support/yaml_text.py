"""YAML as people type it, parsed into dictionaries, lists and text, within limits and with each value's line.

Every scalar stays the text that was typed, so `1.10` and `1:30:00` are not taken for numbers.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

import yaml

from popassess.core.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_ALIASES = 1_000
MAX_VALUES = 50_000  # with every alias expanded
CURLY_QUOTES = "“”„‘’‚«»"

Place = tuple[str | int, ...]

_TABS_OF_EMPTY_LINE = re.compile(r"(?m)^ *\t[ \t]*(?=\r?$)|^\t[ \t]*(?=#)")  # YAML allows them, LibYAML not
# A whole sentence in them is a quotation, as the owner's question may be.
_IN_CURLY_QUOTES = re.compile(rf"[{CURLY_QUOTES}].*[^.?!…\s]\s?[{CURLY_QUOTES}]")
_LIKELY_CAUSES = {
    "\xa0": "Line {} has a no-break space: type a plain one.",
    "^```": "Line {} is a Markdown fence: remove the fences.",
    f"[{CURLY_QUOTES}]": "Line {} has curly quotes: YAML needs straight ones.",
    "\t": "Line {} has a tab: indent and separate with spaces.",
    r"\w:[\[\]{},]": "Line {} needs a space after a colon.",
    r'".*\\': "Line {} has a backslash in double quotes: use single ones.",
}


class _RefusalError(yaml.MarkedYAMLError):
    def __init__(self, problem: str, mark: Any, fix: str) -> None:
        super().__init__(problem=problem, problem_mark=mark, note=fix)


class _Composer(yaml.composer.Composer, yaml.CBaseLoader):
    """Stops at the limits while it parses. Unlike PyYAML's own parser, LibYAML takes tabs as separators."""

    depth = aliases = nodes = 0

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event: Any = self.peek_event()
        self.aliases += isinstance(event, yaml.AliasEvent)
        self.nodes += 1
        self.depth += 1
        _check_limit(self.aliases, MAX_ALIASES, "aliases", event.start_mark)
        _check_limit(self.nodes, 2 * MAX_VALUES, "keys and values", event.start_mark)
        _check_limit(self.depth, MAX_DEPTH, "levels of nesting", event.start_mark)
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise _RefusalError(
                "YAML tags are not read", event.start_mark, "Quote text that starts with `!`."
            )
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _check_limit(count: int, most: int, what: str, mark: Any) -> None:
    if count > most:
        raise _RefusalError(f"the file passes the limit of {most:,} {what}", mark, "Simplify the file.")


class Document:
    """`known_keys` gives the keys of a place. They may be typed in any case, and are dropped if empty."""

    def __init__(self, text: str, name: str, known_keys: Callable[[Place], Collection[str]]) -> None:
        self._text = _TABS_OF_EMPTY_LINE.sub("", text.removeprefix("\ufeff"))
        self._name = name
        self._known_keys = known_keys
        self._lines: dict[Place, int] = {}
        self._values = 0
        self._characters = 0

    def content(self) -> Any:
        try:
            root = yaml.compose(self._text, _Composer)
            return {} if root is None or _is_empty(root) else self._convert(root, ())
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            problem = ", ".join(filter(None, (error.context, error.problem)))
            raise InputError(f"{self._name}{line}: {problem}.", error.note or self._fix(error)) from None
        except (yaml.reader.ReaderError, UnicodeEncodeError):
            found = yaml.reader.Reader.NON_PRINTABLE.search(self._text)
            line = f", line {self._line_at(found.start())}" if found else ""
            raise InputError(
                f"{self._name}{line}: there is a control character.",
                "Remove it, and save the file as plain UTF-8 text.",
            ) from None

    def where(self, place: Place) -> str:
        """The file, and the line of the place or of the nearest one around it."""
        known = next((place[:n] for n in range(len(place), 0, -1) if place[:n] in self._lines), ())
        return f"{self._name}, line {self._lines[known]}" if known else self._name

    def _fix(self, error: yaml.MarkedYAMLError) -> str:
        """The parser stumbles on the line of the cause, or on the next."""
        if "nesting depth" in str(error.problem):  # LibYAML reads ahead, and so meets its own limit first
            return f"Simplify the file: the limit is {MAX_DEPTH} levels of nesting."
        line = error.problem_mark.line if error.problem_mark else 0
        first = max(line - 1, 0)
        near = list(enumerate(self._text.split("\n")[first : line + 1], first + 1))
        for sign, fix in _LIKELY_CAUSES.items():
            for number, text in reversed(near):
                if re.search(sign, text):
                    return fix.format(number)
        return "Check the indentation, and quote text that holds `: ` or starts with a symbol."

    def _line_at(self, index: int) -> int:
        return self._text.count("\n", 0, index) + 1

    def _convert(self, node: yaml.Node, place: Place, depth: int = 0) -> Any:
        self._values += 1
        _check_limit(self._values, MAX_VALUES, "values, with aliases expanded", node.start_mark)
        _check_limit(depth, MAX_DEPTH, "levels of nesting, with aliases expanded", node.start_mark)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            if node.flow_style and all(map(_is_plain, node.value)):
                self._check_separators(node)
            self._lines.update({(*place, n): item.start_mark.line + 1 for n, item in enumerate(node.value)})
            return [self._convert(item, (*place, n), depth + 1) for n, item in enumerate(node.value)]
        return self._scalar(node)

    def _check_separators(self, node: yaml.Node) -> None:
        typed = self._text[node.start_mark.index : node.end_mark.index]
        if number := grouped_number(re.sub(r"(?<!\S)#.*", "", typed)):
            fix = "Leave out a thousands separator, or put a space after each comma."
            raise _RefusalError(f"{number} could be one number or two", node.start_mark, fix)

    def _scalar(self, node: yaml.Node) -> str | None:
        text: str = node.value
        self._characters += len(text)
        _check_limit(self._characters, 10 * MAX_BYTES, "characters, with aliases expanded", node.start_mark)
        if "\0" in text:
            raise _RefusalError("an escape stands for no usable character", node.start_mark, "Remove it.")
        if not text and re.match(r"[ \t]+#\w+[ \t]*$", self._rest_of_line(node)):
            raise _RefusalError(
                "the value starts with `#`, which begins a comment",
                node.start_mark,
                "Quote it, or put a space after the `#` of a comment.",
            )
        if _is_plain(node) and _IN_CURLY_QUOTES.fullmatch(text):
            raise _RefusalError(
                "the value starts with a curly quote, which YAML would keep as part of it",
                node.start_mark,
                "Type straight quotes in its place, or around the whole value to keep it.",
            )
        return None if _is_empty(node) else text

    def _rest_of_line(self, node: yaml.Node) -> str:
        return re.split("[\r\n]", self._text[node.end_mark.index : node.end_mark.index + 200])[0]

    def _mapping(self, node: yaml.MappingNode, place: Place, depth: int) -> dict[str, Any]:
        known = self._known_keys(place)
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        seen: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _RefusalError("a key must be plain text", key.start_mark, "Quote text that has braces.")
            name = key.value.lower() if key.value.lower() in known else key.value
            if name in seen:
                problem = f"`{name}` is given twice, first on line {seen[name]}"
                raise _RefusalError(problem, key.start_mark, "Keep one of them.")
            seen[name] = key.start_mark.line + 1
            if name == "<<":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise _RefusalError("`<<` needs keys to merge", key.start_mark, "Write `<<: *name`.")
                    merged = self._convert(source, place, depth) | merged
            else:
                own[name] = self._convert(value, (*place, name), depth)
        self._lines.update({(*place, key): line for key, line in seen.items()})
        return {key: held for key, held in (merged | own).items() if held is not None or key not in known}


def grouped_number(listed: str) -> str | None:
    """Such as 8,192, in a list whose other entries are set apart in another way."""
    found = re.search(r"(?<![\w.])[1-9]\d{0,2},[1-9]\d\d(?![\d.])", listed)
    return found[0] if found and re.search(r";|,\s|\d\s+\d", listed) else None


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style


def _is_empty(node: yaml.Node) -> bool:
    return _is_plain(node) and node.value in ("", "~", "null")
