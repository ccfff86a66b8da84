"""Adding to a job's failure where its ranks stood."""

import os
from functools import lru_cache
from pathlib import Path

from popassess.core.explanation import Explanation
from popassess.experiments.attempt_folder import AttemptFolder
from popassess.experiments.profilers.builtin import RECORDING
from popassess.experiments.schedulers.base import State
from popassess.experiments.state.journal import Failure
from popassess.profiles.builtin.hangs import explain_recording
from popassess.support.masking import find_secrets

# The other failures have a cause outside the program.
EXPLAINED = (State.TIMEOUT, State.CANCELLED, State.OUT_OF_MEMORY, "exit_status", "killed", "lost", "profile")
_MORE_TIME = "Correct the program at these lines, and run it again. More time would not help."
_LOOP = "If the code that the others wait for should have ended, look for an endless loop there. If not: "


def explained(failure: Failure, explanation: Explanation | None) -> Failure:
    if not explanation:
        return failure
    fix, has_timed_out = failure.fix, failure.code == State.TIMEOUT
    if explanation.kind == "deadlock" or (explanation.kind == "crash" and has_timed_out):
        fix = _MORE_TIME
    elif explanation.kind == "held_up" and has_timed_out:
        fix = f"{_LOOP}{fix[0].lower()}{fix[1:]}"
    cause = f"{failure.cause.rstrip('.')}.\n{explanation.text}"
    return failure.model_copy(update={"cause": cause, "fix": fix})


def where_it_stood(folder: AttemptFolder) -> str:
    """For a job that has been stopped, and that no `popassess run` has judged. Empty if nothing is known."""
    recording = folder.path / RECORDING
    if not recording.is_dir():
        return ""
    return folder.mask(_text(recording, recording.stat().st_mtime_ns), find_secrets(os.environ))


@lru_cache(maxsize=256)
def _text(recording: Path, changed_at: int) -> str:
    """The portal asks again every few seconds."""
    explanation = explain_recording(recording)
    return explanation.text if explanation else ""
