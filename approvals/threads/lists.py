"""Filtering a long table by an actor's rights, in the way that keeps one page of it cheap."""

from typing import TypeVar

from django.db.models import Case, Model, QuerySet, When

from approvals.access import Actor

Row = TypeVar("Row", bound=Model)

_SAMPLE = 1000
_COMMON = 20


def _is_visible(actor: Actor, prefix: str) -> Case:
    """Inside CASE, the database can only test the condition row by row. It will not join every thread for it."""
    return Case(When(actor.rights.visible(prefix), then=True), default=False)


def row_by_row(rows: QuerySet[Row], actor: Actor, prefix: str = "") -> QuerySet[Row]:
    """Test rights row by row, so that the database walks the list's own index and stops when a page is full."""
    if actor.rights.reads_everything:
        return rows
    return rows.filter(_is_visible(actor, prefix))


def visible_in_order(rows: QuerySet[Row], actor: Actor, order: str, prefix: str = "") -> QuerySet[Row]:
    """Testing each row is quick for someone who sees much. For someone who sees little, start from their threads."""
    rows = rows.order_by(order)
    if actor.rights.reads_everything:
        return rows
    if sum(rows.values_list(_is_visible(actor, prefix), flat=True)[:_SAMPLE]) > _COMMON:
        return row_by_row(rows, actor, prefix)
    return rows.filter(actor.rights.visible(prefix))
