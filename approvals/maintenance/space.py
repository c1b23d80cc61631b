"""Giving back the space that deleted rows took."""

from django.db import connection

_INCREMENTAL = 2
_READERS_MILLISECONDS = 500  # Writers wait meanwhile, so with a longer reader the log is left as it is.
_PAGES_AT_ONCE = 2000  # Votes and runs get their turn in between.


def give_back() -> None:
    """On SQLite the file shrinks. PostgreSQL uses the space again, and returns what is at the end of each table."""
    with connection.cursor() as cursor:

        def pragma(name: str) -> int:
            return int(cursor.execute(f"PRAGMA {name}").fetchone()[0])

        if connection.vendor != "sqlite":
            cursor.execute(f"VACUUM {', '.join(connection.introspection.django_table_names(only_existing=True))}")
            return
        if pragma("auto_vacuum") != _INCREMENTAL:  # The file must be rewritten once before it can shrink in steps.
            cursor.execute(f"PRAGMA auto_vacuum = {_INCREMENTAL}")
            cursor.execute("VACUUM")
        for _ in range(0, pragma("freelist_count"), _PAGES_AT_ONCE):
            cursor.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")  # `execute` would free one page.
    empty_log()


def empty_log() -> None:
    """SQLite's write-ahead log still holds the earlier state of what has changed."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        with connection.cursor() as cursor:
            usual = cursor.execute("PRAGMA busy_timeout").fetchone()[0]
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
            cursor.execute(f"PRAGMA busy_timeout = {_READERS_MILLISECONDS}")
            try:
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                cursor.execute(f"PRAGMA busy_timeout = {usual}")
