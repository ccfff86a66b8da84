"""Loops as machine code, and its cache."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pytest

from popassess.core import jit
from popassess.core.machine_code import Source, cache, loading
from popassess.core.trace import _list_steps
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.paths import RECORDED

pytestmark = pytest.mark.slow

LOOP = """
from popassess.core import jit
@jit.loop("int64(Tuple((int32[:, ::1], float64)), uint8[::1])")
def pick(given, text):
    table, factor = given
    return int(table[1, 0] * factor) + text[1]
"""
CALL = """
import sys, numpy as np, loop
table = np.array([[1, 2, 3], [16, 5, 6]], np.int32)
print(loop.pick.compiled((table, 2.5), b"\\1\\2"), "numba" in sys.modules)
"""


def call_in(folder, **variables):
    environment = {**os.environ, "PYTHONPATH": str(folder), **variables}
    done = subprocess.run([sys.executable, "-c", CALL], capture_output=True, text=True, env=environment)
    assert done.stderr == ""
    return done.stdout.strip()


def test_only_the_first_run_loads_the_compiler(tmp_path):
    (tmp_path / "loop.py").write_text(LOOP)
    assert [call_in(tmp_path, NUMBA_CACHE_DIR="") for _ in range(2)] == ["42 True", "42 False"]


def test_code_is_compiled_where_no_cache_can_be_written(tmp_path):
    """Files stand where the cache folders would be, which stops root too."""
    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "__pycache__").touch()
    variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    assert call_in(tmp_path, **variables) == "42 True"


def test_code_that_is_cut_short_or_from_other_sources_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    names = {"__name__": "loop"}
    exec(compile("def one(): return 1", str(tmp_path / "loop.py"), "exec"), names)
    source = Source(names["one"], "int64()", is_callback=False)
    assert cache.write(source, b"code")
    assert cache.read(source) == b"code"
    assert cache.read(source._replace(signature="void()")) is None

    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert cache.read(source) is None

    cache.write(source, b"code")
    (tmp_path / "constants.py").write_text("ONE = 2")
    cache._sources.cache_clear()  # as in a new run
    assert cache.read(source) is None


@pytest.mark.parametrize("sample", ["hybrid/2x2", "imbalance/4x1", "opencl/2x1-mpi"])
def test_machine_code_gives_the_same_digits(sample, monkeypatch):
    anchor = RECORDED / sample / "traces.otf2"
    plain = assess([read(anchor)]).points
    monkeypatch.setattr(jit, "COMPILE_ABOVE", -1)
    assert assess([read(anchor)]).points == plain


def test_every_loop_can_be_kept():
    """One that could raise would need numba, and be compiled anew in every run."""
    for module in ("profiles.otf2", "profiles.paraver.records", "metrics.replay.delays"):
        importlib.import_module(f"popassess.{module}")
    missing = (each for each in jit._sources if cache.read(each) is None)
    assert [each.function for each in missing if not loading._compile(each, jit._helpers)[1]] == []


@pytest.mark.parametrize(
    "path", [np.zeros(4, np.int64), np.zeros(8, np.int32)[::2], np.zeros((2, 2), np.int32)]
)
def test_an_array_that_the_code_would_misread_is_refused(path):
    with pytest.raises(TypeError, match="_list_steps takes"):
        _list_steps.compiled(path, np.ones(1, bool), np.empty(4, np.int64))
