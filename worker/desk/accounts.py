"""Moderators' accounts and logins. The database holds no password and no usable token."""

import re
import secrets
import threading
import unicodedata
from functools import cache
from hashlib import sha256

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, delete, select

from features.errors import FlaglineError
from worker.desk.storage.database import Database, insert, upsert
from worker.desk.storage.tables import accounts, login_attempts, logins

PASSWORD_CHARS = range(10, 1025)
ATTEMPT_SECONDS = 900
# Strangers who guess at one name should not lock its owner out at once, hence three limits.
MAX_FAILURES = 5
MAX_FAILURES_BY_NAME = 25
MAX_FAILURES_BY_ADDRESS = 50

_HASHER = PasswordHasher()
_HASHING = threading.Semaphore(2)  # each takes 64 MiB


class TooManyAttemptsError(Exception):
    pass


def add(database: Database, name: str, password: str) -> None:
    name = _plain(name)
    if not re.fullmatch(r"\w[\w.@+-]{0,63}", name):
        raise FlaglineError("a name has up to 64 letters, digits and . @ + - _, with no spaces")
    password_hash = _hash(password)
    with database.write() as db:
        if name in names(db):
            raise FlaglineError(
                f"{name} has an account; `flagline desk password` sets its password"
            )
        insert(db, accounts, [{"name": name, "password_hash": password_hash}])


def set_password(database: Database, name: str, password: str) -> None:
    """Also logs the moderator out, and lifts the limit on their attempts."""
    name, password_hash = _plain(name), _hash(password)
    with database.write() as db:
        _log_out_everywhere(db, name)
        upsert(db, accounts, [{"name": name, "password_hash": password_hash}])
        db.execute(delete(login_attempts).where(login_attempts.c.name_digest == _digest(name)))


def remove(database: Database, name: str) -> None:
    name = _plain(name)
    with database.write() as db:
        _log_out_everywhere(db, name)
        db.execute(delete(accounts).where(accounts.c.name == name))


def names(db: Connection) -> list[str]:
    return list(db.scalars(select(accounts.c.name).order_by(accounts.c.name)))


def log_in(
    database: Database, name: str, password: str, address: str, now: float, seconds: float
) -> str | None:
    """A new login's token, or `None` for a wrong name or password, which take equally long."""
    name = _plain(name)
    its_hash = select(accounts.c.password_hash).where(accounts.c.name == name)
    with database.write() as db:
        # Counted before the check, or attempts that are made at once would all pass the limit.
        _count_attempt(db, _digest(name), address, now)
        known = db.scalar(its_hash)
    try:
        with _HASHING:
            _HASHER.verify(known or _nobodys_hash(), unicodedata.normalize("NFKC", password))
    except VerificationError:
        return None
    token = secrets.token_urlsafe(32)
    with database.write() as db:
        if db.scalar(its_hash) != known:
            return None
        mine = (login_attempts.c.name_digest == _digest(name), login_attempts.c.address == address)
        db.execute(delete(login_attempts).where(*mine))
        db.execute(delete(logins).where(logins.c.expires_at <= now))
        login = {"token_digest": _digest(token), "name": name, "expires_at": now + seconds}
        insert(db, logins, [login])
    return token


def logged_in(db: Connection, token: str, now: float) -> str | None:
    is_valid = (logins.c.token_digest == _digest(token)) & (logins.c.expires_at > now)
    name: str | None = db.scalar(select(logins.c.name).where(is_valid))
    return name


def log_out(db: Connection, token: str) -> None:
    db.execute(delete(logins).where(logins.c.token_digest == _digest(token)))


def _count_attempt(db: Connection, name_digest: str, address: str, now: float) -> None:
    attempts = login_attempts.c
    db.execute(delete(login_attempts).where(attempts.attempted_at <= now - ATTEMPT_SECONDS))
    same_name, same_address = attempts.name_digest == name_digest, attempts.address == address
    failures = db.execute(select(same_name, same_address).where(same_name | same_address)).all()
    if (
        sum(all(row) for row in failures) >= MAX_FAILURES
        or sum(row[0] for row in failures) >= MAX_FAILURES_BY_NAME
        or sum(row[1] for row in failures) >= MAX_FAILURES_BY_ADDRESS
    ):
        raise TooManyAttemptsError
    attempt = {"name_digest": name_digest, "address": address, "attempted_at": now}
    insert(db, login_attempts, [attempt])


def _log_out_everywhere(db: Connection, name: str) -> None:
    if name not in names(db):
        raise FlaglineError(f"there is no account named {name}; `flagline desk users` lists them")
    db.execute(delete(logins).where(logins.c.name == name))


def _hash(password: str) -> str:
    if len(password) not in PASSWORD_CHARS:
        raise FlaglineError(
            f"a password has {PASSWORD_CHARS[0]} to {PASSWORD_CHARS[-1]:,} characters"
        )
    return _HASHER.hash(unicodedata.normalize("NFKC", password))


@cache
def _nobodys_hash() -> str:
    return _HASHER.hash(secrets.token_bytes())


def _plain(name: str) -> str:
    """Phones capitalise a name's first letter, and add a space after it."""
    return unicodedata.normalize("NFKC", name).strip().lower()


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
