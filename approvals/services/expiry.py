"""Deadlines. Expiry cancels, and never approves."""

from uuid import UUID

from django.utils import timezone

from approvals.core.votes import EXPIRED
from approvals.models import CONSOLE, Batch, BatchStatus

from . import audit, batches, tally, votes
from .access import THE_CONSOLE
from .changes import changing

# An agent that answers every cancel with interrupts that have already expired would be called without pause.
_RELEASES_PER_TURN = 5


def due() -> list[tuple[UUID, UUID]]:
    """The thread and batch ids of batches with an item whose time has come."""
    return list(Batch.objects.filter(next_expiry__lte=timezone.now()).values_list("thread", "pk")[:100])


def expire(thread_id: UUID, batch_id: UUID) -> None:
    with changing(thread_id) as thread:
        now = timezone.now()
        batch = thread.batches.filter(pk=batch_id, status=BatchStatus.OPEN, next_expiry__lte=now).first()
        if batch is None or batch.next_expiry is None:
            return
        rows, born_expired = list(batch.items.all()), batch.next_expiry <= batch.created_at
        tally.recount(thread, batch, rows)
        for row in rows:
            if row.expires_at and batch.next_expiry <= row.expires_at <= now:
                audit.record(THE_CONSOLE, "item.expired", thread, **votes.describe(row, EXPIRED))
        batch.next_expiry = min(
            (row.expires_at for row in rows if row.expires_at and row.expires_at > now), default=None
        )
        batch.version += 1
        batch.save()
        released = thread.batches.filter(turn=batch.turn, submitted_by=CONSOLE)
        if all(row.has_expired(now) for row in rows) and not (born_expired and released.count() >= _RELEASES_PER_TURN):
            batches.freeze(THE_CONSOLE, thread, batch, rows)
