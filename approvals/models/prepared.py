"""Queries whose SQL is built once, for the paths that every run takes. Building costs more than running."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, QuerySet, Value, query

from . import statements

Row = TypeVar("Row")


class _Slot(Expression):
    """Stands for an argument while the SQL is built."""

    def __init__(self, position: int, example: object) -> None:
        self.position = position
        super().__init__(Value(_listed(example)[0]).output_field)

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "(%s)", [self]


def _listed(argument: object) -> list[object]:
    return argument if isinstance(argument, list) else [argument]


def _filled(compiled: tuple[str, Sequence[object]], arguments: Sequence[object]) -> tuple[str, list[object]]:
    template, parameters = compiled
    connection, values = connections[DEFAULT_DB_ALIAS], []
    sql, *pieces = template.split("%s")
    for parameter, piece in zip(parameters, pieces, strict=True):
        some = [parameter]
        if isinstance(parameter, _Slot):
            adapt = parameter.output_field.get_db_prep_value
            some = [adapt(each, connection) for each in _listed(arguments[parameter.position])]
        sql += statements.blanks(len(some)) + piece
        values += some
    return sql, values


class _Compiled:
    """What Django works out for each query, kept. It uses the compiler's internals, so check it on an upgrade."""

    def __init__(self, rows: Any) -> None:
        self._compiler = compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        self.select, self.where = compiler.as_sql(), compiler.compile(rows.query.where)
        self.model, self._kind = rows.model, rows._iterable_class
        self._converters = compiler.get_converters([column for column, *_ in compiler.select])
        if self._kind is query.ModelIterable:
            populators: Any = query.get_related_populators
            self._names = [compiler.select[at][0].target.attname for at in compiler.klass_info["select_fields"]]
            self._related = populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)

    def read(self, found: list[Any]) -> list[Any]:
        rows = self._compiler.apply_converters(found, self._converters) if self._converters else found
        if self._kind is query.ModelIterable:
            return [self._instance(row) for row in rows]
        return [row[0] for row in rows] if self._kind is query.FlatValuesListIterable else list(map(tuple, rows))

    def _instance(self, row: Sequence[Any]) -> Any:
        instance = self.model.from_db(DEFAULT_DB_ALIAS, self._names, row[: len(self._names)])
        for related in self._related:
            related.populate(row, instance)
        return instance


class prepared(Generic[Row]):
    """Decorates a function that gives a queryset, of models or of `values_list`. Calling it gives the rows as a list.

    The function runs once, with stand-ins for its arguments, and may only hand them to `filter`. An argument is an id,
    a number, a string or a time, or for `__in` a list of them. An empty list finds no rows.
    """

    def __init__(self, build: Callable[..., QuerySet[Any, Row]]) -> None:
        self._build = build
        self._compiled: _Compiled | None = None

    def _compile(self, arguments: Sequence[object]) -> _Compiled:
        self._compiled = self._compiled or _Compiled(self._build(*(_Slot(*each) for each in enumerate(arguments))))
        return self._compiled

    def __call__(self, *arguments: object) -> list[Row]:
        if [] in arguments:
            return []
        compiled = self._compile(arguments)
        with statements.executed(*_filled(compiled.select, arguments)) as cursor:
            return compiled.read(cursor.fetchall())

    def first(self, *arguments: object) -> Row | None:
        return next(iter(self(*arguments)), None)

    def update(self, *arguments: object, **values: object) -> int:
        """Set plain values on the rows of a queryset without joins. Returns how many there were."""
        if [] in arguments:
            return 0
        compiled = self._compile(arguments)
        return statements.update_where(compiled.model, *_filled(compiled.where, arguments), values)
