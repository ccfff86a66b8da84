"""Arguments that name the user's files. A run starts in a folder of its own, so they need a full path."""

import itertools
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

_OUTPUT_OPTION = re.compile(r"-o|--?(?:[\w-]*[-_])?(?:out(?:put)?|log)(?:[-_]?(?:file|dir))?")
_INTERPRETER = re.compile(r"(?:python|pypy|perl|ruby|lua|tclsh)[\d.]*|(?:ba|da|k|t?c|z)?sh|julia|Rscript")
_SCRIPT_IS_NOT_A_FILE = re.compile(r"-[A-Za-z]*[ceEm].*|--eval.*|-")


@dataclass(frozen=True)
class NamedFiles:
    """The files and folders that a command names by a relative path. Each run gets copies of them."""

    base: Path = Path("/")  # the study file's folder
    paths: tuple[str, ...] = ()  # as they stand in the recipe's command


def with_full_paths(words: Sequence[str], base: Path, inputs: Collection[str] = ()) -> tuple[str, ...]:
    """Names in `inputs` are left alone, since the run's folder will hold them."""
    found = _find(words, base, inputs)
    return tuple(
        word.removesuffix(path_in(word)) + found[n] if n in found else word for n, word in enumerate(words)
    )


def named_files(command: Sequence[str], base: Path, inputs: Collection[str]) -> NamedFiles:
    """Programs are not copied: they run where they are, beside their libraries and modules."""
    program, *words = command
    script = _place_of_script(program, words)
    paths = [
        path
        for n, path in _find(words, base, inputs).items()
        if n != script and not path_in(words[n]).startswith("~") and not is_binary(Path(path))
    ]
    return NamedFiles(base, tuple(dict.fromkeys(paths)))


def script_of(command: Sequence[str]) -> list[Path]:
    """The script that an interpreter is given by its full path, if there is one."""
    place = _place_of_script(command[0], command[1:])
    return [Path(command[place + 1])] if place is not None and command[place + 1].startswith("/") else []


def is_binary(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK | os.X_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _find(words: Sequence[str], base: Path, inputs: Collection[str]) -> dict[int, str]:
    """The full path for each word that names something by a relative path, by the word's place."""
    found = {}
    for n, (previous, word) in enumerate(itertools.pairwise(["", *words])):
        text = path_in(word)
        option = word.partition("=")[0] if word.startswith("-") else previous
        parts = Path(text).parts
        if not parts or parts[0] in inputs or text.startswith("/") or _OUTPUT_OPTION.fullmatch(option):
            continue
        path = base / os.path.expanduser(text)  # noqa: PTH111
        if os.path.isfile(path) or ("/" in text and os.path.isdir(path)):  # noqa: PTH112, PTH113
            found[n] = f"{path}{'/' * text.endswith('/')}"
    return found


def path_in(word: str) -> str:
    """The part of an argument that may be a path: all of it, or the value of `--option=value`."""
    return word.partition("=")[2] if word.startswith("-") else word


def _place_of_script(program: str, words: Sequence[str]) -> int | None:
    if _INTERPRETER.fullmatch(Path(program).name):
        for n, word in enumerate(words):
            if _SCRIPT_IS_NOT_A_FILE.fullmatch(word):
                break
            if not word.startswith("-"):
                return n
    return None
