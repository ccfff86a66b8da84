"""The command line, as a user runs it."""

import os
import subprocess
import sys


def popassess(*arguments, env=None, cwd=None, timeout=600):
    return subprocess.run(
        [sys.executable, "-m", "popassess", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
    )
