"""YAML files that people type, read into pydantic models with errors that name the line.

Every scalar reaches the model as the text that was typed, so `1.10` and `1:30:00` are not taken
for numbers; the model's field decides what it is. A key left without a value keeps its default.
"""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from .errors import InputError

MOST_BYTES = 1_000_000
MOST_DEPTH = 30
MOST_ALIASES = 1_000
MOST_VALUES = 50_000  # with every alias expanded
_MOST_PROBLEMS_SHOWN = 8

Model = TypeVar("Model", bound=BaseModel)
Place = tuple[str | int, ...]


def load_yaml(path: Path, model: type[Model], context: Mapping[str, Any] | None = None) -> Model:
    """`context` is handed to the model's validators."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: this is not a file.", "Give the path of a YAML file.")
        _check_size(path.stat().st_size, str(path))
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text.", "Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.", "Check the path and its permissions.") from None
    return parse_yaml(text, model, str(path), context)


def parse_yaml(text: str, model: type[Model], name: str, context: Mapping[str, Any] | None = None) -> Model:
    """The same for text, which messages call `name`."""
    _check_size(len(text), name)
    document = _Document(text, name, model)
    try:
        return model.model_validate(document.content(), context=context)
    except ValidationError as error:
        raise document.explain(error.errors()) from None


def _check_size(size: int, name: str) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{name}: the file is larger than the limit of {MOST_BYTES:,} bytes.",
            "Check that it is the right file.",
        )


class _RefusalError(yaml.MarkedYAMLError):
    def __init__(self, problem: str, mark: Any, fix: str) -> None:
        super().__init__(problem=problem, problem_mark=mark, note=fix)


class _Composer(yaml.BaseLoader):
    """Stops at the limits while it parses."""

    depth = aliases = nodes = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        self.aliases += isinstance(event, yaml.AliasEvent)
        self.nodes += 1
        self.depth += 1
        _check_limit(self.aliases, MOST_ALIASES, "aliases", event.start_mark)
        _check_limit(self.nodes, 2 * MOST_VALUES, "keys and values", event.start_mark)
        _check_limit(self.depth, MOST_DEPTH, "levels of nesting", event.start_mark)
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


class _Document:
    def __init__(self, text: str, name: str, model: type[BaseModel]) -> None:
        self._text = text
        self._name = name
        self._model = model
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
            fix = "Indent with spaces, not tabs, and quote text that holds `: ` or starts with a symbol."
            if (index := self._text.find("\xa0")) >= 0:
                fix = f"Line {self._line_at(index)} has a no-break space: type a plain one."
            raise InputError(f"{self._name}{line}: {problem}.", error.note or fix) from None
        except yaml.reader.ReaderError as error:
            raise InputError(
                f"{self._name}, line {self._line_at(error.position)}: there is a control character.",
                "Remove it, and save the file as plain UTF-8 text.",
            ) from None

        except (OverflowError, ValueError):  # PyYAML's answer to an escape such as \U99999999
            raise InputError(
                f"{self._name}: an escape stands for no character.",
                "Put text with a backslash in single quotes.",
            ) from None

    def _line_at(self, index: int) -> int:
        return self._text.count("\n", 0, index) + 1

    def _convert(self, node: yaml.Node, place: Place, depth: int = 0) -> Any:
        self._values += 1
        _check_limit(self._values, MOST_VALUES, "values, with aliases expanded", node.start_mark)
        _check_limit(depth, MOST_DEPTH, "levels of nesting, with aliases expanded", node.start_mark)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            self._lines.update({(*place, n): item.start_mark.line + 1 for n, item in enumerate(node.value)})
            return [self._convert(item, (*place, n), depth + 1) for n, item in enumerate(node.value)]
        self._characters += len(node.value)
        _check_limit(self._characters, 10 * MOST_BYTES, "characters, with aliases expanded", node.start_mark)
        if re.search("[\0\ud800-\udfff]", node.value):
            raise _RefusalError("an escape stands for no usable character", node.start_mark, "Remove it.")
        if not node.value and re.match(r"[ \t]+#\w+[ \t]*$", self._rest_of_line(node)):
            raise _RefusalError(
                "the value starts with `#`, which begins a comment",
                node.start_mark,
                "Quote it, or put a space after the `#` of a comment.",
            )
        return None if _is_empty(node) else node.value

    def _rest_of_line(self, node: yaml.Node) -> str:
        return re.split("[\r\n]", self._text[node.end_mark.index : node.end_mark.index + 200])[0]

    def _mapping(self, node: yaml.MappingNode, place: Place, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        seen: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _RefusalError("a key must be plain text", key.start_mark, "Quote text that has braces.")
            if key.value in seen:
                problem = f"`{key.value}` is given twice, first on line {seen[key.value]}"
                raise _RefusalError(problem, key.start_mark, "Keep one of them.")
            seen[key.value] = key.start_mark.line + 1
            if key.value == "<<":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise _RefusalError("`<<` needs keys to merge", key.start_mark, "Write `<<: *name`.")
                    merged = self._convert(source, place, depth) | merged
            else:
                own[key.value] = self._convert(value, (*place, key.value), depth)
        self._lines.update({(*place, key): line for key, line in seen.items()})
        fields = _keys_at(self._model, place)
        return {key: held for key, held in (merged | own).items() if held is not None or key not in fields}

    def explain(self, errors: Sequence[ErrorDetails]) -> InputError:
        """One message for all problems. A misspelt key is not also reported as missing."""
        meant = {self._nearest(error["loc"]) for error in errors if error["type"] == "extra_forbidden"}
        places = {error["loc"][:n] for error in errors for n in range(len(error["loc"]))}
        problems = [
            self._describe(error)
            for error in errors
            if not (error["type"] == "missing" and error["loc"][-1] in meant)
            and not (error["type"] == "too_short" and error["loc"] in places)
        ]
        shown = problems[:_MOST_PROBLEMS_SHOWN]
        if len(problems) > len(shown):
            shown.append(f"There are {len(problems) - len(shown)} more problems.")
        return InputError("\n".join(shown), "Correct the file and try again.")

    def _describe(self, error: ErrorDetails) -> str:
        place = error["loc"]
        known = next((place[:n] for n in range(len(place), 0, -1) if place[:n] in self._lines), ())
        where = f"{self._name}, line {self._lines[known]}" if known else self._name
        key = ".".join(part for part in place if isinstance(part, str) and part != "[key]")
        if error["type"] == "extra_forbidden":
            nearest = self._nearest(place)
            hint = f" The nearest valid key is `{nearest}`." if nearest else ""
            return f"{where}: unknown key `{key[:80]}`.{hint}"
        if error["type"] == "missing":
            return f"{where}: `{key}` is missing or has no value."
        if error["type"] == "value_error":
            problem = str(error["ctx"]["error"])
        else:
            typed = f", not {error['input'][:80]!r}" if isinstance(error["input"], str) else ""
            problem = _PLAINER.get(error["type"], error["msg"].replace("Input should be", "expected")) + typed
        return f"{where}: `{key}`: {problem}." if key else f"{where}: {problem}."

    def _nearest(self, place: Place) -> str | None:
        keys = _keys_at(self._model, place[:-1])
        return next(iter(difflib.get_close_matches(str(place[-1])[:80].lower(), keys, 1, 0)), None)


_PLAINER = {
    "model_type": "expected lines of `key: value`",
    "dict_type": "expected lines of `key: value`",
    "tuple_type": "expected a list, such as [a, b]",
    "list_type": "expected a list, such as [a, b]",
    "string_type": "expected text (quote it if it is empty or starts with a bracket)",
    "int_parsing": "expected a whole number",
    "float_parsing": "expected a number, with a decimal point and no thousands separator",
    "bool_parsing": "expected true or false",
    "too_short": "expected at least one entry",
}


def _is_empty(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")


def _keys_at(annotation: Any, place: Place) -> list[str]:
    """The keys that a model allows at a place; none where the user chooses the keys."""
    keys: list[str] = []
    for choice in _choices(annotation):
        if get_origin(choice) is None and isinstance(choice, type) and issubclass(choice, BaseModel):
            fields = {field.alias or key: field.annotation for key, field in choice.model_fields.items()}
            keys += _keys_at(fields.get(str(place[0])), place[1:]) if place else fields
        elif place and get_origin(choice) in _COLLECTIONS:
            keys += [key for inner in get_args(choice) for key in _keys_at(inner, place[1:])]
    return keys


_COLLECTIONS = (dict, list, tuple, Mapping, Sequence)


def _choices(annotation: Any) -> Iterator[Any]:
    """An annotation without its unions and `Annotated`."""
    if get_origin(annotation) in (None, *_COLLECTIONS):
        yield annotation
    else:
        for inner in get_args(annotation):
            yield from _choices(inner)
