"""Deleting old events, requests and stored answers, which no page's or thread's current state depends on."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib.sessions.models import Session
from django.db.models import F, QuerySet
from django.utils import timezone

from approvals.models import Event, Run, StoredAnswer, ThreadStatus, Turn, request_fields

from .. import audit
from ..access import THE_COMMAND_LINE
from ..errors import ApplicationError
from ..threads import pieces
from . import space

_ROWS_AT_ONCE = 2000  # so that votes and runs get their turn on SQLite
_LONGEST_DAYS = 36_500
_NO_REQUEST = dict.fromkeys(request_fields())
_ANSWERS_KEPT = timedelta(days=1)  # a retry that found no stored answer would be carried out again


def prune(*, days: int, dry_run: bool = False) -> dict[str, int]:
    """Returns how many of each kind went. A thread that is not idle, or needs attention, keeps everything."""
    require_days(days, "days")
    now = timezone.now()
    before = now - timedelta(days=days)
    runs = Run.objects.filter(finished_at__lt=before, thread__status=ThreadStatus.IDLE, thread__needs_attention=False)
    kinds: dict[str, tuple[QuerySet[Any], Callable[[QuerySet[Any]], object]]] = {
        "events": (Event.objects.filter(run__in=runs), QuerySet.delete),
        "run requests": (runs.exclude(**_NO_REQUEST), lambda rows: rows.update(**_NO_REQUEST)),
        "idempotency answers": (
            StoredAnswer.objects.filter(created_at__lt=min(before, now - _ANSWERS_KEPT)),
            QuerySet.delete,
        ),
        "expired sessions": (Session.objects.filter(expire_date__lt=now), QuerySet.delete),
    }
    if dry_run:
        return {name: rows.count() for name, (rows, _) in kinds.items()}
    packed = (runs.exclude(packed_request=None), Event.objects.filter(run__in=runs).exclude(packed_data=None))
    with_pieces = {thread_id for rows in packed for thread_id in rows.values_list("thread", flat=True).distinct()}
    counts = {name: in_steps(rows, remove) for name, (rows, remove) in kinds.items()}
    for thread_id in with_pieces:
        pieces.delete_unused(thread_id)
    # A run's request holds a copy of its turn's options. The last turn's are still needed, for a client's results.
    past = Turn.objects.filter(created_at__lt=before, number__lt=F("thread__turn")).exclude(options={})
    in_steps(past, lambda rows: rows.update(options={}))
    if any(counts.values()):
        audit.record(
            THE_COMMAND_LINE, "data.pruned", days=days, **{name.replace(" ", "_"): n for name, n in counts.items()}
        )
    space.give_back()
    return counts


def require_days(days: int, attr: str) -> None:
    if not 0 <= days <= _LONGEST_DAYS:
        raise ApplicationError("invalid", f"Give a number from 0 to {_LONGEST_DAYS}.", attr)


def in_steps(rows: QuerySet[Any], remove: Callable[[QuerySet[Any]], object]) -> int:
    count, remaining = 0, rows
    while ids := list(remaining.order_by("pk").values_list("pk", flat=True)[:_ROWS_AT_ONCE]):
        remove(rows.model.objects.filter(pk__in=ids))
        count, remaining = count + len(ids), rows.filter(pk__gt=ids[-1])
    return count
