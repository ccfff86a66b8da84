"""A study's build step, run on this host in a copy of the source."""

import fnmatch
import itertools
import os
import shutil
import subprocess
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from popassess.core.errors import InputError, PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.attempt_folder import end_of
from popassess.experiments.jobs.file_selection import size_of, walk
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.planning.arguments import is_binary
from popassess.experiments.planning.recipe import BuildStep
from popassess.support.digests import content_digest, short_digest
from popassess.support.files import write_whole
from popassess.support.permissions import make_file, make_folder

MAX_SOURCE_FILES = 200_000
MAX_SOURCE_BYTES = 5 * 10**9
# What an earlier build left would make `make` skip the work, and every variant the same.
_NOT_COPIED = (".git", ".venv", "__pycache__", "*.o", "CMakeCache.txt", "CMakeFiles")


def build(step: BuildStep, shell: Shell, program: Path, not_source: Collection[Path | None]) -> None:
    """Does nothing if the same source was built in the same way before."""
    stale = step.source / program.relative_to(step.folder) if program.is_relative_to(step.folder) else None
    files = list(_source_files(step.source, {*not_source, stale if stale and is_binary(stale) else None}))
    contents = [(file, content_digest(step.source / file)) for file in files]
    digest = short_digest(step.exports + step.command, step.surroundings, contents)
    stamp = step.folder.with_suffix(".digest")
    if end_of(stamp) == digest and step.folder.is_dir():
        return
    stamp.unlink(missing_ok=True)
    # Always in the same place: a build that comes out the same keeps its finished runs.
    shutil.rmtree(step.folder, ignore_errors=True)
    left_out = _copy_source(step.source, files, make_folder(step.folder, exist_ok=False))
    script = step.folder.with_suffix(".sh")  # not an argument, which `ps` would show to every account
    write_whole(script, os.fsencode(step.exports + step.lookup + step.command))
    with make_file(step.log).open("wb") as output:
        done = subprocess.run(
            ["env", *step.surroundings.container, "bash", "-e", script],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=step.folder,
            env=shell.environment(step.surroundings),
        )
    if done.returncode:
        notes = (f" The linked folder {link} is too large to copy, and was left out." for link in left_out)
        raise PopassessError(
            f"The build failed with exit status {done.returncode}. "
            f"The end of {step.log}:\n{step.log_tail(shell.secrets(step.surroundings))}",
            f"Correct `build` or the source, then run the same command again.{''.join(notes)}",
        )
    write_whole(stamp, digest)


def _copy_source(source: Path, files: Sequence[Path], folder: Path) -> list[Path]:
    """No link in the copy leads to a folder of the user's. Gives the linked folders that were too large."""
    left_out = []
    for file in files:
        original, copy = source / file, folder / file
        make_folder(copy.parent)
        if not original.is_dir():
            shutil.copy2(original, copy)
        elif (target := original.resolve()).is_relative_to(source.resolve()):
            inside = make_folder(folder / target.relative_to(source.resolve()))
            copy.symlink_to(os.path.relpath(inside, copy.parent))
        elif not any(os.access(path, os.W_OK) for path in itertools.chain([target], walk([target]))):
            copy.symlink_to(target)  # a build cannot change it
        elif not _copy_linked_folder(target, copy):
            left_out.append(original)
    return left_out


def _copy_linked_folder(original: Path, copy: Path) -> bool:
    entries = list(itertools.islice(walk([original]), MAX_SOURCE_FILES + 1))
    if len(entries) > MAX_SOURCE_FILES or sum(map(size_of, entries)) > MAX_SOURCE_BYTES:
        return False
    make_folder(copy)
    for path in entries:
        if path.is_dir():
            make_folder(copy / path.relative_to(original))
        elif path.name != "CMakeCache.txt":  # it would send the build back to the original
            shutil.copy2(path, copy / path.relative_to(original))
    return True


def _source_files(source: Path, left_out: Collection[Path | None]) -> Iterator[Path]:
    """Files and linked folders, relative to the source."""

    def wanted(path: Path) -> bool:
        generated = any(fnmatch.fnmatch(path.name, pattern) for pattern in _NOT_COPIED)
        return not generated and path not in left_out and not (path.is_dir() and StudyFolder(path).was_locked)

    count = size = 0
    for parent, folders, names in os.walk(source):
        folders[:] = sorted(name for name in folders if wanted(Path(parent, name)))
        links = [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
        files = [path for name in sorted(names) if (path := Path(parent, name)).is_file() and wanted(path)]
        count += len(files)
        size += sum(path.stat().st_size for path in files)
        if count > MAX_SOURCE_FILES or size > MAX_SOURCE_BYTES:
            raise InputError(
                f"{source} is too large to copy for a build: the limits are "
                f"{MAX_SOURCE_FILES:,} files and {MAX_SOURCE_BYTES // 10**9} GB.",
                "Set `build.source` to the folder of the source alone.",
            )
        yield from (path.relative_to(source) for path in (*links, *files))
