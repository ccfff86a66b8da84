from datetime import timedelta

import pytest
from argon2 import PasswordHasher, profiles
from sqlalchemy import select

from popassess.core.errors import InputError
from popassess.history import staff, tables

PASSWORD = "correct horse battery"


@pytest.fixture
def accounts(history, monkeypatch):
    monkeypatch.setattr(staff, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
    history.staff.save("Ada", full_name="Ada L", password=PASSWORD)
    return history.staff


def later(monkeypatch, wait):
    monkeypatch.setattr(staff, "now", lambda: tables.now() + wait + timedelta(seconds=1))


def test_neither_a_password_nor_a_token_is_stored(accounts, history):
    token = accounts.log_in(" ADA ", PASSWORD)
    assert accounts.session(token).signer == "Ada L"
    with history.database.reading() as connection:
        stored = str(connection.execute(select(tables.staff, tables.sessions).join(tables.sessions)).all())
    assert "$argon2id$" in stored
    assert PASSWORD not in stored
    assert token not in stored


@pytest.mark.parametrize("end", ["log out", "password", "disable", "time"])
def test_a_session_ends(accounts, monkeypatch, end):
    token = accounts.log_in("ada", PASSWORD)
    {
        "log out": lambda: accounts.log_out(token),
        "password": lambda: accounts.save("ada", password="another long one"),
        "disable": lambda: accounts.save("ada", disabled=True),
        "time": lambda: later(monkeypatch, staff.SESSION_LIFETIME),
    }[end]()
    assert accounts.session(token) is None


def test_wrong_passwords_slow_an_account_down(accounts, monkeypatch):
    assert not any(accounts.log_in("ada", "wrong") for _ in range(staff.MAX_FAILED_LOGINS))
    assert accounts.log_in("ada", PASSWORD) is None
    later(monkeypatch, staff.LOGIN_PAUSE)
    assert accounts.log_in("ada", PASSWORD)


def test_only_an_enabled_account_with_a_password_logs_in(accounts):
    accounts.save("proxied")
    accounts.save("ada", disabled=True)
    assert not any(
        accounts.log_in(name, word) for name in ("proxied", "ada", "x\0") for word in ("", PASSWORD)
    )
    with pytest.raises(InputError, match="at least 10"):
        accounts.save("ada", password="short")
