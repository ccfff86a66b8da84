"""YAML files read into pydantic models, with errors that name the line and the nearest valid key.

A scalar reaches the model as text, and its field decides what it is. A key without a value keeps its default.
"""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from popassess.core.errors import InputError
from popassess.support.yaml_text import MAX_BYTES, Document, Place

Model = TypeVar("Model", bound=BaseModel)

_MAX_PROBLEMS_SHOWN = 8
_COLLECTIONS = (dict, list, tuple, Mapping, Sequence)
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


def load_yaml(path: Path, model: type[Model], context: Mapping[str, Any] | None = None) -> Model:
    """`context` is handed to the model's validators."""
    return parse_yaml(read_yaml_text(path), model, str(path), context)


def read_yaml_text(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: this is not a file.", "Give the path of a YAML file.")
        _check_size(path.stat().st_size, str(path))
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text.", "Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.", "Check the path and its permissions.") from None


def parse_yaml(text: str, model: type[Model], name: str, context: Mapping[str, Any] | None = None) -> Model:
    """Messages call the text `name`."""
    _check_size(len(text), name)
    document = Document(text, name, partial(_keys_at, model))
    try:
        return model.model_validate(document.content(), context=context)
    except ValidationError as error:
        raise _explain(error.errors(), document, model) from None


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name}: the file is larger than the limit of {MAX_BYTES:,} bytes.",
            "Check that it is the right file.",
        )


def _explain(errors: Sequence[ErrorDetails], document: Document, model: type[BaseModel]) -> InputError:
    """One message for all problems. A misspelt key is not also reported as missing."""
    unknown = [error["loc"] for error in errors if error["type"] == "extra_forbidden"]
    meant = {_nearest(model, place) for place in unknown[:_MAX_PROBLEMS_SHOWN]}
    places = {error["loc"][:n] for error in errors for n in range(len(error["loc"]))}
    problems = [
        error
        for error in errors
        if not (error["type"] == "missing" and error["loc"][-1] in meant)
        and not (error["type"] == "too_short" and error["loc"] in places)
    ]
    lines = [
        f"{document.where(error['loc'])}: {_describe(error, model)}"
        for error in problems[:_MAX_PROBLEMS_SHOWN]
    ]
    if len(problems) > len(lines):
        lines.append(f"There are {len(problems) - len(lines):,} more problems.")
    return InputError("\n".join(lines), "Correct the file and try again.")


def _describe(error: ErrorDetails, model: type[BaseModel]) -> str:
    place = error["loc"]
    key = ".".join(part for part in place if isinstance(part, str) and part != "[key]")
    if error["type"] == "extra_forbidden":
        nearest = _nearest(model, place)
        return f"unknown key `{key[:80]}`." + (f" The nearest valid key is `{nearest}`." if nearest else "")
    if error["type"] == "missing":
        return f"`{key}` is missing or has no value."
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "too_long":
        problem = f"expected at most {error['ctx']['max_length']:,} entries"
    else:
        typed = f", not {error['input'][:80]!r}" if isinstance(error["input"], str) else ""
        problem = _PLAINER.get(error["type"], error["msg"].replace("Input should be", "expected")) + typed
    return f"`{key}`: {problem}." if key else f"{problem}."


def _nearest(model: type[BaseModel], place: Place) -> str | None:
    keys = _keys_at(model, place[:-1])
    return next(iter(difflib.get_close_matches(str(place[-1])[:80].lower(), keys, 1, 0)), None)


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


def _choices(annotation: Any) -> Iterator[Any]:
    """An annotation without its unions and `Annotated`."""
    if get_origin(annotation) in (None, *_COLLECTIONS):
        yield annotation
    else:
        for inner in get_args(annotation):
            yield from _choices(inner)
