"""More processes around a console: a twin on its database, and a Redis that a test may break."""

import contextlib
import os
import signal
import sqlite3
from pathlib import Path

import httpx
import psycopg
import pytest
import redis
from websockets.sync.client import connect

from tests.support.client import Client
from tests.support.process import Served
from tests.support.server import Console
from tests.support.waiting import eventually

LOCAL_POSTGRESQL = "postgresql://postgres@127.0.0.1:5432/postgres"
DROP_OTHER_CONNECTIONS = (
    "SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'"
)
on_postgresql = pytest.mark.skipif(not os.environ.get("TEST_DATABASE_URL"), reason="needs TEST_DATABASE_URL")


class Redis(Served):
    def __init__(self, folder):
        super().__init__("redis", folder)
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        def answers():
            with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
                return client.ping()

        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        self.launch(command, answers)


def twin(console, **settings):
    """Another process on the same data, not yet started."""
    shared = {name: value for name, value in console.env.items() if name.startswith(("CONSOLE_", "REDIS_"))}
    return Console(console.folder, **shared | {"DATABASE_URL": console.env.get("DATABASE_URL", "")} | settings)


def through(console, client):
    """The same user, at another process."""
    return Client(console.url, client.name, client.token)


def readiness(console):
    reply = httpx.get(f"{console.url}/healthz", trust_env=False, timeout=30)
    return reply.status_code, reply.json()


def socket_of(console, client, path="inbox"):
    return connect(f"ws://127.0.0.1:{console.port}/ws/v1/{path}/", additional_headers=client.headers, proxy=None)


def drop_connections(console):
    """End every connection to this console's own database, and return how many there were."""
    with psycopg.connect(console.env["DATABASE_URL"], autocommit=True) as connection:
        dropped = [pid for pid, _ in connection.execute(DROP_OTHER_CONNECTIONS)]
        left = "SELECT 1 FROM pg_stat_activity WHERE pid = ANY(%s)"
        eventually(lambda: not connection.execute(left, [dropped]).fetchall(), "the connections to end")
    return len(dropped)


def errors_of(thread):
    thread.rested(90)
    return [run["error"] for run in thread.rows("runs") if run["error"]]


def sqlite_file(console):
    return Path(console.env["CONSOLE_DATA_DIR"], "console.sqlite3")


@contextlib.contextmanager
def locked_database(console):
    """As another program would: nothing can be written meanwhile."""
    if url := console.env.get("DATABASE_URL"):
        with psycopg.connect(url) as other:
            while True:
                with contextlib.suppress(psycopg.errors.DeadlockDetected):
                    other.execute("LOCK TABLE approvals_thread, approvals_run IN EXCLUSIVE MODE")
                    break
                other.rollback()
            yield
    else:
        with contextlib.closing(sqlite3.connect(sqlite_file(console), timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield


@contextlib.contextmanager
def paused(*consoles):
    for console in consoles:
        console.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for console in consoles:
            console.process.send_signal(signal.SIGCONT)


def stored_bytes(console):
    """What the tables take, less the space that is free for use again."""
    if url := console.env.get("DATABASE_URL"):
        with psycopg.connect(url, autocommit=True) as database:
            database.execute("VACUUM FULL")
            # The size of the whole database includes PostgreSQL's own files, which vary by hundreds of KB.
            sizes = database.execute("SELECT pg_total_relation_size(relid) FROM pg_stat_user_tables")
            return sum(size for (size,) in sizes)
    with contextlib.closing(sqlite3.connect(sqlite_file(console), timeout=30)) as database:
        used = "(page_count - freelist_count) * page_size"
        pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        return database.execute(f"SELECT {used} FROM {pragmas}").fetchone()[0]


def tables_holding(console, secret):
    """The tables in which any row holds it, which needs no knowledge of the columns."""
    if url := console.env.get("DATABASE_URL"):
        database, listing = psycopg.connect(url), "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    else:
        database, listing = sqlite3.connect(sqlite_file(console)), "SELECT name FROM sqlite_schema WHERE type = 'table'"
    with contextlib.closing(database):
        tables = [name for (name,) in database.execute(listing).fetchall()]
        return {name for name in tables if secret in repr(database.execute(f'SELECT * FROM "{name}"').fetchall())}
