"""The command line, as a user runs it."""

import io
import os
import subprocess
import sys

import pytest

from popassess.app.cli import main


def popassess(*arguments, env=None, cwd=None, timeout=600):
    return subprocess.run(
        [sys.executable, "-m", "popassess", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
    )


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in this process, with an empty home. It gives the exit status and all the output."""
    monkeypatch.setenv("POPASSESS_HOME", str(tmp_path / "home"))

    def command(*arguments, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        return end.value.code, "".join(capsys.readouterr())

    return command


def refused(outcome, message):
    return outcome[0] == 2 and message in " ".join(outcome[1].split())
