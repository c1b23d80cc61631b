"""Copies of the database, each in its own database's format."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from django.core.management.base import CommandError
from django.db import DatabaseError, connection

from approvals.maintenance import restoring
from approvals.models import Agent, Thread, User

from . import postgresql_archives
from .database import newer_migration, prepare_database
from .locks import Occupied, ProcessLock, require_reachable

_FORMATS = {"sqlite": b"SQLite format 3\0", "postgresql": b"PGDMP"}


def back_up(target: Path) -> None:
    """Back up one consistent moment, while the console serves. The file appears only when it is whole."""
    if target.exists():
        raise CommandError(f"{target} exists already. Give a new file's name.")
    require_reachable()
    if Thread._meta.db_table not in connection.introspection.table_names():
        raise CommandError("This database holds no console. Check CONSOLE_DATA_DIR and DATABASE_URL.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
        draft = Path(folder, "draft")
        draft.touch(mode=0o600)
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(draft)])
        else:
            postgresql_archives.write(draft)
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def restore(source: Path | None, *, replace: bool) -> None:
    """Load a backup and stall what it left unsettled. With no source, other tools have loaded it."""
    process_lock = ProcessLock(alone=True)
    try:
        process_lock.take()
    except Occupied:
        raise CommandError("The console is running on this database. Stop every process, then restore.") from None
    if source is None:
        with connection.cursor() as cursor:
            cursor.execute(restoring.MARK_PENDING)
    else:
        with source.open("rb") as backup:
            if not backup.read(16).startswith(_FORMATS[connection.vendor]):
                raise CommandError(f"{source} is not a backup of a console on {connection.display_name}.")
        if not replace and _holds_data():
            raise CommandError("The database holds data, which a restore would delete. To do that, add --replace.")
        (_load_sqlite if connection.vendor == "sqlite" else _load_postgresql)(source.resolve())
    prepare_database()


def _holds_data() -> bool:
    try:
        present = connection.introspection.table_names()
        return any(model._meta.db_table in present and model.objects.exists() for model in (User, Agent))
    except DatabaseError:  # It is damaged, which does not make it worthless.
        return True


def _load_sqlite(source: Path) -> None:
    live = Path(connection.settings_dict["NAME"])
    connection.close()
    with tempfile.TemporaryDirectory(dir=live.parent) as folder:
        draft = Path(shutil.copyfile(source, Path(folder, "draft")))
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
                copy.execute(f"SELECT 1 FROM {Thread._meta.db_table} LIMIT 1")
                if (verdict := copy.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(verdict)
                _refuse_newer_backup(source, copy.execute("SELECT app, name FROM django_migrations").fetchall())
                copy.execute(restoring.MARK_PENDING)
        except sqlite3.DatabaseError as error:
            raise CommandError(f"{source} is damaged, or is no console's backup ({error}).") from None
        for leftover in ("-wal", "-shm"):  # SQLite would replay the old database's log onto the new one
            Path(f"{live}{leftover}").unlink(missing_ok=True)
        draft.replace(live)


def _load_postgresql(source: Path) -> None:
    _refuse_newer_backup(source, postgresql_archives.migrations_in(source))
    postgresql_archives.load(source)


def _refuse_newer_backup(source: Path, migrations: Iterable[tuple[str, str]]) -> None:
    if name := newer_migration(migrations):
        raise CommandError(
            f"{source} is the backup of a newer release (at {name}). Restore it with that release. Nothing was changed."
        )
