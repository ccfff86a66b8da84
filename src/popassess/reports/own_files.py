"""Tells the files that popassess wrote from the user's, so that only the first are ever replaced."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from popassess.core.errors import InputError
from popassess.core.record import Record
from popassess.reports.first_release import written_by_first_release
from popassess.support.files import remove, together, write_whole


class _Checksums(Record):
    sha256: dict[str, list[str]] = {}  # by file name


class OwnFiles:
    """One group of files in one folder, such as the report's. A hidden file there holds their checksums."""

    def __init__(self, folder: Path, group: str) -> None:
        self._folder, self._group = folder, group
        self._checksum_file = folder / f".popassess-{group}.json"
        try:
            self._known = _Checksums.model_validate_json(self._checksum_file.read_bytes()).sha256
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            self._known = {}

    def is_foreign(self, name: str) -> bool:
        """Whether something has this name that we did not write, or that was changed since."""
        return os.path.lexists(self._folder / name) and not self._own_checksum(name)

    def require(self, *names: str) -> None:
        for name in filter(self.is_foreign, names):
            raise InputError(
                f"{self._folder / name} would be overwritten, and popassess did not write it as it is now.",
                "Rename or move it, or choose another folder. Nothing was changed.",
            )

    def replace(self, contents: Mapping[str, str | bytes]) -> list[str]:
        """Make `contents` the group's files. Foreign files stay; return the names that they block."""
        blocked = list(filter(self.is_foreign, contents))
        new = {
            name: content.encode() if isinstance(content, str) else content
            for name, content in contents.items()
            if name not in blocked
        }
        old = {name: checksum for name in self._present() if (checksum := self._own_checksum(name))}
        # Both checksums are stored first, so that a kill between two files leaves each recognisable.
        both = {name: {checksum} for name, checksum in old.items()}
        for name, content in new.items():
            both.setdefault(name, set()).add(hashlib.sha256(content).hexdigest())
        checksums = _Checksums(sha256={name: sorted(both[name]) for name in sorted(both)})
        with together():
            write_whole(self._checksum_file, checksums.model_dump_json())
            for name, content in new.items():
                write_whole(self._folder / name, content)
            for name in old.keys() - new.keys():
                remove(self._folder / name)
        return blocked

    def _present(self) -> list[str]:
        return [file.name for file in self._folder.iterdir()]

    def _own_checksum(self, name: str) -> str | None:
        file = self._folder / name
        is_known = name in self._known
        if file.is_symlink() or not file.is_file():
            return None
        if not is_known and (self._checksum_file.exists() or not written_by_first_release(file, self._group)):
            return None
        with file.open("rb") as opened:
            checksum = hashlib.file_digest(opened, "sha256").hexdigest()
        return checksum if not is_known or checksum in self._known[name] else None
