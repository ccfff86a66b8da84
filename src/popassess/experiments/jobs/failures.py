"""Why a job that has ended failed, from the scheduler's word, the job's own record and its log."""

import re
import signal
from collections.abc import Mapping

from popassess.core.errors import MAKE_ROOM
from popassess.experiments.attempt_folder import AttemptFolder, end_of, last_lines
from popassess.experiments.fields import clock
from popassess.experiments.jobs.disk_space import COMPLAINT
from popassess.experiments.jobs.watched import Watched
from popassess.experiments.schedulers.base import State
from popassess.experiments.state.journal import Failure

_AGAIN = "Run the same command again."
_BY_STATE = {
    State.TIMEOUT: ("it reached its time limit of {limit}", "Raise `time_limit`, or use a smaller case."),
    State.OUT_OF_MEMORY: ("it ran out of memory", "Raise `memory`, or put fewer ranks on each node."),
    State.NODE_FAILURE: ("a node failed", _AGAIN),
    State.PREEMPTED: ("it was preempted", "Run the same command again, or choose another `qos`."),
    State.REQUEUED: ("the scheduler started it a second time", _AGAIN),
    State.CANCELLED: ("it was cancelled", _AGAIN),
}
# For a job that Slurm has forgotten, or whose step alone was killed.
_IN_LOG = {
    State.TIMEOUT: r"\*\*\* (JOB|STEP) .* DUE TO TIME LIMIT",
    State.NODE_FAILURE: r"\*\*\* (JOB|STEP) .* DUE TO NODE FAILURE|srun: error: Node failure",
    State.PREEMPTED: r"\*\*\* (JOB|STEP) .* DUE TO PREEMPTION",
    State.REQUEUED: r"\*\*\* (JOB|STEP) .* DUE TO JOB REQUEUE",
    State.OUT_OF_MEMORY: r"oom[-_]kill|: Out Of Memory|[Ee]xceeded (job |step )?memory limit|std::bad_alloc",
    State.CANCELLED: r"\*\*\* JOB .* CANCELLED AT",
}
_GAVE_UP = {
    "modules": ("a module could not be loaded", "Check `modules` with `popassess doctor`."),
    "setup": ("the `setup` lines failed", "Try them in a shell on a compute node."),
    "staging": ("an input could not be copied", "Check that compute nodes can read `inputs`."),
}


def has_ended(facts: Mapping[str, str]) -> bool:
    return "ended" in facts


def job_failure(folder: AttemptFolder, state: State | None, limit_s: int, watched: Watched) -> Failure | None:
    """`state` is None for a job that the scheduler does not know."""
    facts, log = folder.facts(), end_of(folder.log)
    succeeded = facts.get("exit_status") == "0"
    # A program may answer SIGTERM by stopping early with status 0, so the scheduler's word comes first.
    if state in (None, State.EXITED, State.CANCELLED):
        state = _state_in_log(log, succeeded) or state
    if state is None and not succeeded and folder.is_cancelled:
        state = State.CANCELLED
    if state in _BY_STATE:
        code, (cause, fix) = str(state), _BY_STATE[state]
        cause = cause.format(limit=clock(limit_s))
    elif "disk_full" in facts or (not succeeded and COMPLAINT.search(log)):
        # Even with status 0: a program that could not write has not done the same work.
        code, cause, fix = "disk_full", "its disk was full, or its quota used up", MAKE_ROOM
    elif found := _changed(facts, watched) or (None if succeeded else _unfinished(facts, state)):
        code, cause, fix = found
    else:
        return None
    return Failure(code=code, cause=cause, fix=fix, log_tail=last_lines(log))


def _state_in_log(log: str, succeeded: bool) -> State | None:
    for state, pattern in _IN_LOG.items():
        if re.search(pattern, log) and not (succeeded and state is State.OUT_OF_MEMORY):
            return state
    # srun also cancels a step when one rank fails, so this says something only about a good exit.
    return State.CANCELLED if succeeded and re.search(r"\*\*\* STEP .* CANCELLED AT", log) else None


def _changed(facts: Mapping[str, str], watched: Watched) -> tuple[str, str, str] | None:
    paths = [path for n, path in enumerate(watched.fixed) if facts.get("gave_up") == f"changed:{n}"]
    paths += [
        path
        for path, digest in watched.arguments.items()
        if f"differs:{digest}" in facts and facts.get(f"wrote:{digest}") == ""
    ]
    if not paths:
        return None
    return (
        "changed",
        f"{paths[0]} changed after the study started, or the compute node cannot read it",
        "Run the same command again to measure the new file at every point, or put the old one back.",
    )


def _unfinished(facts: Mapping[str, str], state: State | None) -> tuple[str, str, str]:
    if facts.get("gave_up") in _GAVE_UP:
        return (facts["gave_up"], *_GAVE_UP[facts["gave_up"]])
    if facts.get("exit_status", "").isdecimal():  # a full disk can cut a line short
        return _bad_exit(int(facts["exit_status"]))
    if "started_again" in facts:
        return (str(State.REQUEUED), *_BY_STATE[State.REQUEUED])
    if state is None and not has_ended(facts):
        return "lost", "the scheduler no longer knows the job, and the job recorded no end", _AGAIN
    if "began" not in facts:
        return (
            "not_started",
            "its script never ran, or could record nothing",
            "Check that the study folder has room, and that compute nodes can write to it.",
        )
    return "killed", "its script was stopped before the program ended", _AGAIN


def _bad_exit(status: int) -> tuple[str, str, str]:
    if status in (126, 127):
        return (
            "not_found",
            f"a command or library was not found, or cannot be run (exit status {status})",
            "Check `command`, `modules` and the site's launcher with `popassess doctor`.",
        )
    cause = f"the program ended with exit status {status}"
    if status - 128 in (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE):
        cause += f" ({signal.Signals(status - 128).name})"
    if status - 128 == signal.SIGKILL:
        cause += ", as it does when the kernel finds itself out of memory"
    return "exit_status", cause, "Correct what the log shows, then run the same command again."


def pattern_failure(folder: AttemptFolder, pattern: str, file_name: str) -> Failure | None:
    path = folder.path / file_name if file_name else folder.log
    search = re.compile(pattern).search
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            if any(search(line) for line in iter(lambda: file.readline(100_000), "")):
                return None
    return Failure(
        code="success_pattern",
        cause=f"no line of {path.name} matches the success pattern {pattern!r}",
        fix="Check the program's output, or correct `success_pattern`.",
        log_tail=last_lines(end_of(folder.log)),
    )


def describe(title: str, failure: Failure, folder: AttemptFolder) -> str:
    lines = [f"{title} failed: {failure.cause.rstrip('.')}."]
    if failure.log_tail:
        lines += [f"The end of {folder.log}:", *(f"    {line}" for line in failure.log_tail.splitlines())]
    else:
        lines.append(
            f"Its log is {folder.log}." if folder.log.exists() else f"Its script is {folder.script}."
        )
    return "\n".join(lines)
