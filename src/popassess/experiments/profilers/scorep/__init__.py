"""`profiler: scorep`: a trial run, a filter, a buffer size and counters, and then the series."""

import re
from pathlib import Path

from popassess.core.errors import InputError, PopassessError
from popassess.experiments.profilers.base import Instrumentation, Launch, Profiler, RunSpec, Toolchain
from popassess.experiments.profilers.commands import Program, preloading, require_tool, with_variables
from popassess.experiments.profilers.scorep import counters, scoring
from popassess.experiments.profilers.scorep.instrumentation import (
    Preload,
    compiler_wrappers,
    interpreter_position,
    require_instrumented,
    require_uninstrumented,
    through_bindings,
)
from popassess.experiments.profilers.scorep.options import ScorepOptions
from popassess.experiments.profilers.scorep.profile import PROFILE, count_ranks
from popassess.profiles.scorep_failures import scorep_error_in

_EXPERIMENT = "scorep"  # Score-P renames a folder that exists, so only Score-P creates it
_FIXED = {
    "SCOREP_ENABLE_PROFILING": "true",
    "SCOREP_PROFILING_FORMAT": "cube4",  # the others merge threads
    "CUBEW_ZLIB_COMPRESSION": "false",  # it writes a broken archive
}
_DEFAULTS = {
    "SCOREP_TOTAL_MEMORY": f"{scoring.LEAST_MEMORY_MB}M",
    "SCOREP_MPI_MAX_COMMUNICATORS": "1000",
    "SCOREP_PROFILING_MAX_CALLPATH_DEPTH": "500",
    **dict.fromkeys(("SCOREP_CUDA_ENABLE", "SCOREP_HIP_ENABLE", "SCOREP_OPENCL_ENABLE"), "yes"),
}


class Scorep(Profiler):
    options: ScorepOptions
    options_type = ScorepOptions
    commands = ("scorep",)
    measures_plain_programs = False
    max_trials = 2  # one for the counters and one for the filter

    def __init__(self, toolchain: Toolchain, options: ScorepOptions | None = None) -> None:
        super().__init__(toolchain, options)
        self._mode = self.options.mode
        if self._mode == "auto":
            self._mode = "instrumented" if interpreter_position(toolchain.command) is None else "python"
        self._preload = Preload(toolchain)
        self._tuned: dict[str, str] = {}
        self._set_by_user: set[str] = set()
        self._trace_mb = 0.0

    @classmethod
    def instrumentation(cls, options: ScorepOptions, *, baseline: bool) -> Instrumentation:
        if options.mode in ("preload", "python"):
            return Instrumentation()
        return compiler_wrappers(options.instrumenter_flags, baseline=baseline)

    @classmethod
    def without_running_program(cls, options: ScorepOptions) -> ScorepOptions:
        return options.model_copy(update={"filter": "none", "trace": False})

    @classmethod
    def failure_in_log(cls, log: str) -> tuple[str, str] | None:
        found = scorep_error_in(log)
        return found and (found[0], found[1].replace("SCOREP_TOTAL_MEMORY", "`total_memory` under `scorep:`"))

    def check(self, *, has_program: bool) -> None:
        toolchain = self.toolchain
        if self._mode == "preload":
            require_tool(toolchain, "scorep-preload-init")
        elif self._mode == "python":
            through_bindings(toolchain.command)
            require_tool(toolchain, "scorep-config")
        elif not has_program:
            require_tool(toolchain, "scorep")
        if has_program:
            self._require_program()
        self._set_by_user = set(re.findall(r"^(SCOREP_\w+)=", toolchain.shell(["env"]).stdout, re.MULTILINE))
        if self._counters_to_probe:
            require_tool(toolchain, "scorep")
        if self._suggests_filter or self._sizes_trace:
            require_tool(toolchain, "scorep-score")

    def prepare(self) -> None:
        toolchain, options = self.toolchain, self.options
        self.check(has_program=True)
        if self._mode == "preload":
            self._preload.build()
        self._tuned = {}
        chosen = counters.choose(toolchain, self._counters_to_probe)
        suggest, size = self._suggests_filter, self._sizes_trace
        profile = self._trial_profile() if suggest or size else None
        filter_file = None
        if not self._has_own_filter:
            filter_file = scoring.write_filter(toolchain, options, profile if suggest else None)
        if profile and size:
            self._trace_mb = scoring.trace_megabytes(toolchain, profile, filter_file, chosen)
        self._tuned = {**chosen, **({"SCOREP_FILTERING_FILE": str(filter_file)} if filter_file else {})}

    def launch(self, run: RunSpec) -> Launch:
        return self._launch(run, trace=self.options.trace)

    def result(self, run: RunSpec) -> Path:
        experiment = self._finished_experiment(run.folder)
        ranks = count_ranks(experiment / PROFILE)
        if ranks != run.ranks:
            raise PopassessError(
                f"{experiment / PROFILE}: the MPI world size was {ranks}, not {run.ranks}.",
                "Check that the launcher matches the program's MPI (`mpi_plugin` in the site file).",
            )
        if self.options.trace and not (experiment / "traces.otf2").is_file():
            raise PopassessError(
                f"{experiment} has no traces.otf2.", "Check the run's log and the disk quota."
            )
        return experiment

    @property
    def _counters_to_probe(self) -> str | tuple[str, ...]:
        wanted = self.options.counters
        return () if wanted == "none" or self._set_by_user & counters.VARIABLES else wanted

    @property
    def _has_own_filter(self) -> bool:
        return "SCOREP_FILTERING_FILE" in self._set_by_user

    @property
    def _suggests_filter(self) -> bool:
        return self.options.filter == "auto" and self._mode != "preload" and not self._has_own_filter

    @property
    def _sizes_trace(self) -> bool:
        given = self.options.total_memory or "SCOREP_TOTAL_MEMORY" in self._set_by_user
        return self.options.trace and not given

    def _require_program(self) -> None:
        toolchain = self.toolchain
        if self._mode == "instrumented":
            require_instrumented(Program(toolchain))
        elif self._mode == "preload":
            require_uninstrumented(Program(toolchain))
        else:
            python = toolchain.command[interpreter_position(toolchain.command) or 0]
            if toolchain.shell([python, "-c", "import scorep.instrumenter"]).returncode:
                raise InputError(
                    f"{python} cannot import Score-P's Python bindings.",
                    f"With Score-P on PATH, run: {python} -m pip install scorep",
                )

    def _trial_profile(self) -> Path:
        trial = self.toolchain.trial(f"score-{self._mode}", lambda run: self._launch(run, trace=False))
        if not trial.succeeded:
            raise PopassessError(
                f"Score-P's trial run in {trial.folder} failed. Its log ends:\n{trial.log_tail}",
                trial.fix or "Correct what the log shows, then run the same command again.",
            )
        return self._finished_experiment(trial.folder) / PROFILE

    def _launch(self, run: RunSpec, *, trace: bool) -> Launch:
        defaults = {**_DEFAULTS, **self._tuned}
        if trace:
            defaults["SCOREP_TOTAL_MEMORY"] = scoring.total_memory(self._trace_mb, run.threads)
        variables = {name: value for name, value in defaults.items() if name not in self._set_by_user}
        variables |= _FIXED
        variables["SCOREP_EXPERIMENT_DIRECTORY"] = str(run.folder / _EXPERIMENT)
        variables["SCOREP_ENABLE_TRACING"] = str(trace).lower()
        if self.options.total_memory:
            variables["SCOREP_TOTAL_MEMORY"] = self.options.total_memory
        command = run.command
        if self._mode == "python":
            command = through_bindings(command)
        elif self._mode == "preload":
            command = preloading(self._preload.library, command, self._preload.adapters)
        return Launch(with_variables(variables, command))

    def _finished_experiment(self, folder: Path) -> Path:
        experiment = folder / _EXPERIMENT
        if (experiment / PROFILE).is_file():
            return experiment
        if experiment.is_dir():
            raise PopassessError(
                f"{experiment} has no {PROFILE}: Score-P writes it only when every rank ends normally.",
                "Check that every rank calls MPI_Finalize, and read the run's log.",
            )
        instrument = "Build it with Score-P's wrappers, or set `mode: preload` under `scorep:`."
        raise PopassessError(
            f"The run in {folder} left no Score-P profile: the program is not instrumented, or never "
            "initialised MPI.",
            instrument if self._mode == "instrumented" else "Check that the program calls MPI_Init.",
        )
