"""What the history takes from an assessment's folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from popassess.core.errors import InputError

NOTES_FILE = "notes.md"
BASIS_FILE = ".notes-basis.json"  # the numbers that the notes were written about
IMAGES = "images/"  # begins the stored name of each image of the notes
REPORT_FILES = ("report.pdf", "report.html")


@dataclass(frozen=True)
class Folder:
    path: str = ""
    notes: str = ""
    report: dict[str, bytes] = field(default_factory=dict)
    basis: dict[str, bytes] = field(default_factory=dict)
    images: Mapping[str, bytes] = field(default_factory=dict)


def read_folder(folder: Path, images: Mapping[str, bytes]) -> Folder:
    def present(*names: str) -> dict[str, bytes]:
        return {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()}

    file = folder / NOTES_FILE
    try:
        notes = file.read_text(encoding="utf-8-sig") if file.is_file() else ""
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text.", "Save it as UTF-8.") from error
    return Folder(str(folder.resolve()), notes, present(*REPORT_FILES), present(BASIS_FILE), images)
