"""How a study folder is recognised, also by the parts that do not load the study code."""

from pathlib import Path

JOURNAL = "journal"
MANIFEST = f"{JOURNAL}/study.json"


def is_study_folder(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()
