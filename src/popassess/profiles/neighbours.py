"""Only the Score-P reader still asks this itself."""

from pathlib import Path

from popassess.profiles.readers import READERS, _files_below, reader_of


def holds_other_tools(folder: Path, reader: str) -> bool:
    own = [each for each in READERS if getattr(each, "__name__", "") == reader]
    return any(owner and owner not in own for owner in map(reader_of, _files_below(folder)))
