"""`profiler: vtune`: collect on every node, then export each node's reports inside the job."""

import hashlib
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from popassess.core.errors import PopassessError
from popassess.experiments.fields import AnyCase, Options, Section
from popassess.experiments.profilers.base import KernelLimit, Launch, Profiler, RunSpec, Toolchain
from popassess.experiments.profilers.commands import in_new_folder, require_tool, unless_given
from popassess.experiments.profilers.world_size import WorldSizeCheck
from popassess.profiles.vtune_exports import EXPORTS, FOLDER, PROGRAMS

_OUTPUT = "vtune"  # relative, because VTune reads patterns such as @@@ in a result's path
_SAMPLING_KNOBS = {"hotspots": "sampling-mode", "threading": "sampling-and-waits"}
_FLAGS = ("-data-limit=0", "-finalization-mode=full", "-return-app-exitcode")

# Each rank decides when it starts. $0 counts the words of VTune, which the others drop. The variables of
# mpiexec come first: inside an allocation, all its ranks inherit one SLURM_LOCALID.
_ONE_PER_NODE = (
    '[ "${OMPI_COMM_WORLD_LOCAL_RANK:-${MPI_LOCALRANKID:-${SLURM_LOCALID:-0}}}" = 0 ] || shift "$0"; '
    'exec "$@"'
)
_BUSY_MOMENT = ("sh", "-c", 'i=0; while [ "$i" -lt 100000 ]; do i=$((i + 1)); done')
_OBSTACLES = {
    "ptrace_scope": "Ask an administrator to set kernel.yama.ptrace_scope to 0, or set `sampling: hw`.",
    "perf_event_paranoid": "Ask an administrator to set kernel.perf_event_paranoid to 0 or to load Intel's "
    "sampling driver, or collect hotspots with `sampling: sw`.",
    "cannot recognize the processor": "Collect hotspots with `sampling: sw`, or use a newer VTune.",
}


Analysis = Literal[
    "hotspots",
    "hpc-performance",
    "uarch-exploration",
    "threading",
    "memory-access",
    "performance-snapshot",
    "gpu-offload",
    "gpu-hotspots",
]


def _lower_case_boolean(value: str) -> str:
    return value.lower() if value.lower() in ("true", "false") else value


class VtuneOptions(Section):
    collect: Annotated[Analysis, AnyCase] = "hotspots"
    sampling: Annotated[Literal["sw", "hw"], AnyCase] = "sw"  # for hotspots and threading
    ranks: Annotated[Literal["all", "one-per-node"], AnyCase] = "all"
    trace_mpi: bool = True
    knobs: dict[str, Annotated[str, AfterValidator(_lower_case_boolean)]] = {}
    flags: Options = ()


class Vtune(Profiler):
    options: VtuneOptions
    options_type = VtuneOptions
    commands = PROGRAMS
    wraps_program = True
    max_trials = 1

    def __init__(self, toolchain: Toolchain, options: VtuneOptions | None = None) -> None:
        super().__init__(toolchain, options)
        self._program = PROGRAMS[0]
        self._world = WorldSizeCheck(toolchain)

    @classmethod
    def kernel_limits(cls, options: VtuneOptions) -> tuple[KernelLimit, ...]:
        user_mode = options.sampling == "sw" and options.collect in _SAMPLING_KNOBS
        return (
            KernelLimit("yama.ptrace_scope", 0, "VTune's user-mode sampling cannot start", fatal=user_mode),
            KernelLimit("perf_event_paranoid", 0, "VTune needs Intel's driver to measure memory bandwidth"),
            KernelLimit("kptr_restrict", 0, "VTune cannot name kernel functions"),
        )

    def check(self, *, has_program: bool) -> None:
        self._program = require_tool(self.toolchain, *self.commands)

    def prepare(self) -> None:
        """Collect for a moment on a compute node, where the kernel's settings may differ from here."""
        self.check(has_program=True)
        self._world.build()
        name = f"vtune-{hashlib.sha256(repr(self._collector()).encode()).hexdigest()[:8]}"
        trial = self.toolchain.trial(
            name, lambda run: Launch(self.launch(replace(run, command=_BUSY_MOMENT)).command)
        )
        if not trial.succeeded:
            known = (fix for sign, fix in _OBSTACLES.items() if sign in trial.log_tail)
            raise PopassessError(
                f"VTune cannot collect {self.options.collect} on a compute node. The log in {trial.folder} "
                f"ends:\n{trial.log_tail}",
                next(
                    known,
                    trial.fix or "Check `knobs` and `flags` under `vtune:`, and run `popassess doctor`.",
                ),
            )

    def launch(self, run: RunSpec) -> Launch:
        collector = self._collector()
        command = (*collector, *run.command)
        if self.options.ranks == "one-per-node":
            command = ("sh", "-c", _ONE_PER_NODE, str(len(collector)), *command)
        return Launch(
            in_new_folder(_OUTPUT, command),
            beforehand=self._world.command(run),
            afterwards=(("sh", "-c", _export_script(), self._program),),
        )

    def result(self, run: RunSpec) -> Path:
        folder = run.folder / _OUTPUT
        results = sorted(path for path in folder.glob("result*") if path.is_dir())
        if not results:
            raise PopassessError(f"VTune left no result in {folder}.", "Read its messages in the run's log.")
        for result in results:
            for export in EXPORTS:
                if export.required and not (result / FOLDER / export.file_name).is_file():
                    raise PopassessError(
                        f"VTune could not export the {export.report} report of {result}.",
                        "Read its messages in the run's log. The time limit must also cover finalisation.",
                    )
        return folder

    def _collector(self) -> tuple[str, ...]:
        options = self.options
        sampling = _SAMPLING_KNOBS.get(options.collect)
        knobs = {**({sampling: options.sampling} if sampling else {}), **options.knobs}
        return (
            *(self._program, "-collect", options.collect),
            *(word for name, value in knobs.items() for word in ("-knob", f"{name}={value}")),
            *(["-trace-mpi"] if options.trace_mpi else []),
            *unless_given(_FLAGS, options.flags),
            *("-r", f"{_OUTPUT}/result", "--"),
        )


def _export_script() -> str:
    """Which nodes ran is known only afterwards, so the shell finds their results. $0 is VTune."""
    lines = [
        # The reader looks here for VTune's warnings, such as a reached data limit.
        f"grep -hsE '(vtune|amplxe): ' ./*.log ./*.out ./*.err > {_OUTPUT}/collection.log",
        f'for result in {_OUTPUT}/result*/; do result=${{result%/}}; mkdir -p "$result/{FOLDER}"',
    ]
    for export in EXPORTS:
        attempts = (
            " ".join(f'"{word}"' if word.startswith("$") else shlex.quote(word) for word in words)
            for words in export.attempts("$result", "$output")
        )
        tried = "".join(f'"$0" {attempt} || ' for attempt in attempts)
        lines.append(f'output="$result/{FOLDER}/{export.file_name}"; {tried}rm -f "$output"')
    return "\n".join([*lines, "done"])
