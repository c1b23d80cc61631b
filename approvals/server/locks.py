"""Locks that die with their process: a file lock beside SQLite, and advisory locks in PostgreSQL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection
from django.utils.crypto import salted_hmac
from filelock import FileLock, Timeout

from console.postgresql import Connection

# The first half of each advisory lock's key. Every release must use the same ones.
_MIGRATING = 0x41430001
_SERVING = 0x41430002
_SECRET_KEY = 0x41430003
_PATIENCE_SECONDS = 2  # The server takes this long to notice that a crashed holder is gone.


def _connect() -> psycopg.Connection[Any]:
    """Make a connection outside the pool, whose locks last exactly as long as it does."""
    try:
        return Connection.connect(**connection.get_connection_params(), autocommit=True)
    except psycopg.Error as error:
        raise CommandError(f"Could not connect to the database in DATABASE_URL: {error}") from None


def require_reachable() -> None:
    """Fail at once and with the cause, where the pool would only time out."""
    if connection.vendor != "sqlite":
        _connect().close()


def _file_lock(purpose: str) -> FileLock:
    return FileLock(f"{connection.settings_dict['NAME']}.{purpose}.lock", thread_local=False)


@contextmanager
def migrating() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with _file_lock("migrate"):
            yield
    else:
        with _connect() as session:
            session.execute("SELECT pg_advisory_lock(%s, 0)", [_MIGRATING])
            yield


class Occupied(CommandError):
    """Another process is using the database in a way that excludes this one."""


class ProcessLock:
    """A process's right to use the database, alone or beside others that also have Redis and the same key."""

    def __init__(self, *, alone: bool) -> None:
        self.alone = alone or connection.vendor == "sqlite"
        self._file: FileLock | None = None
        self._session: psycopg.Connection[Any] | None = None

    def take(self) -> None:
        """This raises `Occupied` with the reason."""
        if connection.vendor == "sqlite":
            self._file = _file_lock("serve")
            try:
                self._file.acquire(_PATIENCE_SECONDS)
            except Timeout:
                raise Occupied(
                    f"Another process is serving {connection.settings_dict['NAME']}, and SQLite allows only one. "
                    "Stop it, or set DATABASE_URL and REDIS_URL to share the work on PostgreSQL and Redis."
                ) from None
            return
        session = _connect()
        try:
            self._lock(session)
            _require_same_key(session)
        except BaseException:
            session.close()
            raise
        self._session = session

    def _lock(self, session: psycopg.Connection[Any]) -> None:
        if self.alone:
            query = "SELECT pg_try_advisory_lock(%s, 0)"
        else:
            query = "SELECT pg_try_advisory_lock_shared(%s, 0)"
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while session.execute(query, [_SERVING]).fetchone() != (True,):
            if time.monotonic() > give_up_at:
                if self.alone:
                    who = "this one has none"
                else:
                    who = "that one has none, or is restoring a backup"
                raise Occupied(
                    f"Another process is using this database. Sharing it takes REDIS_URL in each, and {who}."
                )
            time.sleep(0.05)

    def check(self) -> None:
        """This raises unless the database answers. A lock that was lost with its connection is taken again."""
        if self._session is None:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")
            return
        try:
            self._session.execute("SELECT 1")
        except psycopg.Error:
            self._session.close()
            self.take()
            # The pool's connections were probably dropped too. It would find out one at a time, waiting after each.
            connection.pool.check()  # type: ignore[attr-defined]


def _require_same_key(session: psycopg.Connection[Any]) -> None:
    """Each process holds a lock that is named after its secret key, which the others can see."""
    accepted = [
        int.from_bytes(salted_hmac("approvals.seat", "", key, algorithm="sha256").digest()[:4]) >> 1
        for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    ]
    session.execute("SELECT pg_advisory_lock_shared(%s, %s)", [_SECRET_KEY, accepted[0]])
    held = session.execute(
        "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = %s "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        [_SECRET_KEY],
    )
    if any(key not in accepted for (key,) in held):
        raise Occupied(
            "Another process is using this database with a different secret key. Give each the same "
            "CONSOLE_SECRET_KEY. While you change it, list the other key in CONSOLE_OLD_SECRET_KEYS."
        )
