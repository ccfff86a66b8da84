"""A study's secrets reach its programs, and nothing that is shown or that other accounts can read."""

import os
import stat

import pytest

from popassess.core.errors import InputError, PopassessError
from tests.helpers.studies import SLURM_SITE, Case

pytestmark = pytest.mark.slow

SECRETS = {
    "command": "./program --token=made-up-1 --password {word} https://ann:made-up-3@data.invalid/mesh",
    "variables": {"word": "made-up-2"},
    "build": "API_TOKEN=made-up-4 true",
    "environment": {"DB_PASSWORD": "made-up-5"},
    "setup": "export LICENCE_KEY=made-up-6; source {study}/more.sh",
}
PRINT_ALL = 'echo "got $2 $3"; echo "$1 $4" | tr =:@ " "; echo $DB_PASSWORD $LICENCE_KEY $S3_SECRET $CI_TOKEN'


def secret_case(folder, **keys):
    case = Case(folder, env={"CI_TOKEN": "made-up-8"}, **SECRETS | keys)
    (folder / "more.sh").write_text("export S3_SECRET=made-up-7")
    return case


@pytest.mark.parametrize("status", [0, 1])
def test_the_program_gets_every_secret_and_the_outcome_none(tmp_path, status):
    case = secret_case(tmp_path, behaviour=f"{PRINT_ALL}; exit {status}")
    outcome = case.run()
    (log,) = case.out.glob("runs/*/*/job.log")
    assert log.read_text().count("made-up-") == 7
    assert "--token=***" in outcome.provenance["command"]
    assert ["got --password ***" in failure.message for failure in outcome.failures] == [True] * status
    assert "made-up" not in repr(outcome)
    assert not [path for path in case.out.glob("journal/**/*.json") if "made-up" in path.read_text()]


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"build": "API_TOKEN={word}; echo got $API_TOKEN $DB_PASSWORD $S3_SECRET; false"}, PopassessError),
        ({"setup": "export LICENCE_KEY=made-up-6; echo got $LICENCE_KEY $CI_TOKEN; false"}, InputError),
    ],
)
def test_a_failure_before_the_jobs_shows_no_secret(tmp_path, keys, error):
    with pytest.raises(error, match=r"got \*\*\* \*\*\*") as caught:
        secret_case(tmp_path, **keys).run()
    assert "made-up" not in str(caught.value)


def test_the_list_of_processes_shows_no_secret_of_a_build_or_of_setup(tmp_path):
    look = "API_TOKEN=made-up-4; cat /proc/$$/cmdline >>{study}/seen"
    secret_case(tmp_path, build=look, setup=look).run()
    seen = (tmp_path / "seen").read_text()
    assert "bash" in seen
    assert "made-up" not in seen


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("site", [None, pytest.param(SLURM_SITE, marks=pytest.mark.slurm)])
@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o755, 0o600), (0o2770, 0o640)])
def test_scripts_and_logs_are_private_unless_the_folder_is_shared(
    tmp_path, usual_umask, request, site, folder_mode, file_mode
):
    case = secret_case(tmp_path, site=site)
    case.env |= request.getfixturevalue("slurm") if site else {}
    case.out.mkdir()
    case.out.chmod(folder_mode)
    assert case.run().failures == ()
    for pattern in ("runs/*/*/job.*", "runs/*/*/.job/facts", "builds/*/plain.*", "journal/**/*.json"):
        assert {stat.S_IMODE(path.stat().st_mode) for path in case.out.glob(pattern)} == {file_mode}
    for name in ("runs", "builds"):
        assert (case.out / name).stat().st_mode & 0o077 == (0o050 if file_mode & 0o040 else 0)
