"""What to say about a path that no reader takes."""

import re
from itertools import islice
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.profiles import optreport
from popassess.profiles.readers import KNOWN_INPUTS
from popassess.profiles.unreadable import known_but_unreadable

_MAX_FILES_TRIED = 1000  # in the search for a compiler's report
_ARCHIVE = re.compile(r"(?i).*\.(zip|tar|tgz|gz|bz2|xz|zst|7z)")


def unrecognised(path: Path) -> ProfileError:
    if path.name == "assessment.json" or (path.is_dir() and (path / "assessment.json").is_file()):
        return ProfileError(
            f"{path} holds a finished assessment and no profiles.",
            "Use `popassess report` or `popassess compare` on it, or give the profiles behind it.",
        )
    if any(map(optreport.recognises, islice(path.rglob("*"), _MAX_FILES_TRIED))):
        return ProfileError(
            f"{path} holds optimisation reports of Intel's compilers, and no profile.",
            "Give a profile as the PATH, and pass this folder with --opt-report.",
        )
    if known := known_but_unreadable(path):
        return known
    if path.is_dir():
        return ProfileError(f"No profile was found in {path}.", KNOWN_INPUTS)
    if optreport.recognises(path):
        return ProfileError(
            f"{path} is an Intel compiler's optimisation report, not a profile.",
            "Give a profile as the PATH, and pass this file with --opt-report.",
        )
    if _ARCHIVE.fullmatch(path.name):
        return ProfileError(f"{path} is an archive or is compressed.", "Unpack it, and give what it holds.")
    if path.suffix.lower() in (".yaml", ".yml"):
        return ProfileError(
            f"{path} is not a profile.", "To run a study, use `popassess run STUDY --out DIR`."
        )
    return ProfileError(f"{path} is not a profile of a known kind.", KNOWN_INPUTS)
