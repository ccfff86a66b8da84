"""A recorded failure, made fit to show. A program may echo the tokens that it was given."""

import os

from popassess.experiments.attempt_folder import AttemptFolder
from popassess.experiments.state.journal import Failure
from popassess.support.masking import find_secrets


def masked_failure(failure: Failure, folder: AttemptFolder) -> Failure:
    """The first release recorded failures as they came. A job also inherits this shell's secrets."""
    inherited = find_secrets(os.environ)
    texts = {"cause": failure.cause, "fix": failure.fix, "log_tail": failure.log_tail}
    return failure.model_copy(update={name: folder.mask(text, inherited) for name, text in texts.items()})
