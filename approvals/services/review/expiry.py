"""Expiring items at their deadlines. Expiry cancels, and never approves."""

from uuid import UUID

from django.utils import timezone

from approvals.core.outcome.findings import loop_stopped
from approvals.core.votes import EXPIRED
from approvals.models import CONSOLE, Batch, BatchStatus

from .. import audit
from ..access import THE_CONSOLE
from ..threads import findings
from ..threads.locking import lock_thread
from . import submit, tally, without_people
from .descriptions import describe

# An agent that answers every cancel by asking again would otherwise be called for ever, with nobody involved.
_CANCELS_PER_TURN = 5


def due() -> list[tuple[UUID, UUID]]:
    """The thread and batch ids of batches with an item whose time has come."""
    return list(Batch.objects.filter(next_expiry__lte=timezone.now()).values_list("thread", "pk")[:100])


def expire(thread_id: UUID, batch_id: UUID) -> None:
    """Mark the items that are due as expired, and submit the batch if any others needed no reviewer."""
    with lock_thread(thread_id) as thread:
        now = timezone.now()
        batch = thread.batches.filter(pk=batch_id, status=BatchStatus.OPEN, next_expiry__lte=now).first()
        if batch is None or batch.next_expiry is None:
            return
        items = list(batch.items.all())
        tally.recount(items)
        for item in items:
            if item.expires_at and batch.next_expiry <= item.expires_at <= now:
                audit.record(THE_CONSOLE, "item.expired", thread, **describe(item, EXPIRED))
        batch.next_expiry = min(
            (item.expires_at for item in items if item.expires_at and item.expires_at > now), default=None
        )
        batch.save_new_version()
        if not without_people.may_submit(batch, items):
            return
        # The console also submits batches that rules decided, or whose approvals were carried over.
        cancelled = thread.batches.filter(turn=batch.turn, submitted_by=CONSOLE, by_rules=False).exclude(
            items__carried_from__isnull=False
        )
        if cancelled.count() < _CANCELS_PER_TURN:
            submit.queue_if_possible(batch, items)
        else:
            findings.raise_new(thread, batch.run_id, batch, [loop_stopped(_CANCELS_PER_TURN, f"batch-{batch.number}")])
