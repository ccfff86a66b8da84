"""Why a Score-P run left no profile, from its folder and from the job's logs beside it."""

import re
from pathlib import Path

from popassess.core.errors import ProfileError
from popassess.core.record import Notice

CONFIGURATION = "scorep.cfg"
_LOG = re.compile(r"(?i).*(stdout|stderr).*|.*\.(out|err|log)")
_STATUS = re.compile(r"(?i)exit[_-]?(code|status)(\.txt)?")
_LOG_END_BYTES = 1 << 18
_MAX_LOGS = 8
_MEND_PROGRAM = "Make the program end normally without Score-P, then run it again."
_MORE_TIME = "Run it again with a longer time limit, and check that every rank reaches MPI_Finalize."
# Score-P's own messages come first: the signal that follows them is only their effect.
_MESSAGES = (
    (
        r"'USE mpi_f08' not supported",
        "this Score-P does not support Fortran's mpi_f08 module",
        "Build with `use mpi`, or use a newer Score-P.",
    ),
    (
        r"No free memory page available",
        "Score-P ran out of memory",
        "Raise SCOREP_TOTAL_MEMORY or filter small functions, and run again.",
    ),
    (
        r"\[Score-P\].*Error.*(PERF|PAPI)",
        "a hardware counter is unavailable on this machine",
        "Remove it from SCOREP_METRIC_PERF or SCOREP_METRIC_PAPI, and run again.",
    ),
    (r"MPI_A(BORT|bort) was invoked|called MPI_Abort", "the program called MPI_Abort", _MEND_PROGRAM),
    (r"[Ss]egmentation fault", "the program crashed with a segmentation fault (signal 11)", _MEND_PROGRAM),
    (r"DUE TO TIME LIMIT", "the job reached its time limit", _MORE_TIME),
    (r"oom[-_]kill", "the job ran out of memory and was killed", "Ask for more memory, and run again."),
    (r'without calling\s+"finalize"', "a rank ended without calling MPI_Finalize", _MEND_PROGRAM),
)
_STATUSES = {
    124: ("a timeout ended the job (SIGTERM): it hung, or a rank left without MPI_Finalize", _MORE_TIME),
    134: ("the program aborted (SIGABRT)", _MEND_PROGRAM),
    137: ("the job was killed (SIGKILL)", "Check its memory and time limits, and run again."),
    139: ("the program crashed with a segmentation fault (signal 11)", _MEND_PROGRAM),
    143: ("the job was terminated (SIGTERM)", _MORE_TIME),
}
_UNFINISHED = (
    "the run did not end normally (a crash, MPI_Abort, a kill or a time limit), "
    "and Score-P writes its data only at the end",
    "Read the job's output, mend the cause and run again.",
)


def explain_missing_profile(experiment: Path) -> ProfileError:
    """The error for an experiment folder that Score-P started and did not finish."""
    settings = _text(experiment / CONFIGURATION)
    if all(f"SCOREP_ENABLE_{mode}=false" in settings for mode in ("PROFILING", "TRACING")):
        cause, fix = "profiling and tracing were both off", "Run again with SCOREP_ENABLE_PROFILING=true."
    else:
        cause, fix = next(filter(None, map(_cause_in, _job_folders(experiment))), _UNFINISHED)
    return ProfileError(f"{experiment} has no profile.cubex: {cause}.", fix)


def explain_failed_job(folder: Path) -> ProfileError | None:
    """The error for a folder that holds only the logs of a job that failed; None for any other folder."""
    found = _cause_in(folder)
    return ProfileError(f"{folder} has no profile: {found[0]}.", found[1]) if found else None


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


def _cause_in(folder: Path) -> tuple[str, str] | None:
    logs = [file for file in _entries(folder) if _LOG.fullmatch(file.name)]
    text = "\n".join(map(_text, logs)) if len(logs) <= _MAX_LOGS else ""
    stated = ((cause, fix) for pattern, cause, fix in _MESSAGES if re.search(pattern, text))
    return next(stated, _STATUSES.get(_exit_status(folder) or 0))


def _exit_status(folder: Path) -> int | None:
    texts = (_text(file).strip() for file in _entries(folder) if _STATUS.fullmatch(file.name))
    return next((int(text) for text in texts if re.fullmatch(r"[0-9]{1,3}", text)), None)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.glob("*"))  # unlike iterdir, this is empty for a folder that may not be listed


def _text(file: Path) -> str:
    """The end of a log. Logs only add detail, so one that cannot be read is empty."""
    try:
        if not file.is_file():
            return ""
        with file.open("rb") as log:
            log.seek(max(0, file.stat().st_size - _LOG_END_BYTES))
            return log.read().decode("utf-8", "replace")
    except OSError:
        return ""
