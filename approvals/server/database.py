"""Bringing the database to the state that this release expects."""

import hashlib
from collections.abc import Iterable

from django.core.management import call_command
from django.core.management.base import CommandError
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from approvals.maintenance import restoring, space

from . import locks


def prepare_database() -> None:
    """Apply any migration that is due, one process at a time, and complete a restore that was cut short."""
    with locks.migrating():
        executor = MigrationExecutor(connection)
        if name := newer_migration(executor.loader.applied_migrations):
            raise CommandError(f"A newer release has migrated this database (to {name}). Run that release.")
        if not executor.loader.applied_migrations and connection.vendor == "sqlite":
            space.give_back()  # The file is still empty, so no `prune` ever has to rewrite it.
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)
        if restoring.is_pending():
            restoring.stall_unsettled()


def newer_migration(applied: Iterable[tuple[str, str]]) -> str | None:
    """Return the latest of these migrations, each an app and a name, if it is later than any of this release."""
    known = _latest(MigrationLoader(None).disk_migrations)
    latest = _latest(applied)
    if latest > known:
        return latest
    return None


def _latest(migrations: Iterable[tuple[str, str]]) -> str:
    return max((name for app, name in migrations if app == "approvals"), default="")


def database_identity() -> str:
    """Give a name that every process on this database shares, however each spells its address, and no other."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT min(applied) FROM django_migrations")
        facts = cursor.fetchall()
        if connection.vendor == "postgresql":  # This tells a copy from its original.
            cursor.execute("SELECT oid, datname FROM pg_database WHERE datname = current_database()")
            facts += cursor.fetchall()
    return hashlib.sha256("/".join(str(fact) for row in facts for fact in row).encode()).hexdigest()[:32]
