"""The accounts of those who may use the portal, and their sessions."""

import hashlib
import re
import secrets
from contextlib import suppress
from datetime import timedelta

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import delete, insert, or_, select, update

from popassess.core.errors import InputError
from popassess.core.record import Record
from popassess.history.database import Database
from popassess.history.tables import now, sessions, staff

SESSION_LIFETIME = timedelta(hours=12)
MAX_FAILED_LOGINS = 5  # after so many wrong passwords, one attempt is allowed in each LOGIN_PAUSE
LOGIN_PAUSE = timedelta(minutes=1)
MIN_PASSWORD_LENGTH = 10
_NAME = re.compile(r"\w[\w.@+\\-]{0,99}")
_hasher = PasswordHasher()


class Account(Record):
    name: str
    full_name: str = ""
    disabled: bool = False
    has_password: bool = False

    @property
    def signer(self) -> str:
        return self.full_name or self.name


_ACCOUNTS = select(
    staff.c.name,
    staff.c.full_name,
    staff.c.disabled,
    staff.c.password_hash.is_not(None).label("has_password"),
)


def account_name(typed: str) -> str | None:
    """The name as it is stored, or None if no account can have it."""
    name = typed.strip().lower()
    return name if _NAME.fullmatch(name) else None


class Staff:
    def __init__(self, database: Database) -> None:
        self._database = database

    def accounts(self) -> list[Account]:
        return self._database.records(Account, _ACCOUNTS.order_by(staff.c.name))

    def find(self, name: str) -> Account | None:
        found = self._database.records(Account, _ACCOUNTS.where(staff.c.name == account_name(name)))
        return next(iter(found), None)

    def save(
        self, name: str, *, full_name: str | None = None, password: str | None = None, disabled: bool = False
    ) -> None:
        """Create an account or change it. A new password, or disabling it, ends its sessions."""
        if not (stored := account_name(name)):
            raise InputError(f"{name!r} cannot be an account's name.", "Use letters, digits and . @ + - _.")
        changes: dict[str, object] = {"disabled": disabled, "failed_logins": 0}
        if full_name is not None:
            changes["full_name"] = " ".join(full_name.split())
        if password is not None:
            if len(password) < MIN_PASSWORD_LENGTH:
                raise InputError(f"A password needs at least {MIN_PASSWORD_LENGTH} characters.")
            changes["password_hash"] = _hasher.hash(password)
        with self._database.writing() as connection:
            self._database.insert_new(connection, staff, name=stored, **({"full_name": ""} | changes))
            connection.execute(update(staff).where(staff.c.name == stored).values(changes))
            if disabled or password is not None:
                connection.execute(delete(sessions).where(sessions.c.name == stored))

    def log_in(self, name: str, password: str) -> str | None:
        """A new session's token, or None. The answer and its delay do not tell why."""
        account = staff.c.name == account_name(name)
        allowed = or_(
            staff.c.failed_logins < MAX_FAILED_LOGINS, staff.c.last_failure_at < now() - LOGIN_PAUSE
        )
        # The attempt is counted before it is checked, so that attempts in parallel gain nothing.
        attempt = update(staff).where(account, ~staff.c.disabled, allowed)
        counted = attempt.values(failed_logins=staff.c.failed_logins + 1, last_failure_at=now())
        with self._database.writing() as connection:
            may_try = connection.execute(counted).rowcount > 0
            stored = connection.scalar(select(staff.c.password_hash).where(account)) if may_try else None
        if not _matches(stored, password):
            return None
        token = secrets.token_urlsafe(32)
        session = {"token_sha256": _digest(token), "name": account_name(name)}
        with self._database.writing() as connection:
            connection.execute(update(staff).where(account).values(failed_logins=0))
            connection.execute(delete(sessions).where(sessions.c.expires_at < now()))
            connection.execute(insert(sessions).values(**session, expires_at=now() + SESSION_LIFETIME))
        return token

    def session(self, token: str) -> Account | None:
        live = sessions.c.token_sha256 == _digest(token), sessions.c.expires_at > now(), ~staff.c.disabled
        return next(iter(self._database.records(Account, _ACCOUNTS.join(sessions).where(*live))), None)

    def log_out(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute(delete(sessions).where(sessions.c.token_sha256 == _digest(token)))


def _matches(stored: str | None, password: str) -> bool:
    if stored is None:
        _hasher.hash(password)  # takes as long as a check
        return False
    with suppress(VerificationError, InvalidHashError):
        return _hasher.verify(stored, password)
    return False


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
