"""Fixtures and rules for the whole suite."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers.paths import ROOT

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# These compare the times of real programs with known ones. They run one after the other, and before the
# other tests' processes where the account may ask for that.
TIMING = ("collector", "app/test_record.py", "experiments/profilers")
LONGEST = (
    "collector",
    "flows/deployed",
    "test_manual.py",
    "app/portal/test_in_browser.py",
    "app/test_run.py",
    "experiments/test_surviving.py",
    "upgrades/test_study_folder.py",
    "app/test_demo.py",
)
_IN_NO_REGISTRY = "Score-P|MUST|Extrae"


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    """No test touches the history, the Prefect server or the mail server of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if re.match(r"PREFECT_|POPASSESS_(?!TEST_|PUBLIC_DATA)", name):
                patch.delenv(name)
        home = tmp_path_factory.mktemp("home")
        (cache := ROOT / "build/test-cache").mkdir(parents=True, exist_ok=True)
        (home / "cache").symlink_to(cache)  # the collector is compiled once for all processes
        patch.setenv("POPASSESS_HOME", str(home))
        yield


@pytest.fixture(autouse=True, scope="session")
def work_in_this_process():
    """Whether work is forked would else depend on the threads that earlier tests have left."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("popassess.support.forked.can_fork", lambda: False)
        yield


@pytest.fixture(autouse=True)
def no_prefect_settings_left():
    """Importing the flows sets them, and a later test's commands would inherit its home."""
    before = set(os.environ)
    yield
    for name in set(os.environ) - before:
        if name.startswith("PREFECT_"):
            del os.environ[name]


def place_among(names, item):
    inside = (item.path.is_relative_to(ROOT / "tests" / name) for name in names)
    return next((place for place, is_inside in enumerate(inside) if is_inside), len(names))


def times_programs(item):
    return place_among(TIMING, item) < len(TIMING)


@pytest.fixture(autouse=True)
def cores_for_timed_programs(request):
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, usual - 10 * times_programs(request.node))
    yield
    os.setpriority(os.PRIO_PROCESS, 0, usual)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays in one process. The longest go first, so that none is left working alone at the end."""
    items.sort(key=lambda item: place_among(LONGEST, item))
    for item in items:
        folder = item.path.parent.name  # the files in `deployed` share one service
        group = "timing" if times_programs(item) else folder + f".{item.path.stem}" * (folder != "deployed")
        item.add_marker(pytest.mark.xdist_group(group))


@contextlib.contextmanager
def running_sandbox(*options, **variables):
    """Start a private Slurm; give its folder and the variables that select it."""
    if not shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("Slurm is not installed: run `make test` as root, or install the packages that it names")
    tool = ROOT / "tools/slurm-sandbox"
    folder = tempfile.mkdtemp(prefix="slurm-", dir="/tmp")  # Slurm's sockets need a short path
    script = 'exports=$("$@") && eval "$exports" && env -0'
    started = subprocess.run(
        ["bash", "-c", script, "bash", tool, "start", folder, *options],
        capture_output=True,
        text=True,
        env={**os.environ, **variables},
    )
    try:
        assert started.returncode == 0, started.stderr
        pairs = (entry.split("=", 1) for entry in started.stdout.split("\0") if entry)
        ours = {name: value for name, value in pairs if os.environ.get(name) != value}
        yield folder, {name: value for name, value in ours.items() if name not in {"_", "SHLVL", "PWD"}}
    finally:
        subprocess.run([tool, "stop", folder], capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def shared_sandbox():
    # A test may ask squeue how a job ended, however long it has itself taken since.
    with running_sandbox(SANDBOX_MIN_JOB_AGE="3600") as (_, variables):
        yield variables


@pytest.fixture
def slurm(shared_sandbox, monkeypatch):
    """Point Slurm's commands at a real cluster of 4 nodes with 4 CPUs each, without accounting."""
    for name, value in shared_sandbox.items():
        monkeypatch.setenv(name, value)
    return shared_sandbox


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    required = os.environ.get("CI") and item.get_closest_marker("slurm")
    if report.skipped and required and not re.search(_IN_NO_REGISTRY, str(report.longrepr)):
        report.outcome = "failed"
        report.longrepr = f"A Slurm test may not be skipped in CI: {report.longrepr}"
    return report
