"""Why a Score-P run left no profile, from its folder and from the job's logs beside it."""

import re
from collections.abc import Iterable
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.record import Notice

CONFIGURATION = "scorep.cfg"
_LOG = re.compile(r"(?i).*(stdout|stderr).*|.*\.(out|err|log)")
_STATUS = re.compile(r"(?i)exit[_-]?(code|status)(\.txt)?")
_LOG_END_BYTES = 1 << 18
_MAX_LOGS = 8
_TRY_WITHOUT = "Run the program without Score-P: if it fails there too, the fault is its own."
_MORE_TIME = "Run it again with a longer time limit, and check that every rank reaches MPI_Finalize."
_CRASH = "the program crashed with a segmentation fault (signal 11)"
# Score-P's own messages come first: the signal that follows them is only their effect.
_SCOREP_MESSAGES = (
    (
        r"'USE mpi_f08' not supported",
        "this Score-P does not support Fortran's mpi_f08 module",
        "Build with `use mpi`, or use a newer Score-P.",
    ),
    (
        r"Trace buffer flush before MPP was initialized",
        "Score-P's trace buffer filled before MPI_Init, when it cannot yet be written",
        "Filter the functions that run before MPI_Init, or raise SCOREP_TOTAL_MEMORY, and run again.",
    ),
    (
        r"No free memory page available",
        "Score-P ran out of memory",
        "Raise SCOREP_TOTAL_MEMORY or filter small functions, and run again.",
    ),
    (
        r"Exit event for other than current region",
        "Score-P stopped because regions overlap or do not nest",
        "Make each manual region end inside the one around it, or filter the regions that its message names.",
    ),
    (
        r"\[Score-P\] \S*metric_(perf|papi)\S* (Error|Fatal)|initializing (Linux PERF|PAPI)",
        "a hardware counter is unavailable on this machine",
        "Remove it from SCOREP_METRIC_PERF or SCOREP_METRIC_PAPI, and run again.",
    ),
    (
        r"Can't (create|rename)( old)? experiment directory",
        "Score-P could not make its experiment directory",
        "Check that the parent of SCOREP_EXPERIMENT_DIRECTORY exists and may be written.",
    ),
    (
        r"library \(e\.g\., MPI\) hasn't been initialized",
        "the program was instrumented for MPI and never called MPI_Init, so Score-P wrote nothing",
        "Check that it got as far as MPI_Init, or instrument a program without MPI with --mpp=none.",
    ),
)
_OTHER_SCOREP_ERROR = re.compile(r"\[Score-P\] \S+ (?:Fatal|Bug\b[^:\n]{0,200}): ([^\n]{1,200})")
_JOB_MESSAGES = (
    (
        r"MPI_A(BORT|bort) was invoked|called MPI_Abort|Explicit MPI_Abort call",
        "the program called MPI_Abort",
        "Correct what the program reported before it, and run again.",
    ),
    (r"[Ss]egmentation fault", _CRASH, _TRY_WITHOUT),
    (r"DUE TO TIME LIMIT", "the job reached its time limit", _MORE_TIME),
    (r"DUE TO PREEMPTION", "the job was preempted", "Run it again."),
    (r"DUE TO NODE FAILURE", "a node of the job failed", "Run it again."),
    (r"oom[-_]kill", "the job ran out of memory and was killed", "Ask for more memory, and run again."),
    (
        r"No space left on device|Disk quota exceeded",
        "the disk or its quota was full",
        "Free some space, or record to another file system, and run again.",
    ),
    (
        r'without calling\s+"finalize"',
        "a rank ended without calling MPI_Finalize",
        "Make every rank call MPI_Finalize, and run again.",
    ),
)
# A status alone seldom tells who ended the job.
_STATUSES = {
    124: (
        "a timeout ended the job (SIGTERM): it needed longer, hung, or a rank left without MPI_Finalize",
        _MORE_TIME,
    ),
    134: ("the program or Score-P aborted (SIGABRT)", f"Read the job's error output. {_TRY_WITHOUT}"),
    137: (
        "the job was killed (SIGKILL), as at a memory or time limit or after another rank failed",
        "Read the job's output and its state in sacct, correct the cause and run again.",
    ),
    139: (_CRASH, _TRY_WITHOUT),
    143: (
        "the job was terminated (SIGTERM), as at its time limit or by scancel",
        "Look up its state in sacct, and run again.",
    ),
}
_UNFINISHED = (
    "the run is still going or did not end normally (a crash, MPI_Abort, a kill or a time limit), "
    "and Score-P writes its data only at the end",
    "Wait for the job, or read its output, correct the cause and run again.",
)
_NOT_WRITTEN = (
    "the job ended with status 0, but Score-P's data is not there",
    "Check that the folder was copied whole, and that the program ends through MPI_Finalize and exit().",
)


def explain_missing_profile(experiment: Path) -> ProfileError:
    """The error for an experiment folder that Score-P started and did not finish."""
    folders = _job_folders(experiment)
    ended_well = 0 in map(_exit_status, folders)
    causes = (_cause_in_settings(_text(experiment / CONFIGURATION)), *map(_cause_in, folders))
    cause, fix = next(filter(None, causes), _NOT_WRITTEN if ended_well else _UNFINISHED)
    return ProfileError(f"{experiment} has no profile.cubex: {cause}.", fix)


def explain_failed_job(folder: Path) -> ProfileError | None:
    """The error for a folder that holds only the logs of a job that failed; None for any other folder."""
    found = _cause_in(folder)
    return ProfileError(f"{folder} has no profile: {found[0]}.", found[1]) if found else None


def scorep_error_in(log: str) -> tuple[str, str] | None:
    """The cause and the fix, if Score-P itself ended the run."""
    return _first_match(_SCOREP_MESSAGES, log) or _other_scorep_error(log)


def notices_from_logs(experiment: Path) -> list[Notice]:
    status = next(filter(None, map(_exit_status, _job_folders(experiment))), None)
    if status is None:
        return []
    message = f"The program ended with exit status {status}, yet {experiment} is complete. Check its results."
    return [Notice(code="exit_status", message=message)]


def _job_folders(experiment: Path) -> list[Path]:
    """The experiment, and its parent if the logs there can belong to no other experiment."""
    parent = experiment.absolute().parent
    others = (entry for entry in parent.glob("*") if entry.name != experiment.name and entry.is_dir())
    return [experiment] if next(others, None) else [experiment, parent]


def _cause_in_settings(settings: str) -> tuple[str, str] | None:
    if "SCOREP_ENABLE_TRACING=true" in settings:
        return None
    if "SCOREP_ENABLE_PROFILING=false" in settings:
        return "profiling and tracing were both off", "Run again with SCOREP_ENABLE_PROFILING=true."
    if other := re.search(r"(?im)^SCOREP_PROFILING_FORMAT='?(none|tau_snapshot)", settings):
        return f"Score-P's output format was {other[1]}", "Run again without setting SCOREP_PROFILING_FORMAT."
    return None


def _cause_in(folder: Path) -> tuple[str, str] | None:
    logs = [file for file in _entries(folder) if _LOG.fullmatch(file.name)]
    text = "\n".join(map(_text, logs)) if len(logs) <= _MAX_LOGS else ""
    return (
        scorep_error_in(text) or _first_match(_JOB_MESSAGES, text) or _STATUSES.get(_exit_status(folder) or 0)
    )


def _first_match(messages: Iterable[tuple[str, str, str]], text: str) -> tuple[str, str] | None:
    return next(((cause, fix) for pattern, cause, fix in messages if re.search(pattern, text)), None)


def _other_scorep_error(text: str) -> tuple[str, str] | None:
    found = _OTHER_SCOREP_ERROR.search(text)
    fix = "Correct what Score-P reports, or use the built-in profiler."
    return (f"Score-P stopped the program with {found[1].strip()!r}", fix) if found else None


def _exit_status(folder: Path) -> int | None:
    texts = (_text(file).strip() for file in _entries(folder) if _STATUS.fullmatch(file.name))
    return next((int(text) for text in texts if re.fullmatch(r"[0-9]{1,3}", text)), None)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.glob("*"))  # unlike iterdir, this is empty for a folder that may not be listed


def _text(file: Path) -> str:
    """The start and the end of a log. Logs only add detail, so one that cannot be read is empty."""
    try:
        if not file.is_file():
            return ""
        with file.open("rb") as log:
            start = log.read(_LOG_END_BYTES)
            log.seek(max(len(start), file.stat().st_size - _LOG_END_BYTES))
            return (start + log.read(_LOG_END_BYTES)).decode("utf-8", "replace")
    except OSError:
        return ""
