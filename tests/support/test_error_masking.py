import traceback

import pytest

from popassess.core.errors import InputError, PopassessError
from popassess.support.error_masking import masked_errors


def logged(error):
    return "".join(traceback.format_exception(error))


def test_our_errors_keep_their_type_and_lose_a_cause_that_holds_a_secret():
    secret = "tok-5f3a9c1e"
    error = InputError(f"{secret} was refused.", "Renew it.")
    with pytest.raises(InputError) as caught, masked_errors([secret]), masked_errors():
        raise error from OSError(secret)
    assert (caught.value.cause, caught.value.fix) == ("*** was refused.", "Renew it.")
    assert secret not in logged(caught.value)


def test_other_errors_are_replaced_only_if_they_hold_a_secret(monkeypatch):
    secret = "hunter2222"
    monkeypatch.setenv("POPASSESS_SMTP_PASSWORD", secret)
    with pytest.raises(PopassessError, match=r"KeyError: '\*\*\*'") as caught, masked_errors():
        raise KeyError(secret)
    assert secret not in logged(caught.value)
    with pytest.raises(KeyError), masked_errors():
        raise KeyError("mesh")
