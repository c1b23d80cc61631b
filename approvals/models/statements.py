"""Writing rows on the paths that every run takes. The ORM spends longer building such a statement than running it.

These send no signals and call no `save`, like `bulk_create` and `update`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model

Row = TypeVar("Row", bound=Model)

_MOST_VALUES = 999  # in some builds of SQLite
_MOST_PLANNED_VALUES = 100  # larger statements are rare, and would crowd out the others' plans


@contextmanager
def executed(sql: str, values: Sequence[object]) -> Iterator[Any]:
    """The cursor of a statement that recurs, so that PostgreSQL keeps its plan."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql" and len(values) <= _MOST_PLANNED_VALUES:
        connection.ensure_connection()
        cursor = connection._prepare_cursor(psycopg.Cursor(connection.connection))  # Django's kind keeps no plan
    else:
        cursor = connection.cursor()
    with cursor:
        cursor.execute(sql, values)
        yield cursor


def blanks(count: int) -> str:
    return ", ".join(["%s"] * count)


def _fields(model: type[Model], names: Iterable[str]) -> list[Any]:
    return [model._meta.get_field(name) for name in names]


def _columns(fields: Iterable[Any], pattern: str = "{0}") -> str:
    return ", ".join(pattern.format(f'"{field.column}"') for field in fields)


def _stored(fields: Sequence[Any], values: Iterable[object]) -> list[object]:
    connection = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(value, connection) for field, value in zip(fields, values, strict=True)]


def insert(rows: Iterable[Row], *, unique: Sequence[str] = (), replacing: Sequence[str] = ()) -> list[Row]:
    """Store new rows of one model. Where a row has the same `unique` fields, its `replacing` fields are overwritten."""
    if not (rows := list(rows)):
        return rows
    model, ending = type(rows[0]), ""
    if unique:
        replaced = _columns(_fields(model, replacing), "{0} = EXCLUDED.{0}")
        ending = f"ON CONFLICT ({_columns(_fields(model, unique))}) DO UPDATE SET {replaced}"
    fields = model._meta.concrete_fields
    values = [_stored(fields, (getattr(row, field.attname) for field in fields)) for row in rows]
    insert_values(f"{model._meta.db_table} ({_columns(fields)})", values, ending)
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return rows


def insert_values(target: str, rows: Sequence[Sequence[object]], ending: str = "") -> None:
    """Not `executemany`, which gives up the interpreter at every row and must then wait for it."""
    width = len(rows[0])
    for start in range(0, len(rows), at_once := _MOST_VALUES // width):
        some = rows[start : start + at_once]
        listed = ", ".join([f"({blanks(width)})"] * len(some))
        with executed(f"INSERT INTO {target} VALUES {listed} {ending}", list(chain.from_iterable(some))):
            pass


def update(row: Model, *names: str) -> None:
    """Store these fields of a row."""
    values = {field.name: getattr(row, field.attname) for field in _fields(type(row), names)}
    key = [row._meta.pk]
    update_where(type(row), _columns(key, "{0} = %s"), _stored(key, [row.pk]), values)


def update_where(model: type[Model], condition: str, parameters: Sequence[object], values: dict[str, object]) -> int:
    """Returns the number of rows that met the condition."""
    fields = _fields(model, values)
    sql = f"UPDATE {model._meta.db_table} SET {_columns(fields, '{0} = %s')} WHERE {condition}"
    with executed(sql, [*_stored(fields, values.values()), *parameters]) as cursor:
        return int(cursor.rowcount)
