"""Damaged vendor files give a result or one clear error, never a traceback."""

import lzma
import os
import random
import re

import pytest

from popassess import profiles
from popassess.core.errors import InputError
from popassess.metrics import assess
from popassess.profiles.optreport import read_loops
from tests.helpers import vendors as make

ROUNDS = int(os.environ.get("POPASSESS_FUZZ_ROUNDS", "60"))
ODD_NUMBERS = [
    b"0",
    b"-1",
    b"1e308",
    b"1e-320",
    b"9" * 30,
    b"9" * 5000,
    b"nan",
    b"",
    "²".encode(),
    b"1,5",
    b"0.001",
]
TABLE = ["Function", "Module", "CPU Time"], [[make.TEMPLATE, "app", 7.0], ["wait", "libgomp.so", 1.0]]
ENTRIES = make.summary_entries(
    5.0,
    [(1, "CPU Time", 8.0), (1, "Total Thread Count", "2"), (1, "GPU Time", 1.0), (0, "Top Hotspots", TABLE)],
)
THREADS = make.rank_rows(0, {"app": 3, "libmpi.so": 1}, {"app": 2}) + make.rank_rows(1, {"app": 2})
TEXTS = {
    "threads.csv": make.summary_csv(ENTRIES, ",") + make.delimited(make.THREAD_COLUMNS, THREADS, ","),
    "job.out": make.summary_text(ENTRIES) + "\n" + make.aligned(*TABLE),
    "summary.html": make.summary_html(ENTRIES),
    "aps.txt": make.aps_summary() + make.aps_metrics(),
    "talp.json": make.talp_json(numGpus=1, gpuUsefulTime=1e9, maxGpuUsefulTime=1e9, maxGpuActiveTime=2e9),
    **{file.name: file.read_text() for file in sorted(make.SAMPLES.glob("[at]*"))},
    "a.optrpt": make.CLASSIC_REPORT + make.ICX_REPORT,
}


def original(file):
    if file.name in TEXTS:
        return TEXTS[file.name].encode()
    plain = file.with_name("plain")
    if file.name.startswith("dicer"):
        make.dicer(plain)
    else:
        events = [(200, 300, "a"), (250, 500, "b")]
        mpi = make.between_init_and_finalize((600, 700, "MPI_Recv"))
        make.nsys_export(plain, 0, 1, mpi, events, events, events, events)
    return lzma.compress(plain.read_bytes()) if file.suffix == ".xz" else plain.read_bytes()


def damaged(data, chance):
    start = chance.randrange(len(data))
    end = start + chance.randrange(1, 60)
    numbers = list(re.finditer(rb"\d[\d.]*", data))
    number = chance.choice(numbers) if numbers else None
    flipped = bytearray(data)
    for _ in range(1 + len(data) // 1000):
        flipped[chance.randrange(len(data))] = chance.randrange(256)
    return chance.choice(
        [
            data[:start],
            data[:start] + data[end:],
            data[:end] + data[start:],
            bytes(flipped),
            data[: number.start()] + chance.choice(ODD_NUMBERS) + data[number.end() :] if number else data,
        ]
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*TEXTS, "dicer.db", "dicer.db.xz", "rank_0.sqlite"])
def test_damage_gives_a_result_or_a_clear_error(tmp_path, name):
    file = tmp_path / name
    read = read_loops if file.suffix == ".optrpt" else lambda path: assess([profiles.read(path)]).to_json()
    data = original(file)
    file.write_bytes(data)
    assert read(file)
    refused = 0
    for seed in range(ROUNDS):
        file = tmp_path / str(seed) / name
        file.parent.mkdir()
        file.write_bytes(damaged(data, random.Random(f"{name}{seed}")))
        try:
            read(file)
        except InputError:
            refused += 1
        file.unlink()
    assert refused


def test_entities_in_a_page_are_not_expanded(tmp_path):
    page = '<!DOCTYPE html [<!ENTITY big "expanded">]>' + TEXTS["summary.html"].replace("./app", "&big;")
    assert profiles.read(make.write(tmp_path / "s.html", page)).provenance["command"].startswith("&big;")
