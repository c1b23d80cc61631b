"""Applying rights to a long table so that a page of it stays cheap."""

from typing import TypeVar

from django.db.models import Exists, Model, OuterRef, QuerySet

from . import access
from .access import Actor

Row = TypeVar("Row", bound=Model)

_SAMPLE = 1000
_COMMON = 20


def row_by_row(rows: QuerySet[Row], actor: Actor, thread: str = "pk") -> QuerySet[Row]:
    """Rights as a test of each row, so that the database walks the list's own index and stops when a page is full."""
    if actor.rights.is_admin:
        return rows
    return rows.filter(Exists(access.visible_threads(actor).filter(pk=OuterRef(thread))))


def visible_in_order(rows: QuerySet[Row], actor: Actor, order: str, thread: str = "pk") -> QuerySet[Row]:
    """Testing each row is quick for someone who sees much. For someone who sees little, start from their threads."""
    rows = rows.order_by(order)
    if actor.rights.is_admin:
        return rows
    sample = rows.model._default_manager.filter(pk__in=rows.values("pk")[:_SAMPLE])
    if row_by_row(sample, actor, thread)[_COMMON:].exists():
        return row_by_row(rows, actor, thread)
    return rows.filter(actor.rights.visible("" if thread == "pk" else f"{thread}__"))
