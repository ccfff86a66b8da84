"""`profiler: aps`: Intel's Application Performance Snapshot, with its text reports made inside the job."""

from pathlib import Path

from popassess.core.errors import PopassessError
from popassess.experiments.profilers.base import Launch, RunSpec, Toolchain
from popassess.experiments.profilers.commands import in_new_folder, require_tool
from popassess.experiments.profilers.options import ApsOptions

_OUTPUT = "aps"
_RESULT = f"{_OUTPUT}/aps_result"
_REPORTS = {"summary.txt": (), "metrics.txt": ("--metrics=MPI Time",), "ranks.txt": ("-t",)}
_SAVE_OUTPUT = '"$@" > "$0" || rm -f "$0"'


class Aps:
    def __init__(self, options: ApsOptions, toolchain: Toolchain) -> None:
        self._options = options
        self._toolchain = toolchain

    def check(self, *, has_program: bool) -> None:
        require_tool(self._toolchain, "aps")

    def prepare(self) -> None:
        self.check(has_program=True)

    def launch(self, run: RunSpec) -> Launch:
        reports = tuple(
            ("sh", "-c", _SAVE_OUTPUT, f"{_OUTPUT}/{name}", "aps", "--report", *flags, _RESULT)
            for name, flags in _REPORTS.items()
        )
        command = ("aps", *self._options.flags, "-r", _RESULT, *run.command)
        return Launch(in_new_folder(_OUTPUT, command), afterwards=reports)

    def result(self, run: RunSpec) -> Path:
        summary = run.folder / _OUTPUT / "summary.txt"
        if not summary.is_file() or not summary.stat().st_size:
            raise PopassessError(
                f"APS made no report: {summary} is missing.", "Read its messages in the run's log."
            )
        return summary.parent
