"""Queries whose SQL is built once, for the paths that every run takes. Building costs more than running."""

import copy
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet, Value

Row = TypeVar("Row")


class _Slot(Value):
    def __init__(self, position: int, example: object) -> None:
        super().__init__(example)
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


class prepared(Generic[Row]):
    """Decorates a function from ids, numbers, strings or times to a queryset. Calling it gives the rows as a list.

    The function runs once, with stand-ins for its arguments. It may only hand them to `filter`. None is not allowed.
    """

    def __init__(self, build: Callable[..., QuerySet[Any, Row]]) -> None:
        self._build = build
        self._compiled: tuple[Any, ...] = ()

    def __call__(self, *arguments: object) -> list[Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        if not self._compiled:
            built = self._build(*(_Slot(*each) for each in enumerate(arguments)))
            first: Any = built.query.get_compiler(connection=connection)
            self._compiled = (built, first, *first.as_sql())
        rows, compiler, sql, parameters = self._compiled
        values = [
            each.output_field.get_db_prep_value(arguments[each.position], connection) if type(each) is _Slot else each
            for each in parameters
        ]
        # Django still turns the rows into values and models, through a compiler that already knows its answer.
        query: Any = copy.copy(rows.query)
        ready = copy.copy(compiler)
        ready.connection, ready.as_sql, query.get_compiler = connection, lambda: (sql, values), lambda *_, **__: ready
        fresh = rows.__class__(rows.model, query)
        fresh._iterable_class, fresh._fields = rows._iterable_class, rows._fields
        return list(fresh)
