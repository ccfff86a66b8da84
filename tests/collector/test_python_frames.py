import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from popassess import collector

SOURCES = Path(collector.__file__).parent / "c"
HERE = Path(__file__).parent / "python_frames"

pytestmark = pytest.mark.slow


def build(source, output, *options):
    flags = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-O2", f"-I{SOURCES}", *options]
    sources = [HERE / source, SOURCES / "python.c", SOURCES / "names.c"]
    subprocess.run(["gcc", *flags, *sources, "-o", output, "-ldl", "-lrt"], check=True)
    return output


@pytest.mark.skipif(
    sys.version_info >= (3, 15) or bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    reason="the collector does not know this interpreter",
)
def test_the_frames_are_those_that_the_interpreter_reports(tmp_path):
    library = build("harness.c", tmp_path / "harness.so", "-shared", "-fPIC")
    done = subprocess.run(
        [sys.executable, HERE / "check.py"],
        env={**os.environ, "LD_PRELOAD": str(library)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "checked\n", "")


def test_only_a_known_layout_is_read(tmp_path):
    program = build("imitation.c", tmp_path / "imitation", "-rdynamic")
    expected = {
        ("3.14.2 (main)", "8", "208"): "accepted",
        ("3.14.0rc1 (main)", "8", "208"): "accepted",
        ("3.14.0b4 (main)", "8", "208"): "declined",
        ("3.15.0 (main)", "8", "208"): "declined",
        ("3.7.16 (default)", "8", "208"): "declined",
        ("3.14.2 free-threading build", "24", "208"): "declined",
        ("3.14.2 (patched)", "8", "216"): "declined",
    }
    found = {each: subprocess.check_output([program, *each], text=True).strip() for each in expected}
    assert found == expected
