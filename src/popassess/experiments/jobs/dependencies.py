"""Files that decide a run's result although the study does not list them.

They are the folders that the command names, the files that a named file or `setup` mentions, and the
code that a script starts or imports.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from popassess.experiments.jobs.file_selection import read_text, walk
from popassess.experiments.planning.arguments import script_of
from popassess.experiments.planning.recipe import Recipe

_SYSTEM = (
    "/bin/",
    "/sbin/",
    "/usr/",
    "/etc/",
    "/dev/",
    "/proc/",
    "/sys/",
)  # their updates are not the code's
_CODE_SUFFIXES = (".py", ".so", ".sh", ".jl", ".R", ".pl", ".pm", ".rb", ".lua", ".tcl")
_PATH = re.compile(r"[\w./+-]+")
_IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)


def data_dependencies(recipe: Recipe) -> list[Path]:
    found = set()
    for path in map(Path, recipe.named_files.paths):
        mentioned = (path.parent / text for text in _PATH.findall(read_text(path)) if text[0] != "/")
        found |= {path} if path.is_dir() else set(filter(os.path.isfile, mentioned))
    return sorted(found)


def setup_dependencies(recipe: Recipe) -> list[Path]:
    """The files beside the study that its `setup` names, as in `source {study}/env.sh`."""
    base = recipe.named_files.base
    names = re.findall(rf"""{re.escape(str(base))}['"]*/([\w./+-]+)""", recipe.surroundings.study_setup)
    return sorted(filter(os.path.isfile, {base / name for name in names}))


def code_dependencies(recipe: Recipe, program: Path) -> list[Path]:
    """`program` is the file that the command's first word stands for."""
    search_path = dict(recipe.surroundings.environment).get("PYTHONPATH", "").split(":")
    roots = [Path(root) for root in search_path if root.startswith("/")]
    starts = {program, *script_of(recipe.command)}
    module = recipe.command[2:3] if recipe.command[1:2] == ("-m",) else ()
    waiting = [*starts, *_modules(module, roots)]
    found: set[Path] = set()
    while waiting:
        path = Path(os.path.normpath(waiting.pop()))
        if path in found or str(path).startswith(_SYSTEM):
            continue
        found.add(path)
        text = read_text(path)
        waiting += _mentioned_code(text, path.parent)
        imported = [name for pair in _IMPORT.findall(text) for name in (pair[0] or pair[1]).split(",")]
        waiting += _modules(imported, [path.parent, *roots])
    return sorted(path for path in found if not any(os.path.normpath(start) == str(path) for start in starts))


def _mentioned_code(text: str, folder: Path) -> Iterator[Path]:
    for word in set(_PATH.findall(text)):
        # A script finds its own folder in many ways, as in `$HERE/bin/app` or `$(dirname "$0")/bin/app`.
        for path in {folder / word, folder / word.partition("/")[2]}:
            if os.path.isfile(path) and (path.suffix in _CODE_SUFFIXES or os.access(path, os.X_OK)):  # noqa: PTH113
                yield path


def _modules(names: Sequence[str], roots: Sequence[Path]) -> Iterator[Path]:
    """The files of those Python modules and packages that lie in one of the `roots`."""
    for name in {word[0] for name in names if (word := re.search(r"\w{1,200}", name))}:
        for root in roots:
            package = walk([root / name], hidden=False) if (root / name).is_dir() else ()
            files = (*root.glob(f"{name}.*"), *package)
            yield from (path for path in files if path.suffix in (".py", ".so"))
