"""Damaged and oversized .cubex files get a clear error."""

import os
import random
import re
import tarfile
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cubex_writer import Call, Cubex, Metric, write_archive
from popassess.core.errors import ProfileError
from popassess.core.profile import Measure
from popassess.metrics import assess
from popassess.profiles import read
from popassess.profiles.cube import limits
from tests.helpers.cubes import SMALL, edited, matrix, packed_blanks
from tests.helpers.paths import RECORDED

SAMPLES = ("hybrid/2x2", "compressed/4x1", "omp_tasks/1x4", "opencl/2x1-mpi", "counters/2x1")
FUZZ_ROUNDS = int(os.environ.get("POPASSESS_FUZZ_ROUNDS", "60"))


@pytest.mark.parametrize("sample", ["hybrid/2x2", "compressed/4x1"])
def test_a_file_cut_anywhere_is_refused(tmp_path, sample):
    content = (RECORDED / sample / "profile.cubex").read_bytes().rstrip(b"\0")
    for length in [0, 1, 512, *random.Random(1).sample(range(len(content)), 40)]:
        (tmp_path / "cut.cubex").write_bytes(content[:length])
        with pytest.raises(ProfileError, match=r"cut\.cubex is damaged: .*(truncated|empty)"):
            read(tmp_path / "cut.cubex")


def corrupted(content, chance):
    """Damage near the places that hold structure, since most of a small profile is text that nobody reads."""
    places = [
        found.start() for found in re.finditer(rb"CUBEX|ustar|<cnode|<loc|<system|<metric |<rank", content)
    ]
    damaged = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        at = max(0, chance.choice(places) + chance.choice([chance.randint(-140, 300), chance.randint(0, 40)]))
        length = chance.choice([1, 1, 1, 4, 8, 64])
        source = chance.choice(places)
        fills = [
            chance.randbytes(length),
            bytes(length),
            b"\xff" * length,
            b"9",
            b"0",
            content[source:][:length],
        ]
        fill = chance.choice(fills)
        damaged[at : at + len(fill)] = fill
    return damaged


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_corrupted_file_is_assessed_or_refused(tmp_path, sample):
    content, file, refusals = (RECORDED / sample / "profile.cubex").read_bytes(), tmp_path / "bad.cubex", []
    for seed in range(FUZZ_ROUNDS):
        file.write_bytes(corrupted(content, random.Random(seed)))
        try:
            assess([read(file)]).to_json()
        except ProfileError as error:
            refusals.append(error.cause)
    assert refusals
    assert all("bad.cubex" in cause for cause in refusals)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"<cube ", b'<!DOCTYPE cube [<!ENTITY a "aa">]><cube ', "document type"),
        (b"<?xml ", '<!DOCTYPE cube [<!ENTITY a "aa">]><cube>&a;'.encode("utf-16-le"), "null bytes"),
        (b"</locationgroup>", b'<!DOCTYPE a [<!ENTITY a "aa">]>&a;</locationgroup>', "malformed"),
        (b"</program>", b"", "not well-formed"),
        (b"</cube>", b"", "incomplete"),
        (b'calleeId="2"', b'calleeId="9"', "region that is not defined"),
        (b'<location Id="1"', b'<location Id="0"', "defined twice"),
        (b"MPI Rank 1", b"MPI Rank 0", "rank twice"),
        (b"<type>process", b"<type>metric", "no CPU threads"),
        (b"DOUBLE", b"TAU_ATOMIC", "plain number"),
        (b"<uniq_name>time", b"<uniq_name>other", "no time metric"),
    ],
)
def test_a_faulty_anchor_gets_its_cause(tmp_path, old, new, cause):
    with pytest.raises(ProfileError, match=cause):
        read(edited(SMALL, tmp_path, (old, new)))


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "impossible"), (np.inf, "impossible"), (1e200, "impossible"), (0, "zero")]
)
def test_impossible_times_are_refused(tmp_path, value, cause):
    with pytest.raises(ProfileError, match=cause):
        read(replace(SMALL, metrics=[Metric("time", np.full((3, 2), value))]).write(tmp_path / "a.cubex"))


@pytest.mark.parametrize("lost", ["0.data", "0.index"])
def test_half_a_metric_is_not_read_as_zero(tmp_path, lost):
    members = {name: content for name, content in SMALL.members().items() if name != lost}
    with pytest.raises(ProfileError, match="the metric time has no"):
        read(write_archive(tmp_path / "a.cubex", members))


def test_a_file_cut_after_it_was_opened_is_an_error(tmp_path):
    file = SMALL.write(tmp_path / "a.cubex")
    profile = read(file)
    file.write_bytes(b"")
    with pytest.raises(ProfileError, match="truncated"):
        matrix(profile)


def test_a_size_in_an_extended_header_is_used(tmp_path):
    """That is how members of 8 GiB and more state theirs."""
    content = b""
    for name, data in SMALL.members().items():
        header = tarfile.TarInfo(f"./{name}")
        header.pax_headers = {"size": str(len(data))}
        content += header.tobuf(tarfile.PAX_FORMAT) + data + bytes(-len(data) % 512)
    (tmp_path / "a.cubex").write_bytes(content)
    assert matrix(read(tmp_path / "a.cubex")) == pytest.approx(SMALL.metrics[0].exclusive)


def test_the_deepest_allowed_tree_is_read(tmp_path):
    calls = [Call("recurse", level - 1) for level in range(limits.DEPTH)]
    profile = read(Cubex(calls, [Metric("time", np.ones((len(calls), 1)))], 1).write(tmp_path / "a.cubex"))
    assert profile.values[Measure.TIME].total(np.arange(0, limits.DEPTH, 2)) == limits.DEPTH / 2


@pytest.mark.slow
def test_an_anchor_that_unpacks_past_the_limit_is_refused_in_little_memory(tmp_path):
    anchor = packed_blanks(2 * limits.ANCHOR_BYTES // limits.MIB)
    file = write_archive(tmp_path / "a.cubex", {"anchor.xml": anchor})
    tracemalloc.start()
    try:
        with pytest.raises(ProfileError, match="once unpacked"):
            read(file)
        assert tracemalloc.get_traced_memory()[1] < 16 * limits.MIB
    finally:
        tracemalloc.stop()
