"""Errors that are shown to the user as one message, without a traceback."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
MAKE_ROOM = "Free some space, and give the same command again. Earlier results are kept."


class PopassessError(Exception):
    """Work failed. `cause` names the file and what is wrong with it; `fix` says what to do next."""

    exit_status = 1

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)  # both in `args`, so that the error survives pickling
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}" if self.fix else self.cause


class InputError(PopassessError):
    """A file, option or name that the user gave cannot be used."""

    exit_status = 2


class ProfileError(InputError):
    """A profile or trace is missing, damaged, past a limit or of an unknown kind."""
