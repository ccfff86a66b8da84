"""Why a trace cannot be replayed."""

from popassess.core.errors import ProfileError
from popassess.core.trace import Trace


def replay_error(trace: Trace, reason: str) -> ProfileError:
    return ProfileError(f"{trace.source} cannot be replayed: {reason}.")
