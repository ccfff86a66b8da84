"""What the reader of the output and the locale cannot change."""

import csv
import json
import os
import subprocess
import sys

import pytest

from tests.helpers.paths import RECORDED
from tests.helpers.reports import series

pytestmark = pytest.mark.slow
COMMAND = [sys.executable, "-m", "popassess"]
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_a_closed_pipe_costs_neither_the_files_nor_the_status(tmp_path):
    for name, slower in (("old.json", 1), ("new.json", 1.5)):
        (tmp_path / name).write_text(series(2, slower=slower).to_json())
    reader, writer = os.pipe()
    os.close(reader)
    arguments = ["compare", "old.json", "new.json", "--fail-on-regression", "--out=result"]
    done = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=writer, cwd=tmp_path)
    os.close(writer)
    assert done.returncode == 3
    assert (tmp_path / "result/comparison.pdf").exists()


def test_closed_streams_leave_the_status_of_bad_input():
    assert subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *COMMAND, "metrics", "absent"]).returncode == 2


@pytest.mark.parametrize("locale", [ASCII, {"PYTHONIOENCODING": "latin-1"}])
def test_json_and_csv_are_utf_8_in_any_locale(tmp_path, locale):
    name = "größe_計算"
    file = tmp_path / f"{name}.json"
    file.write_text(series(2, hot=name).to_json(), encoding="utf-8")
    (tmp_path / f"{name}.cubex").symlink_to(RECORDED / "weak/1x1/profile.cubex")

    def printed(*arguments):
        return subprocess.check_output([*COMMAND, *arguments], env=os.environ | locale).decode()

    result = json.loads(printed("metrics", tmp_path / f"{name}.cubex", "--format=json"))
    assert name in result["provenance"]["reproduce"]
    rows = csv.DictReader(printed("compare", file, file, "--format=csv").splitlines())
    assert name in [row["name"] for row in rows]
