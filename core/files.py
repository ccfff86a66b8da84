"""Where popassess keeps its own state, and how it writes files."""

import os
import uuid
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder of the history and of the embedded Prefect's state."""
    return Path(os.environ.get("POPASSESS_HOME") or platformdirs.user_data_dir("popassess")).absolute()


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a crash or a full disk leaves its old content."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
