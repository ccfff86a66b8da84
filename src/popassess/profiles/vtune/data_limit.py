"""Results whose collection stopped at its data limit."""

import re

from popassess.core.errors import ProfileError
from popassess.profiles.folders import children
from popassess.profiles.report_text import head_and_tail
from popassess.profiles.vtune.document import parse
from popassess.profiles.vtune.results import Result


def refuse_cut_off(result: Result) -> None:
    logs = [each for each in children(result.path / "log") if b"data limit" in head_and_tail(each)]
    for file in [*logs, *(path for path, contents in result.files.items() if contents.is_refused)]:
        if parse(file).is_cut_off:
            raise _cut_off(f"{file} says that the collection stopped at its data limit")
    setting = re.search(
        rb'"datalimit" int:value="([0-9]{1,9})"', head_and_tail(result.path / "config/collection.cfg")
    )
    raw_bytes = sum(each.stat().st_size for each in children(result.path / "data.0") if each.is_file())
    if setting and 0 < int(setting[1]) << 20 <= raw_bytes:
        raise _cut_off(f"The raw data of {result.path} fill its data limit of {int(setting[1])} MB")


def _cut_off(cause: str) -> ProfileError:
    return ProfileError(
        f"{cause}, so the result covers only the start of the run.", "Collect again with -data-limit=0."
    )
