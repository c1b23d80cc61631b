"""Deadlines. Expiry cancels, and never approves."""

from uuid import UUID

from django.utils import timezone

from approvals.core.findings import loop_stopped
from approvals.core.votes import EXPIRED
from approvals.models import CONSOLE, Batch, BatchStatus

from . import audit, batches, findings, tally, votes
from .access import THE_CONSOLE
from .changes import changing

# An agent that answers every cancel by asking again would otherwise be called for ever, with nobody involved.
_CANCELS_PER_TURN = 5


def due() -> list[tuple[UUID, UUID]]:
    """The thread and batch ids of batches with an item whose time has come."""
    return list(Batch.objects.filter(next_expiry__lte=timezone.now()).values_list("thread", "pk")[:100])


def expire(thread_id: UUID, batch_id: UUID) -> None:
    with changing(thread_id) as thread:
        now = timezone.now()
        batch = thread.batches.filter(pk=batch_id, status=BatchStatus.OPEN, next_expiry__lte=now).first()
        if batch is None or batch.next_expiry is None:
            return
        rows = list(batch.items.all())
        tally.recount(thread, batch, rows)
        for row in rows:
            if row.expires_at and batch.next_expiry <= row.expires_at <= now:
                audit.record(THE_CONSOLE, "item.expired", thread, **votes.describe(row, EXPIRED))
        batch.next_expiry = min(
            (row.expires_at for row in rows if row.expires_at and row.expires_at > now), default=None
        )
        batch.version += 1
        batch.save()
        if not all(row.has_expired(now) for row in rows):
            return
        # The console also submits batches whose approvals were carried over.
        cancelled = thread.batches.filter(turn=batch.turn, submitted_by=CONSOLE).exclude(
            items__carried_from__isnull=False
        )
        if cancelled.count() < _CANCELS_PER_TURN:
            batches.freeze(THE_CONSOLE, thread, batch, rows)
        else:
            findings.raise_new(thread, batch.run_id, batch, [loop_stopped(_CANCELS_PER_TURN, f"batch-{batch.number}")])
