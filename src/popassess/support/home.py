"""Where popassess keeps its own state."""

import os
from pathlib import Path

import platformdirs

from popassess.support.permissions import make_folder


def home() -> Path:
    """The folder of the history and of the embedded Prefect's state. It may not exist yet."""
    return Path(os.environ.get("POPASSESS_HOME") or platformdirs.user_data_dir("popassess")).absolute()


def make_home() -> Path:
    return make_folder(home())
