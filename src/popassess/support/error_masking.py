"""Keeps passwords and tokens out of errors that are stored and shown to all staff."""

import os
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from popassess.core.errors import PopassessError
from popassess.support.masking import find_secrets, mask_secrets

_secrets: ContextVar[frozenset[str]] = ContextVar("secrets", default=frozenset())


def known_secrets() -> set[str]:
    """Those of the study under way, and those of the service."""
    return {*_secrets.get(), *find_secrets(os.environ)}


@contextmanager
def masked_errors(secrets: Iterable[str] = ()) -> Iterator[None]:
    """Mask each error that leaves the block. The blocks inside it know `secrets` too."""
    token = _secrets.set(_secrets.get().union(secrets))
    try:
        yield
    except Exception as error:
        known = known_secrets()
        logged = "".join(traceback.format_exception(error))  # with its causes, as a log would show it
        if mask_secrets(logged, known) == logged:
            raise
        if isinstance(error, PopassessError):
            error.args = error.cause, error.fix = (
                mask_secrets(error.cause, known),
                mask_secrets(error.fix, known),
            )
            raise error from None
        text = mask_secrets(f"{type(error).__name__}: {error}", known)
        raise PopassessError(text).with_traceback(error.__traceback__) from None
    finally:
        _secrets.reset(token)
