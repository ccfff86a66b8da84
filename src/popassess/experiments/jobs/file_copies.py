"""A run works on copies of the files that its command names, so that it cannot change the user's own.

Small files are copied for each attempt. A large one is copied once, and the attempts link to that copy.
Once a run has written to such a shared copy, each later attempt gets its own.
"""

import filecmp
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from popassess.core.errors import InputError
from popassess.experiments.attempt_folder import COPIES, SHARED_LIST, end_of
from popassess.experiments.jobs.file_selection import Selection, select_files, size_of, version_of, walk
from popassess.experiments.planning.arguments import NamedFiles, path_in
from popassess.support.digests import short_digest
from popassess.support.files import write_whole
from popassess.support.permissions import make_folder


class FileCopies:
    """The copies of one attempt. They stand to one another as the originals do."""

    def __init__(self, named: NamedFiles, attempt: Path) -> None:
        self._base, self._attempt = named.base, attempt
        self._originals = {text: _without_dots(Path(text)) for text in named.paths}
        parents = (path.parent for path in self._originals.values())
        self._root = Path(os.path.commonpath([named.base, *parents]))

    def path_for(self, text: str) -> str:
        """The copy of a named file. Any other text stays as it is."""
        if text not in self._originals:
            return text
        return f"{self._copy_of(self._originals[text])}{'/' * text.endswith('/')}"

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        arguments = (word.removesuffix(path_in(word)) + self.path_for(path_in(word)) for word in words[1:])
        return (*words[:1], *arguments)

    def by_relative_path(self) -> dict[Path, Path]:
        """The copies of the named files that lie below the study file's folder."""
        below = (path for path in self._originals.values() if path.is_relative_to(self._base))
        return {path.relative_to(self._base): self._copy_of(path) for path in below if path.is_file()}

    def make(self, shared_folder: Path) -> None:
        if not self._originals:
            return
        chosen = self._select()
        for path in (*chosen.small, *chosen.small_neighbours):
            _copy(path, self._copy_of(path))
        shared = [self._share(path, shared_folder) for path in chosen.large]
        for path in chosen.large_neighbours:
            self._share(path, shared_folder)
        for path in (*chosen.small_neighbours, *chosen.large_neighbours):
            self._keep_private(path)
        write_whole(self._attempt / SHARED_LIST, b"".join(bytes(path) + b"\0" for path in shared if path))

    def left_out(self) -> list[Path]:
        return self._select().left_out if self._originals else []

    def link_outputs(self) -> None:
        """A named file that the run wrote is looked for in the run's folder, as by `success_file`."""
        for relative, copy in self.by_relative_path().items():
            link = self._attempt / relative
            with suppress(OSError):  # the program has used the name for something else
                if not copy.is_symlink() and copy.stat().st_mtime > (self._base / relative).stat().st_mtime:
                    make_folder(link.parent)
                    link.symlink_to(os.path.relpath(copy, link.parent))

    def remove_unchanged(self) -> None:
        """Afterwards only what the run wrote takes up space."""
        top = self._attempt / COPIES
        for parent, _, names in os.walk(top, topdown=False):
            for copy in (Path(parent, name) for name in names):
                with suppress(OSError):  # it has no original
                    if _is_unchanged(copy, self._root / copy.relative_to(top)):
                        copy.unlink()
            with suppress(OSError):  # it is not empty
                Path(parent).rmdir()

    def _select(self) -> Selection:
        return select_files(list(self._originals.values()), self._base)

    def _copy_of(self, original: Path) -> Path:
        return self._attempt / COPIES / original.relative_to(self._root)

    def _keep_private(self, original: Path) -> None:
        """The user did not name it, so a shared study folder must not open it to others."""
        copy = self._copy_of(original).resolve()
        is_hidden = any(not up.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH) for up in original.parents)
        if is_hidden and copy.is_file() and copy != original.resolve():
            with suppress(PermissionError):  # a colleague made the shared copy
                copy.chmod(copy.stat().st_mode & stat.S_IRWXU)

    def _share(self, original: Path, shared_folder: Path) -> Path | None:
        """The shared copy that the attempt now links to, if it does."""
        link = self._copy_of(original)
        if any(up.is_symlink() for up in (link, *link.parents) if up.is_relative_to(self._attempt)):
            return None  # it lies in a folder that is shared as a whole
        make_folder(link.parent)
        if original.is_file() and not os.access(original, os.W_OK):
            link.unlink(missing_ok=True)
            link.symlink_to(original)  # no run can change it
            return None
        shared = None if link.exists() else _shared_copy(original, shared_folder)
        if shared:
            link.symlink_to(os.path.relpath(shared, link.parent))
        else:
            _copy_large(original, link)
        return shared


def _shared_copy(original: Path, shared_folder: Path) -> Path | None:
    """None if a run has written to it."""
    folder = shared_folder / short_digest(original)
    copy, record = folder / "copy" / original.name, folder / "versions"
    source_version, _, copy_version = end_of(record).partition(" ")
    if source_version == (version := version_of(original)):
        return copy if copy_version == version_of(copy) else None
    shutil.rmtree(folder, ignore_errors=True)
    _copy_large(original, copy)
    for path in (copy, *(walk([copy]) if copy.is_dir() else ())):
        os.utime(path)  # a job takes a time later than its script's as the sign of a write
    write_whole(record, f"{version} {version_of(copy)}")
    return copy


def _copy_large(original: Path, copy: Path) -> None:
    entries = [original, *(walk([original]) if original.is_dir() else ())]
    if sum(map(size_of, entries)) > shutil.disk_usage(make_folder(copy.parent)).free:
        raise InputError(
            f"The study folder's disk has no space for a copy of {original}, which the runs would use.",
            "Choose another --out. Or give the command's files by their full paths, such as {study}/mesh: "
            "the runs then use them where they are.",
        )
    for path in entries:
        _copy(path, copy / path.relative_to(original))


def _copy(original: Path, copy: Path) -> None:
    if original.is_dir():
        make_folder(copy)
    elif os.access(original, os.R_OK):
        make_folder(copy.parent)
        copy.unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # a neighbour may be another program's temporary file
            shutil.copy2(original, copy)


def _is_unchanged(copy: Path, original: Path) -> bool:
    if copy.is_symlink() or copy.stat().st_mtime > original.stat().st_mtime:
        return False
    return filecmp.cmp(copy, original, shallow=False)


def _without_dots(path: Path) -> Path:
    """`link/..` is the parent of the link's target, so it takes the file system to resolve it."""
    if ".." not in path.parts:
        return path
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name
