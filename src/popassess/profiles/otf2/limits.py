"""How large a trace may be."""

from popassess.core.errors import ProfileError
from popassess.profiles.cube.limits import DamageError

EVENTS = 500_000_000
LOCATIONS = 200_000
DEFINITION_BYTES = 1 << 30  # of one .def file
ANCHOR_BYTES = 1 << 20


class UnreadableError(DamageError):
    """A sound trace that is past a limit or of a kind that is not read. The arguments are cause and fix."""

    def error(self, file: object) -> ProfileError:
        return ProfileError(f"{file} {self.args[0]}.", self.args[1])


def past_limit(limit: int, what: str) -> UnreadableError:
    return UnreadableError(
        f"is past a limit: it has more than {limit:,} {what}",
        "Record a smaller trace, with a Score-P filter or fewer time steps.",
    )


def require_within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise past_limit(limit, what)
