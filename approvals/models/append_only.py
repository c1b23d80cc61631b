"""Database triggers that keep the audit trail append-only, but for the erasure of a thread's content.

They are installed after every `migrate`, because SQLite drops a table's triggers whenever a migration rebuilds it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import AppConfig
from django.db import connection, transaction
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from .audit import APPEND_ONLY, AuditEntry

_TABLE = AuditEntry._meta.db_table
_NAME = f"{_TABLE}_append_only"
_FIXED = [field.column for field in AuditEntry._meta.concrete_fields if field.name not in ("data", "erased_at")]
_IS_AN_ERASURE = " AND ".join(
    [
        "NEW.erased_at IS NOT NULL AND OLD.thread_id IS NOT NULL",
        "(OLD.erased_at IS NULL OR NEW.erased_at > OLD.erased_at)",  # A person's name may go after the content.
        *(f'NEW."{column}" IS NOT NULL AND NEW."{column}" = OLD."{column}"' for column in _FIXED),
    ]
)
_SQLITE_EVENTS = {
    "update": f"UPDATE ON {_TABLE} WHEN NOT ({_IS_AN_ERASURE})",
    "delete": f"DELETE ON {_TABLE}",
    "replace": f"INSERT ON {_TABLE} WHEN EXISTS (SELECT 1 FROM {_TABLE} WHERE id = NEW.id)",
}
_INSTALL = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS {_NAME}_{name} BEFORE {event} BEGIN SELECT RAISE(ABORT, '{APPEND_ONLY}'); END"
        for name, event in _SQLITE_EVENTS.items()
    ],
    "postgresql": [
        f"CREATE OR REPLACE FUNCTION {_NAME}() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN IF TG_OP = 'UPDATE' THEN IF {_IS_AN_ERASURE} THEN RETURN NEW; END IF; END IF;"
        f" RAISE integrity_constraint_violation USING MESSAGE = '{APPEND_ONLY}'; END $$",
        f"CREATE OR REPLACE TRIGGER {_NAME}_update BEFORE UPDATE ON {_TABLE} FOR EACH ROW EXECUTE FUNCTION {_NAME}()",
        f"CREATE OR REPLACE TRIGGER {_NAME} BEFORE DELETE OR TRUNCATE ON {_TABLE}"
        f" FOR EACH STATEMENT EXECUTE FUNCTION {_NAME}()",
    ],
}
_REMOVE = {
    "sqlite": [f"DROP TRIGGER IF EXISTS {_NAME}_{name}" for name in _SQLITE_EVENTS],
    "postgresql": [f"DROP FUNCTION IF EXISTS {_NAME} CASCADE"],
}


def _execute(statements: dict[str, list[str]]) -> None:
    if _TABLE in connection.introspection.table_names():
        with transaction.atomic(), connection.cursor() as cursor:
            for statement in statements[connection.vendor]:
                cursor.execute(statement)


@receiver(post_migrate)
def _install(sender: AppConfig, **_: Any) -> None:
    if sender.label == AuditEntry._meta.app_label:
        with transaction.atomic():
            _execute(_REMOVE)  # An earlier release may have left its own.
            _execute(_INSTALL)


@contextmanager
def lifted() -> Iterator[None]:
    """Lift the triggers for a command that replaces the whole database."""
    _execute(_REMOVE)
    try:
        yield
    finally:
        _execute(_INSTALL)
