"""Why a job that has ended failed, from the scheduler's word, the job's own record and its log."""

import re
from collections.abc import Mapping

from popassess.core.errors import MAKE_ROOM
from popassess.experiments.attempt_folder import AttemptFolder, end_of, last_lines
from popassess.experiments.fields import clock
from popassess.experiments.jobs.disk_space import COMPLAINT
from popassess.experiments.jobs.exit_causes import Cause, cause_despite_status_0, cause_of_exit
from popassess.experiments.jobs.watched import Watched
from popassess.experiments.schedulers.base import State
from popassess.experiments.state.journal import Failure

_AGAIN = "Run the same command again."
_MAX_LOG_BYTES = 2_000_000  # the first rank's complaint comes before those of all the others
_BY_STATE = {
    State.TIMEOUT: ("it reached its time limit of {limit}", "Raise `time_limit`, or use a smaller case."),
    State.DEADLINE: ("it could not start in time for its deadline", "Move `--deadline`, or remove it."),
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
    State.OUT_OF_MEMORY: r"\boom[-_]kill|: Out Of Memory|[Ee]xceeded (job |step )?memory limit"
    r"|std::bad_alloc|Allocation would exceed memory limit|insufficient virtual memory"
    r"|Error allocating \d+ bytes|\n(numpy\S*Array)?MemoryError\b",
    State.CANCELLED: r"\*\*\* JOB .* CANCELLED AT",
}
_GAVE_UP = {
    "modules": ("a module could not be loaded", "Check `modules` with `popassess doctor`."),
    "setup": ("the `setup` lines failed", "Try them in a shell on a compute node."),
    "staging": ("an input could not be copied", "Check that compute nodes can read `inputs`."),
}
# By what sbatch says when it refuses a job, or squeue when it never starts one. The first match counts.
_REFUSAL_FIXES = {
    r"inactive or drain": "Wait until `sinfo` shows the partition as up, or choose another `partition`.",
    r"(QOS|Assoc)(Max|Min|Grp)|QOS policy": "Compare the size and `time_limit` with the limits of "
    "`qos` and `account`, which `sacctmgr show qos` and `sacctmgr show associations` list.",
    r"[Ii]nvalid account": "Set `account` to one that `sacctmgr show associations user=$USER` lists.",
    r"[Ii]nvalid qos": "Set `qos` to one that `sacctmgr show associations user=$USER` lists.",
    r"[Ii]nvalid partition|default partition": "Set `partition` to one that `sinfo` lists.",
    r"[Rr]eservation": "Set `reservation` to one that `scontrol show reservation` lists.",
    r"feature|BadConstraints": "Compare `constraint` with the features that `sinfo -o '%P %f'` lists.",
    r"[Mm]emory|--mem|MaxMem": "Compare `memory` with what `sinfo -e -o '%P %m'` shows, in megabytes.",
    r"gres": "Compare the point's GPUs with what `sinfo -e -o '%P %G'` shows.",
    r"(unrecognized|invalid) option|is ambiguous|Dependency": "Correct `sbatch_options`.",
    r"node configuration|More processors": "Compare the point's size, `memory` and `constraint` with the "
    "nodes in `sinfo -e -o '%P %D %X %Y %m %f'`. `cores_per_node` is sockets times cores, without "
    "hardware threads.",
}
_REFUSAL_FIX = "Compare the point's size, `time_limit`, `partition` and `account` with what `sinfo` allows."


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
    elif found := _changed(facts, watched) or _ending(facts, state, end_of(folder.log, _MAX_LOG_BYTES)):
        code, cause, fix = found
    else:
        return None
    return Failure(code=code, cause=cause, fix=fix, log_tail=last_lines(log))


def suspension(folder: AttemptFolder) -> Failure | None:
    """The clocks of a profile go on while its ranks stand still, so a run that was suspended is no result."""
    if "suspended" not in folder.facts() and not folder.private("suspended").exists():
        return None
    return Failure(
        code=State.SUSPENDED,
        cause="it was suspended while it ran, so its times are too long",
        fix="Run the same command again, or choose a `partition` or `qos` whose jobs are not suspended.",
    )


def refusal(code: str, cause: str) -> Failure:
    """For a job that Slurm rejected or will never start. `cause` holds Slurm's own words."""
    fixes = (fix for pattern, fix in _REFUSAL_FIXES.items() if re.search(pattern, cause))
    return Failure(code=code, cause=cause, fix=next(fixes, _REFUSAL_FIX))


def _state_in_log(log: str, succeeded: bool) -> State | None:
    for state, pattern in _IN_LOG.items():
        if re.search(pattern, log) and not (succeeded and state is State.OUT_OF_MEMORY):
            return state
    return None


def _changed(facts: Mapping[str, str], watched: Watched) -> Cause | None:
    paths = [path for n, path in enumerate(watched.fixed) if facts.get("gave_up") == f"changed:{n}"]
    paths += [
        path
        for path, digest in watched.arguments.items()
        if f"differs:{digest}" in facts and facts.get(f"wrote:{digest}") == ""
    ]
    if not paths:
        return None
    return Cause(
        "changed",
        f"{paths[0]} changed after the study started, or the compute node cannot read it",
        "Run the same command again to measure the new file at every point, or put the old one back.",
    )


def _ending(facts: Mapping[str, str], state: State | None, log: str) -> Cause | None:
    if facts.get("exit_status") == "0":
        return cause_despite_status_0(log)
    if facts.get("gave_up") in _GAVE_UP:
        return Cause(facts["gave_up"], *_GAVE_UP[facts["gave_up"]])
    if facts.get("exit_status", "").isdecimal():  # a full disk can cut a line short
        return cause_of_exit(int(facts["exit_status"]), log)
    return _unfinished(facts, state)


def _unfinished(facts: Mapping[str, str], state: State | None) -> Cause:
    if "started_again" in facts:
        return Cause(State.REQUEUED, *_BY_STATE[State.REQUEUED])
    if state is None and not has_ended(facts):
        return Cause("lost", "the scheduler no longer knows the job, and the job recorded no end", _AGAIN)
    if "began" not in facts:
        return Cause(
            "not_started",
            "its script never ran, or could record nothing",
            "Check that the study folder has room, and that compute nodes can write to it.",
        )
    return Cause("killed", "its script was stopped before the program ended", _AGAIN)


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
