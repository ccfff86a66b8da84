"""`checks: [races]`: a build with ThreadSanitizer, and Archer to tell it how OpenMP synchronises."""

import re
from pathlib import Path

from popassess.core.correctness import merged
from popassess.core.errors import InputError
from popassess.experiments.attempt_folder import end_of, last_lines
from popassess.experiments.checkers.archer_report import parse_crash, parse_reports
from popassess.experiments.checkers.base import Checker, Reading, Redactor, packaged
from popassess.experiments.checkers.sanitised import is_sanitised, unchecked_sources
from popassess.experiments.profilers.base import Launch, RunSpec, Toolchain
from popassess.experiments.profilers.commands import Program, locate, with_variables

_REPORTS = "archer-reports"
_ARCHER_STARTED = re.compile(r"archer.*Success\.\s*Tool was started")
_SANITISER_STARTED = "Running under ThreadSanitizer"
_INSTALL = (
    "Load or install Clang with its OpenMP runtime and sanitisers. "
    "Debian's packages are clang, libomp-dev, libclang-rt-dev and llvm."
)
_REBUILD = "Give the study a `build` step that compiles with $CC, $CXX, $FC or MPI's compiler wrappers."
_PROBE = """
scratch=$(mktemp -d "$PWD/.archer-XXXXXX") && trap 'rm -rf "$scratch"' EXIT && cd "$scratch" &&
printf %s "$0" | clang -x c - -fopenmp -fsanitize=thread -o probe && bash -c "$1" "$scratch" ./probe &&
cat openmp-*
"""


class Archer(Checker):
    tool = "archer"
    needs_threads = True
    trial_program = "race.c"

    def require(self, toolchain: Toolchain, *, has_build: bool) -> None:
        if not has_build:  # the program brings its own sanitiser and runtime
            return
        if not locate(toolchain, "clang"):
            raise InputError("The check `races` needs Archer, but the command clang was not found.", _INSTALL)
        words = ["bash", "-c", _PROBE, packaged(self.trial_program), packaged("archer.sh")]
        done = toolchain.shell(words, toolchain.folder)
        if done.returncode:
            raise InputError(
                "The check `races` needs Archer, but clang cannot build and start an OpenMP program with "
                f"ThreadSanitizer:\n{last_lines(done.stderr, 5)}",
                _INSTALL,
            )
        if not _ARCHER_STARTED.search(done.stdout):
            raise InputError(
                "The check `races` needs Archer, but Clang's OpenMP runtime does not load libarcher.so.",
                f"{_INSTALL} Leave OMP_TOOL_LIBRARIES unset, or let it name that library.",
            )

    def require_program(self, toolchain: Toolchain, build: Path | None) -> None:
        """A script or an interpreter passes: the run shows whether what it starts was built for this."""
        program = Program(toolchain)
        runtimes = [name for name in program.libraries if re.match(r"lib[gi]?omp", name)]
        if runtimes and not is_sanitised(toolchain, program.path):
            raise InputError(
                f"{program.path} is not built with ThreadSanitizer, so Archer cannot check it.", _REBUILD
            )
        if any(name.startswith("libgomp") for name in runtimes):
            raise InputError(
                f"{program.path} uses GCC's OpenMP runtime, with which correct code is reported as racy.",
                _REBUILD,
            )
        if build and (names := unchecked_sources(toolchain, build)):
            raise InputError(
                f"The build compiled {', '.join(names[:5])}{' and more' * (len(names) > 5)} without "
                "ThreadSanitizer, so Archer would miss the races there.",
                f"{_REBUILD} Remove libraries that an earlier build left in the source.",
            )

    def launch(self, run: RunSpec) -> Launch:
        command = ("bash", "-c", packaged("archer.sh"), str(run.folder / _REPORTS), *run.command)
        return Launch(with_variables({"OMP_NUM_THREADS": str(run.threads)}, command))

    def read(self, run: RunSpec, redactor: Redactor) -> Reading:
        folder = run.folder / _REPORTS
        logs = [_log_of(folder, rank) for rank in range(run.ranks)]
        tools = [end_of(folder / f"openmp-{rank}") for rank in range(run.ranks)]
        if any(log and not _ARCHER_STARTED.search(log) for log in tools) or any(
            "libgomp" in log for log in logs
        ):
            problem = "the OpenMP runtime did not load Archer, without which correct code looks racy"
            return Reading(problem=problem, fix="Check the tool with `popassess doctor`.")
        defects = tuple(
            merged(each for rank, log in enumerate(logs) for each in parse_reports(log, rank, redactor))
        )
        if crash := next(filter(None, (parse_crash(log, redactor) for log in logs)), None):
            return Reading(defects, crash, f"The stack is in {folder}.", explains_failure=True)
        if silent := [rank for rank, log in enumerate(logs) if _SANITISER_STARTED not in log]:
            return Reading(defects, f"rank {silent[0]} did not run under ThreadSanitizer", _REBUILD)
        remark = "the program started no OpenMP threads, so only threads of other kinds were checked"
        return Reading(defects, remark="" if any(tools) else remark)


def _log_of(folder: Path, rank: int) -> str:
    """A rank has a file for each of its processes."""
    files = sorted(folder.glob(f"rank-{rank}.*"))
    return "\n".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
