"""Arrays that may not all fit in memory."""

import errno
import re
from pathlib import Path

import numpy as np
import pytest

from popassess.core.scratch import MEMORY_BYTES, Scratch
from popassess.metrics import assess
from popassess.profiles import read
from tests.helpers.paths import RECORDED
from tests.helpers.traces import both_engines  # noqa: F401

MEGABYTE = 1 << 20


def resident_bytes(array):
    """Of the mapping that starts with the array."""
    maps = Path("/proc/self/smaps").read_text()
    return 1024 * int(re.search(rf"(?ms)^0*{array.ctypes.data:x}-.*?^Rss: +(\d+)", maps)[1])


def test_arrays_past_the_limit_leave_memory_and_keep_their_values():
    scratch = Scratch(reserved_bytes=MEMORY_BYTES - MEGABYTE)
    first, second = scratch.zeros(np.int8, MEGABYTE), scratch.zeros(np.int8, MEGABYTE)
    assert (first.flags.owndata, second.flags.owndata) == (True, False)
    for number, block in enumerate(scratch.blocks(len(second))):
        second[block] += number
    assert resident_bytes(second) == 0
    assert second.tolist() == np.arange(4).repeat(scratch.block).tolist()
    del first
    assert scratch.zeros(np.int8, MEGABYTE).flags.owndata


def test_memory_serves_where_the_temporary_folder_is_full(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.posix_fallocate", refuse)
    assert Scratch(reserved_bytes=MEMORY_BYTES).zeros(np.int32, 2, 3).tolist() == [[0] * 3] * 2


@pytest.mark.usefixtures("both_engines")
def test_a_replay_in_files_and_small_blocks_gives_the_same_digits(monkeypatch):
    anchors = [
        RECORDED / sample / "traces.otf2" for sample in ("pipeline/4x1", "alternating/4x1-nonblocking")
    ]
    at_once = [assess([read(anchor)]).points for anchor in anchors]
    assert all(points[0].delays for points in at_once)
    monkeypatch.setattr("popassess.core.scratch.MEMORY_BYTES", 0)
    monkeypatch.setattr(Scratch, "block", 1)
    assert [assess([read(anchor)]).points for anchor in anchors] == at_once
