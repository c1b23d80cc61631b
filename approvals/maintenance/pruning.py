"""Deleting old events, requests and stored answers, which no page's or thread's current state depends on."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib.sessions.models import Session
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from approvals import audit
from approvals.access import THE_COMMAND_LINE
from approvals.agui.runs import pieces
from approvals.common.errors import ApplicationError
from approvals.models import Event, Piece, Run, StoredAnswer, ThreadStatus, Turn, request_fields

from . import space

_ROWS_AT_ONCE = 2000  # On SQLite, votes and runs get their turn in between.
_LONGEST_DAYS = 36_500
_NO_REQUEST = dict.fromkeys(request_fields())
_ANSWERS_KEPT = timedelta(days=1)  # A retry that found no stored answer would be carried out again.


def prune(*, days: int, dry_run: bool = False) -> dict[str, int]:
    """Return how many of each kind were due. A thread that is not idle, or needs attention, keeps everything.

    Each step finds its work in what is stored now, so the next run finishes one that was cut short.
    """
    require_days(days, "days")
    now = timezone.now()
    before = now - timedelta(days=days)
    at_rest = Run.objects.filter(thread__status=ThreadStatus.IDLE, thread__needs_attention=False)
    runs = at_rest.filter(finished_at__lt=before)
    kinds: dict[str, tuple[QuerySet[Any], Callable[[QuerySet[Any]], object]]] = {
        "events": (Event.objects.filter(run__in=runs), QuerySet.delete),
        "run requests": (runs.exclude(**_NO_REQUEST), lambda rows: rows.update(**_NO_REQUEST)),
        "idempotency answers": (
            StoredAnswer.objects.filter(created_at__lt=min(before, now - _ANSWERS_KEPT)),
            QuerySet.delete,
        ),
        "expired sessions": (Session.objects.filter(expire_date__lt=now), QuerySet.delete),
    }
    counts = {name: rows.count() for name, (rows, _) in kinds.items()}
    if dry_run:
        return counts
    if any(counts.values()):  # This comes first, so that nothing is ever deleted without an entry.
        audit.record(
            THE_COMMAND_LINE, "data.pruned", days=days, **{name.replace(" ", "_"): n for name, n in counts.items()}
        )
    for rows, remove in kinds.values():
        in_steps(rows, remove)
    pruned = at_rest.filter(Exists(Piece.objects.filter(thread=OuterRef("thread"))), **_NO_REQUEST)
    for thread_id in set(pruned.values_list("thread", flat=True)):
        pieces.delete_unused(thread_id)
    # A run's request holds a copy of its turn's options. The last turn's are still needed, for a client's results.
    past = Turn.objects.filter(created_at__lt=before, number__lt=F("thread__turn")).exclude(options={})
    in_steps(past, lambda rows: rows.update(options={}))
    space.give_back()
    return counts


def require_days(days: int, attr: str) -> None:
    if not 0 <= days <= _LONGEST_DAYS:
        raise ApplicationError("invalid", f"Give a number from 0 to {_LONGEST_DAYS}.", attr)


def in_steps(rows: QuerySet[Any], remove: Callable[[QuerySet[Any]], object]) -> None:
    remaining = rows
    while ids := list(remaining.order_by("pk").values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
        remove(rows.model.objects.filter(pk__in=ids))
        remaining = rows.filter(pk__gt=ids[-1])
