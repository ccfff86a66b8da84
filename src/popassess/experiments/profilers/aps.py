"""`profiler: aps`: Intel's Application Performance Snapshot, with its text reports made inside the job."""

from pathlib import Path

from popassess.core.errors import PopassessError
from popassess.experiments.fields import Options, Section
from popassess.experiments.profilers.base import KernelLimit, Launch, Profiler, RunSpec, Toolchain
from popassess.experiments.profilers.commands import in_new_folder, require_tool
from popassess.experiments.profilers.world_size import WorldSizeCheck

_OUTPUT = "aps"
_RESULT = f"{_OUTPUT}/aps_result"
_REPORTS = {"summary.txt": (), "metrics.txt": ("--metrics=MPI Time",), "ranks.txt": ("-t",)}
_SAVE_OUTPUT = '"$@" > "$0" || rm -f "$0"'


class ApsOptions(Section):
    flags: Options = ()


class Aps(Profiler):
    options: ApsOptions
    options_type = ApsOptions
    commands = ("aps",)
    wraps_program = True

    def __init__(self, toolchain: Toolchain, options: ApsOptions | None = None) -> None:
        super().__init__(toolchain, options)
        self._world = WorldSizeCheck(toolchain)

    @classmethod
    def kernel_limits(cls, options: ApsOptions) -> tuple[KernelLimit, ...]:
        effect = "APS needs Intel's driver to measure memory bandwidth"
        return (KernelLimit("perf_event_paranoid", 0, effect),)

    def check(self, *, has_program: bool) -> None:
        require_tool(self.toolchain, *self.commands)

    def prepare(self) -> None:
        self.check(has_program=True)
        self._world.build()

    def launch(self, run: RunSpec) -> Launch:
        reports = tuple(
            ("sh", "-c", _SAVE_OUTPUT, f"{_OUTPUT}/{name}", "aps", "--report", *flags, _RESULT)
            for name, flags in _REPORTS.items()
        )
        command = ("aps", *self.options.flags, "-r", _RESULT, *run.command)
        return Launch(
            in_new_folder(_OUTPUT, command), beforehand=self._world.command(run), afterwards=reports
        )

    def result(self, run: RunSpec) -> Path:
        summary = run.folder / _OUTPUT / "summary.txt"
        if not summary.is_file() or not summary.stat().st_size:
            raise PopassessError(
                f"APS made no report: {summary} is missing.", "Read its messages in the run's log."
            )
        return summary.parent
