"""A recording of the built-in profiler, or one program's folder in it."""

from pathlib import Path

from popassess.collector.programs import PROCESS_FILE
from popassess.collector.recording import INDEX_FILE, RANK_FILE
from popassess.collector.symbol_table import SYMBOLS_FILE
from popassess.core.context import Shape
from popassess.core.errors import ProfileError
from popassess.core.profile import Profile


def recognises(path: Path) -> bool:
    if not path.is_dir():
        is_symbols = path.name == SYMBOLS_FILE and recognises(path.parent)
        return path.name == INDEX_FILE or is_symbols or _is_rank_file(path)
    return (path / INDEX_FILE).is_file() or any(map(_is_rank_file, path.glob("*.profile")))


def _is_rank_file(path: Path) -> bool:
    return bool(RANK_FILE.fullmatch(path.name) or PROCESS_FILE.fullmatch(path.name))


def whole_run(path: Path) -> Path:
    """One file stands for its folder."""
    return path if path.is_dir() else path.parent


def read(path: Path, shape: Shape | None = None) -> Profile:
    from popassess.profiles.builtin.hangs import explain_recording
    from popassess.profiles.builtin.run import read_run

    try:
        return read_run(whole_run(path), shape or Shape())
    except ProfileError as error:  # a crash may leave too little for metrics, and still explain itself
        if explanation := explain_recording(whole_run(path)):
            raise ProfileError(f"{error.cause}\n{explanation.text}", error.fix) from None
        raise
