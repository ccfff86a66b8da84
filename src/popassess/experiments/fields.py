"""The kinds of value in study and site files, each read from the text that was typed."""

import os
import re
import shlex
import unicodedata
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationInfo

from popassess.core.record import Record
from popassess.support.yaml_text import CURLY_QUOTES

_UNIT_S = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_UNIT = r"(\d{1,9}(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
_LONGEST_S = 366 * 86400
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_SEVERAL = re.compile(r"""-[^\s=]+ |-\S+ +-|-[^\s=]+=["'].* """)
# What a word processor or a web page makes of a command line.
_TYPOGRAPHY = {
    "a curly quote": rf"(?<![^\s=])[{CURLY_QUOTES}]",
    "a long dash": r"(?<!\S)-?[–—−]",
    "a no-break space": "\xa0",
}


class Section(Record):
    model_config = ConfigDict(extra="forbid")


def _folded(value: Any) -> Any:
    if isinstance(value, list):
        return [_folded(entry) for entry in value]
    return value.strip().lower() if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    """Slurm's forms, and `1h 30m`. A bare number in a file is minutes, as it is for sbatch."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if re.fullmatch(f"(?:{_UNIT})+", text):
        return round(sum(float(count) * _UNIT_S[unit[0]] for count, unit in re.findall(_UNIT, text)))
    if re.fullmatch(r"\d+:\d+", text):
        raise ValueError(f"{text} could be hours or minutes: write {text}:00 or 0:{text}")
    if re.fullmatch(r"\d+", text):
        return int(text) * 60
    if re.fullmatch(r"\d+:\d+:\d+|\d+-\d+(:\d+){0,2}", text):
        parts = re.split("[-:]", text if "-" in text else f"0-{text}")
        return sum(int(part) * unit for part, unit in zip(parts, _UNIT_S.values(), strict=False))
    raise ValueError(f"{value[:40]!r} is not a time such as 1:30:00, 2-00:00:00 or 90m")


def clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def unquoted(line: str) -> str:
    """A command line with `_` for each of its quoted parts."""
    return _QUOTED.sub("_", line)


def _words(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    for name, pattern in _TYPOGRAPHY.items():
        if re.search(pattern, unquoted(value)):
            raise ValueError(f"it has {name}; type a plain one, or keep it inside straight quotes")
    return shlex.split(value.replace("\\\n", " "))


def _options(value: Any) -> Any:
    """A list may hold `--hint nomultithread` as one entry, and `--comment=two words` is one word."""
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        return [word for entry in value for word in (_words(entry) if _SEVERAL.match(entry) else [entry])]
    return _words(value)


def _names(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _lines(value: Any) -> Any:
    is_list = isinstance(value, list) and all(isinstance(line, str) for line in value)
    return "\n".join(value) if is_list else value


def relative_to_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / os.path.expanduser(path)  # noqa: PTH111  Path.expanduser raises for an unknown user


def existing(path: Path, info: ValidationInfo) -> Path:
    if (info.context or {}).get("elsewhere"):
        return path
    if not os.path.exists(path):  # noqa: PTH110  Path.exists raises for a name that is too long
        raise ValueError(f"{path} does not exist")
    return path


def _variable_names(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise ValueError(f"{name!r} is not a name made of letters, digits and underscores")
    return variables


def _label(text: str) -> str:
    """Names that look alike are one name in the history, however their accents and spaces are stored."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _one_line(text: str) -> str:
    if re.search(r"[\\\x00-\x1f]", text):
        raise ValueError("Slurm cannot take a line break or a backslash here")
    return text


AnyCase = BeforeValidator(_folded)
Label = Annotated[str, AfterValidator(_label)]
Duration = Annotated[int, BeforeValidator(_seconds), Field(gt=0, le=_LONGEST_S)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]  # a list, or a line split as a shell would
Options = Annotated[tuple[str, ...], BeforeValidator(_options)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
ShellText = Annotated[str, BeforeValidator(_lines)]
Variables = Annotated[dict[str, str], AfterValidator(_variable_names)]
SlurmWord = Annotated[str, AfterValidator(_one_line)]
SlurmOptions = Annotated[tuple[SlurmWord, ...], BeforeValidator(_options)]
ExistingPath = Annotated[Path, AfterValidator(relative_to_file), AfterValidator(existing)]
