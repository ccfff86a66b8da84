"""`checks: [mpi]`: the program under MUST, which takes one more process."""

import re
import signal
from pathlib import Path

from popassess.core.correctness import merged
from popassess.core.errors import InputError
from popassess.experiments.attempt_folder import LOG, end_of
from popassess.experiments.checkers.base import Checker, Reading, Redactor, packaged
from popassess.experiments.checkers.must_report import parse_report
from popassess.experiments.profilers.base import Launch, RunSpec, Toolchain
from popassess.experiments.profilers.commands import Program, locate

_REPORT = "MUST_Output.json"
_LAST_ERROR = re.compile(r"MUST_ERROR_(DEADLOCK|COLLECTIVE_\w*MISMATCH)")  # `must.sh` ends the run at these
_CAUGHT = r"rank (\d+) \(of \d+\), pid \d+ caught"
_UNSUPPORTED = "MUST_ERROR_UNSUPPORTED"
_DOCTOR = "Check that the program calls MPI_Init, and try the tool with `popassess doctor`."


class Must(Checker):
    tool = "must"
    extra_ranks = 1
    trial_program = "mismatch.c"

    def require(self, toolchain: Toolchain, *, has_build: bool) -> None:
        if not locate(toolchain, "mustrun"):
            raise InputError(
                "The check `mpi` needs MUST, but the command mustrun was not found.",
                "Add the module of a MUST that was built for the program's MPI to `modules`, "
                "or its folder to PATH.",
            )

    def require_program(self, toolchain: Toolchain, build: Path | None) -> None:
        program = Program(toolchain)
        if program.has_scorep or program.is_static:
            what = "instrumented with Score-P" if program.has_scorep else "linked statically"
            raise InputError(
                f"{program.path} is {what}, so MUST cannot see its MPI calls.",
                "Name a plain, dynamically linked build as `baseline_command`, or add a `build` step.",
            )

    def launch(self, run: RunSpec) -> Launch:
        sizes = (run.ranks - self.extra_ranks, run.threads, len(run.command))
        return Launch(
            run.command, around_launcher=("bash", "-c", packaged("must.sh"), "must", *map(str, sizes))
        )

    def read(self, run: RunSpec, redactor: Redactor) -> Reading:
        if not (run.folder / _REPORT).is_file():
            return Reading(problem="MUST wrote no report", fix=_DOCTOR)
        text = (run.folder / _REPORT).read_text(encoding="utf-8", errors="replace")
        found, is_whole = parse_report(text, redactor)
        defects = tuple(merged(found))
        if any(each.code == _UNSUPPORTED for each in defects):
            # It says so as an error, and then loses track of which calls belong together.
            local = tuple(each for each in defects if each.kind in ("buffer_overlap", "invalid_argument"))
            problem = "in this layout, MUST cannot follow non-blocking collective calls"
            return Reading(
                local, problem, "Add `MUST_DISTRIBUTED: 1` to `environment`.", explains_failure=True
            )
        if last := next((each for each in defects if _LAST_ERROR.match(each.code)), None):
            return Reading(defects, f"it ends at the first {last.title}", is_final=True)
        if ending := _bad_ending(end_of(run.folder / LOG, 1_000_000)):
            return Reading(
                defects, ending, "Correct what the log shows, and check again.", explains_failure=True
            )
        if not is_whole:
            return Reading(defects, "MUST's report is damaged or cut short", _DOCTOR)
        alone = "with one rank, no messages between ranks were checked"
        return Reading(defects, remark=alone if run.ranks - self.extra_ranks == 1 else "")


def _bad_ending(log: str) -> str:
    """MUST catches signals and errors and calls MPI_Abort, for which the launcher blames the program."""
    if found := re.search(rf"{_CAUGHT} signal nr (4|6|7|8|11)\b", log):
        return f"rank {found[1]} crashed ({signal.Signals(int(found[2])).name})"
    if found := re.search(rf"{_CAUGHT} MPI error nr \d+\s+(.*)", log):
        return f"rank {found[1]} got an error from MPI ({found[2]})"
    if re.search(r"\b(gti|must)::.*Assertion .* failed", log):
        return "MUST itself crashed"
    if re.search(rf"{_CAUGHT} signal nr 15", log) and set(re.findall(r"errorcode:? (-?\d+)", log)) == {"143"}:
        return "one process ended early, and the launcher stopped the others"
    return ""
