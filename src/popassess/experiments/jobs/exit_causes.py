"""Why a run's ranks ended badly, from what MPI and the launcher wrote in its log.

The launcher's exit status often belongs to a rank that it stopped itself. When one rank crashes, `srun`
ends with 143 or 137, and after `MPI_Abort(comm, 0)` `mpiexec` ends with 0.
"""

import re
import signal
from typing import NamedTuple

from popassess.experiments.profilers.registry import PROFILERS


class Cause(NamedTuple):
    code: str
    text: str
    fix: str


MPI_PLUGIN_FIX = (
    "Set `mpi_plugin` in the site file: usually pmix for Open MPI and pmi2 for MPICH and Intel MPI "
    "(`srun --mpi=list` shows the choices). Or set `launcher: mpiexec`."
)
MPIEXEC_FIX = "Set `mpiexec` in the site file to the launcher that came with the program's MPI."
_CORRECT = "Correct what the log shows, then run the same command again."
_MODULES = "Add the modules that the program was built with to `modules`; `popassess doctor` checks them."
_COMMAND = "Check `command`, `modules` and the site's launcher with `popassess doctor`."

# The group of the pattern goes into the text.
_NOT_STARTED = (
    (
        r"(?:Invalid MPI type '|cannot find mpi plugin for mpi/)([\w.-]+)",
        Cause("launcher", "this Slurm has no MPI plug-in {}", MPI_PLUGIN_FIX),
    ),
    (
        r"(?m)^srun: (?:unrecognized|invalid) option (.+)",
        Cause("launcher", "srun does not know the option {}", "Correct `srun_options`."),
    ),
    (
        r"(?m)^srun: fatal: (.+)",
        Cause("launcher", "srun refused to start ({})", "Check `srun_options` and `sbatch_options`."),
    ),
    (
        r"(?:: Error: unknown option|match_arg .*: unrecognized argument) (.+)",
        Cause("launcher", "mpiexec does not know the option {}", "Correct `mpiexec_options`."),
    ),
    (
        r"srun: error: Unable to create step for job \d+: (.+)",
        Cause(
            "launcher",
            "srun could not place the ranks ({})",
            "Check `srun_options`, and that `cores_per_node` counts cores, not hardware threads.",
        ),
    ),
    (
        r"There are not enough slots available|bind to that would result in binding more",
        Cause(
            "launcher",
            "mpiexec found too few cores for the ranks",
            "Check `pinning`, `mpiexec_options`, and that `cores_per_node` counts cores.",
        ),
    ),
    (
        r"error while loading shared libraries: ([^:\n]+)",
        Cause("not_found", "the library {} could not be loaded", _MODULES),
    ),
    (
        r"symbol lookup error: .*undefined symbol: (\S+)|: version `(\S+)' not found \(required by",
        Cause("not_found", "the libraries that were found lack {}", _MODULES),
    ),
    (
        r"error: execve\(\): (.+): [A-Z]|execvp error on file (.+) \("
        r"|unable to (?:launch|find) the specified[\s\S]{0,500}?Executable: +(.+)",
        Cause("not_found", "the command {} was not found, or cannot be run", _COMMAND),
    ),
)
_WRONG_LAUNCHER = re.compile(
    r"appears to have been direct launched using|unsupported PMI version|the MPI world size is \d+, but"
    r"|PMI2?_(Init|Job_GetId) (failed|returned)|PMIx_Init failed|No PMIx server was reachable"
)
_MPI_ABORT = re.compile(
    r"MPI_ABORT was invoked on rank \d+[\s\S]{0,300}?[Ee]rrorcode:? (-?\d+)"
    r"|application called MPI_Abort\([^,\n]+, (-?\d+)\)"
)
_MPI_ERROR = re.compile(r"\*\*\* An error occurred in (MPI_\w+)|Fatal error in (?:P?MPI|internal)_(\w+)")
_OPEN_MPI_ABORTING = re.compile(r"Delaying for \d+ seconds before aborting")  # see `launcher`
_NO_FINALIZE = re.compile(r"exiting\s+improperly")
_PMIX_LOST_A_RANK = re.compile(r"mpi/pmix\w*: _errhandler")
_NOT_FINALISED = Cause("exit_status", "a rank ended without calling MPI_Finalize", _CORRECT)
_SIGNAL = re.compile(
    r"\] Signal: [^\n(]+\((\d+)\)|exited\s+on\s+signal\s+(\d+)|EXIT STRING: .*\(signal (\d+)\)"
    r"|KILLED BY SIGNAL: (\d+)"
)
_TASK_END = re.compile(r"srun: error: \S+: tasks? [\d,-]+: (.+?)(?: \(core dumped\))?$", re.MULTILINE)
_STEP_CANCELLED = r"\*\*\* STEP .* CANCELLED AT"
_STEP_STOPPED = re.compile(rf"Job step aborted|Terminating (StepId|job step)|{_STEP_CANCELLED}")
_SIGNALS_BY_TEXT = {signal.strsignal(number): number for number in signal.Signals}
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE)
_FROM_THE_LAUNCHER = (signal.SIGKILL, signal.SIGTERM)
_BUILT_IN_STOP = 70  # the status with which the built-in profiler ends a rank
_SIGNAL_FIXES = {
    signal.SIGKILL: "The kernel sends that when a node runs out of memory. If the log shows no other cause, "
    "raise `memory`, or put fewer ranks on each node.",
    signal.SIGILL: "The program may be built for another processor. Build it for the compute nodes.",
    signal.SIGXCPU: "Raise the limit on CPU time (`ulimit -t`), or run the study through Slurm.",
    signal.SIGXFSZ: "Raise the limit on the size of files (`ulimit -f`).",
    signal.SIGTERM: "Something outside the program sent that. Run the same command again.",
    **dict.fromkeys(_CRASHES, _CORRECT),
}


def cause_of_exit(status: int, log: str) -> Cause:
    """For a launcher that ended with a status other than 0. The earliest event is tried first."""
    of_rank = _status_of_first_rank(log)
    has_crashed = (of_rank or status) - 128 in _CRASHES
    found = _in_profiler(log) or _in_mpi(log) or (None if has_crashed else _not_started(log))
    if found:
        return found
    if of_rank is None and _OPEN_MPI_ABORTING.search(log):
        return _aborted(None)
    if of_rank is None and status - 128 in _FROM_THE_LAUNCHER and _STEP_STOPPED.search(log):
        text = "Slurm stopped the ranks: one ended without MPI_Finalize, or someone cancelled the step"
        return Cause("exit_status", text, _CORRECT)
    return _of_status(of_rank or status, log)


def cause_despite_status_0(log: str) -> Cause | None:
    """A run that was cut short has not done its work, whatever its status."""
    code = _first_group(_MPI_ABORT, log)
    if code and int(code) % 256 == 0:
        return _aborted(code)
    if stop := re.search(_STEP_CANCELLED, log):  # also what Slurm does when MPI asks it to
        cancelled = Cause("cancelled", "it was cancelled", "Run the same command again.")
        return _in_mpi(log) or (
            _NOT_FINALISED if _PMIX_LOST_A_RANK.search(log[: stop.start()]) else cancelled
        )
    if not code and _OPEN_MPI_ABORTING.search(log) and not _SIGNAL.search(log):
        return _aborted(None)
    return None


def _not_started(log: str) -> Cause | None:
    for pattern, cause in _NOT_STARTED:
        if (name := _first_group(re.compile(pattern), log)) is not None:
            return cause._replace(text=cause.text.format(name))
    return None


def _wrong_launcher(log: str) -> Cause:
    size = re.search(r"the MPI world size is \d+, but \d+ ranks were requested", log)
    symptom = size[0] if size else "MPI could not start"
    if re.search(r"^srun: ", log, re.MULTILINE):
        return Cause("launcher", f"{symptom}: srun's MPI plug-in does not fit the program", MPI_PLUGIN_FIX)
    return Cause("launcher", f"{symptom}: mpiexec does not fit the program's MPI", MPIEXEC_FIX)


def _in_profiler(log: str) -> Cause | None:
    found = next(filter(None, (profiler.failure_in_log(log) for profiler in PROFILERS.values())), None)
    return Cause("profiler", *found) if found else None


def _in_mpi(log: str) -> Cause | None:
    if code := _first_group(_MPI_ABORT, log):
        return _aborted(code)
    if _WRONG_LAUNCHER.search(log):
        return _wrong_launcher(log)
    if name := _first_group(_MPI_ERROR, log):
        call = f"MPI_{name.removeprefix('MPI_')}"
        fix = "Check the launcher and MPI with `popassess doctor`." if "Init" in call else _CORRECT
        return Cause("exit_status", f"{call} failed, and MPI stopped the program", fix)
    return _NOT_FINALISED if _NO_FINALIZE.search(log) else None


def _aborted(code: str | None) -> Cause:
    text = "the program called MPI_Abort" + (f" with error code {code}" if code else "")
    return Cause("exit_status", text, "Correct what the program reported before it, then run it again.")


def _status_of_first_rank(log: str) -> int | None:
    """As a shell would give it. The ranks that the launcher then stopped do not count."""
    stopped = _STEP_STOPPED.search(log)
    statuses = [128 + int(found[found.lastindex or 0]) for found in _SIGNAL.finditer(log)]
    for task in _TASK_END.finditer(log):
        number = _SIGNALS_BY_TEXT.get(task[1])
        if code := re.fullmatch(r"Exited with exit code (\d+)", task[1]):
            statuses.append(int(code[1]))
        elif number and not (number in _FROM_THE_LAUNCHER and stopped and stopped.start() < task.start()):
            statuses.append(128 + number)
    return min(statuses, key=lambda status: status - 128 in _FROM_THE_LAUNCHER, default=None)


def _of_status(status: int, log: str) -> Cause:
    if status in (126, 127):
        text = f"a command or library was not found, or cannot be run (exit status {status})"
        return Cause("not_found", text, _COMMAND)
    if status == _BUILT_IN_STOP and (said := re.search(r"popassess: (.+)", log)):
        text, _, fix = said[1].partition(". ")
        return Cause("profiler", f"the built-in profiler stopped the program: {text}", fix or _CORRECT)
    text = f"the program ended with exit status {status}"
    if status - 128 not in _SIGNAL_FIXES:
        return Cause("exit_status", text, _CORRECT)
    number = signal.Signals(status - 128)
    return Cause("exit_status", f"{text} ({number.name}, {signal.strsignal(number)})", _SIGNAL_FIXES[number])


def _first_group(pattern: re.Pattern[str], log: str) -> str | None:
    """The text of the group that matched, where each alternative has one."""
    found = pattern.search(log)
    return found[found.lastindex or 0] if found else None
