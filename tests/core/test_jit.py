"""Loops as machine code, and its cache."""

import importlib
import os
import re
import signal
import subprocess
import sys
import threading
from types import ModuleType

import numpy as np
import pytest

from popassess.core import jit
from popassess.core.machine_code import Source, cache, loading
from popassess.core.machine_code.fingerprint import fingerprint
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
    variables = {"NUMBA_CACHE_DIR": "", "NUMBA_DISABLE_JIT": "1"}
    assert [call_in(tmp_path, **variables) for _ in range(2)] == ["42 True", "42 False"]


def test_code_is_compiled_where_no_cache_can_be_written(tmp_path):
    """Files stand where the cache folders would be, which stops root too."""
    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "__pycache__").touch()
    variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    assert call_in(tmp_path, **variables) == "42 True"


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """A loop whose code is in the cache, and the names that it sees."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "shared"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    names = {"__name__": "loop", "ONE": 1, "far": ModuleType("far")}
    names["far"].TWO = 2
    text = "def two(): return far.TWO\ndef three(): return ONE + two()"
    exec(compile(text, str(tmp_path / "loop.py"), "exec"), names)
    source = Source(names["three"], "int64()", is_callback=False, helpers={names["two"]: names["two"]})
    assert cache.write(source, b"code")
    assert cache.read(source) == b"code"
    return source, names


def test_code_that_is_cut_short_is_replaced(cached, tmp_path):
    source, _ = cached
    [file] = (tmp_path / "shared").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert cache.read(source) is None
    cache.write(source, b"1")
    assert cache.read(source) == b"1"


def test_code_is_not_used_once_anything_in_it_has_changed(cached):
    """No file changes here, as none does for a process that was started before an upgrade."""
    source, names = cached
    assert cache.read(source._replace(signature="void()")) is None
    assert cache.read(source._replace(helpers={names["two"]: lambda: 3})) is None
    for scope, name in ((names, "ONE"), (vars(names["far"]), "TWO")):
        scope[name] += 1
        assert cache.read(source) is None
        scope[name] -= 1
    assert cache.read(source) == b"code"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_code_from_another_user_is_neither_run_nor_replaced(cached, tmp_path):
    source, _ = cached
    [file] = (tmp_path / "shared").iterdir()
    os.chown(file, 54321, -1)
    assert cache.read(source) is None
    assert cache.write(source, b"own")
    assert (cache.read(source), file.read_bytes()[-4:]) == (b"own", b"code")


def test_only_its_owner_may_change_code(cached, tmp_path):
    source, _ = cached
    [file] = (tmp_path / "shared").iterdir()
    file.unlink()
    given = os.umask(0)
    try:
        cache.write(source, b"code")
    finally:
        os.umask(given)
    assert file.stat().st_mode & 0o777 == 0o644


def test_threads_link_one_at_a_time_and_each_loop_once(monkeypatch):
    """Two would each make a linker, and the code in one of these would be freed."""
    is_guarded = []
    monkeypatch.setattr(jit, "_sources", [])
    monkeypatch.setattr(loading, "load", lambda *_: is_guarded.append(jit._linking.locked()) or (1, {}))
    loop = jit.Loop(lambda: 0, "int32()", is_callback=True)
    threads = [threading.Thread(target=lambda: loop.address) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert is_guarded == [True]


def test_an_interrupt_ends_the_compilers(cached, monkeypatch):
    def interrupt(_kind, child, _options):
        children.append(child)
        raise KeyboardInterrupt

    children = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    monkeypatch.setattr(loading, "_compile", lambda _: signal.pause())
    monkeypatch.setattr(os, "waitid", interrupt)
    with pytest.raises(KeyboardInterrupt):
        loading._compile_side_by_side([cached[0]] * 2)
    with pytest.raises(ProcessLookupError):
        os.kill(children[0], 0)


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
    assert [each.function for each in missing if not loading._compile(each)[1]] == []
    # So would one that reads an object, whose address differs between runs.
    assert [each.function for each in jit._sources if re.search(r" at 0x|array\(", fingerprint(each))] == []


@pytest.mark.parametrize(
    "path", [np.zeros(4, np.int64), np.zeros(8, np.int32)[::2], np.zeros((2, 2), np.int32)]
)
def test_an_array_that_the_code_would_misread_is_refused(path):
    with pytest.raises(TypeError, match="_list_steps takes"):
        _list_steps.compiled(path, np.ones(1, bool), np.empty(4, np.int64))
