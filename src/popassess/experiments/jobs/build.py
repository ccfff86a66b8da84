"""A study's build step, run on this host in a copy of the source."""

import fnmatch
import os
import shutil
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from popassess.core.errors import InputError, PopassessError
from popassess.core.study_folder import StudyFolder
from popassess.experiments.attempt_folder import end_of, last_lines
from popassess.experiments.jobs.shell import Shell
from popassess.experiments.planning.recipe import BuildStep
from popassess.support.digests import content_digest, short_digest
from popassess.support.files import write_whole

MAX_SOURCE_FILES = 200_000
MAX_SOURCE_BYTES = 5 * 10**9
# What an earlier build left would make `make` skip the work, and every variant the same.
_NOT_COPIED = (".git", ".venv", "__pycache__", "*.o", "CMakeCache.txt", "CMakeFiles")


def build(step: BuildStep, shell: Shell, program: Path, not_source: Collection[Path | None]) -> None:
    """Does nothing if the same source was built in the same way before."""
    stale = step.source / program.relative_to(step.folder) if program.is_relative_to(step.folder) else None
    files = list(_source_files(step.source, {*not_source, stale if stale and _is_binary(stale) else None}))
    digest = short_digest(
        step.script, step.surroundings, [(file, content_digest(step.source / file)) for file in files]
    )
    stamp, log = step.folder.with_suffix(".digest"), step.folder.with_suffix(".log")
    if end_of(stamp) == digest and step.folder.is_dir():
        return
    stamp.unlink(missing_ok=True)
    # Always in the same place: a build that comes out the same keeps its finished runs.
    shutil.rmtree(step.folder, ignore_errors=True)
    step.folder.mkdir(parents=True)
    for file in files:
        (step.folder / file).parent.mkdir(parents=True, exist_ok=True)
        if (step.source / file).is_dir():
            (step.folder / file).symlink_to((step.source / file).resolve())
        else:
            shutil.copy2(step.source / file, step.folder / file)
    with log.open("wb") as output:
        done = subprocess.run(
            ["env", *step.surroundings.container, "bash", "-e", "-c", step.script],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=step.folder,
            env=shell.environment(step.surroundings),
        )
    if done.returncode:
        raise PopassessError(
            f"The build failed with exit status {done.returncode}. "
            f"The end of {log}:\n{last_lines(end_of(log))}",
            "Correct `build` or the source, then run the same command again.",
        )
    write_whole(stamp, digest)


def _is_binary(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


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
