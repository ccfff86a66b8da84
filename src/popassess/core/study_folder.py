"""The layout of a study folder. It is here so that code that runs no study can recognise one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

JobKind = Literal["runs", "trials", "tasks", "checks"]  # also the names of the folders that hold them


@dataclass(frozen=True)
class StudyFolder:
    """The folder given as `--out`, and the place of each file in it. It need not exist yet."""

    path: Path  # made absolute and free of links, since jobs start elsewhere

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", self.path.resolve())

    def __str__(self) -> str:
        return str(self.path)

    @property
    def journal(self) -> Path:
        return self.path / "journal"

    @property
    def manifest(self) -> Path:
        return self.journal / "study.json"

    @property
    def job_records(self) -> Path:
        return self.journal / "jobs"

    @property
    def lock(self) -> Path:
        return self.journal / "lock"

    @property
    def lock_holder(self) -> Path:
        """Names the process that last took the lock."""
        return self.journal / "holder"

    @property
    def cancel_request(self) -> Path:
        return self.journal / "cancelled"

    @property
    def prefect_home(self) -> Path:
        """Holds Prefect's record of the last `run` that had no server to report to."""
        return self.path / "prefect"

    @property
    def analysis_request(self) -> Path:
        return self.path / "analysis.json"

    def analysis_result(self, digest: str) -> Path:
        """Where the analysis job leaves its assessment."""
        return self.path / f"analysed-{digest}.json"

    def attempt(self, kind: JobKind, key: str, number: int) -> Path:
        return self.path / kind / key / f"attempt-{number}"

    @property
    def builds(self) -> Path:
        return self.path / "builds"

    def build(self, variant: str, *, instrumented: bool) -> Path:
        """`variant` is a name fit for a file, or empty if the study has no variants."""
        return self.builds / (variant or "default") / ("scorep" if instrumented else "plain")

    def check_build(self, variant: str, check: str) -> Path:
        return self.builds / (variant or "default") / f"check-{check}"

    @property
    def shared_inputs(self) -> Path:
        """One copy of each large file that a command names."""
        return self.path / "shared-inputs"

    def profiler(self, digest: str) -> Path:
        """Where the profiler keeps what it prepared for one program."""
        return self.path / "profiler" / digest

    @property
    def has_study(self) -> bool:
        return self.manifest.is_file()

    @property
    def was_locked(self) -> bool:
        """True from the moment that a study first starts here, before it has a manifest."""
        return self.lock_holder.exists()


def is_study_folder(path: Path) -> bool:
    return path.is_dir() and StudyFolder(path).has_study
