"""What the clock does to an open batch: its items expire, and receivers are told that it is overdue.

Expiry cancels, and never approves.
"""

from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.calls import findings
from approvals.common.signals import Milestone, milestone
from approvals.core.findings import Code, Finding
from approvals.core.votes import EXPIRED
from approvals.models import Batch, BatchStatus, Submitter
from approvals.threads.locking import lock_thread

from . import submit, tally, without_reviewer
from .items import describe

_AT_ONCE = 100
# An agent that answers every cancel by asking again would otherwise be called for ever, with nobody involved.
_CANCELS_PER_TURN = 5


def act_on_those_due() -> None:
    now = timezone.now()
    due = Batch.objects.filter(Q(next_expiry__lte=now) | Q(remind_at__lte=now))
    for thread_id, batch_id, next_expiry in list(due.values_list("thread", "pk", "next_expiry")[:_AT_ONCE]):
        if next_expiry and next_expiry <= now:
            expire(thread_id, batch_id)
        else:
            _announce_overdue(thread_id, batch_id)


def _announce_overdue(thread_id: UUID, batch_id: UUID) -> None:
    """This happens once for each batch. One that is no longer open has no `remind_at`."""
    with lock_thread(thread_id) as thread:
        if Batch.objects.filter(pk=batch_id, remind_at__isnull=False).update(remind_at=None):
            milestone.send(Batch, event=Milestone.BATCH_OVERDUE, thread=thread, batch_id=batch_id)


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
        still_to_come = [item.expires_at for item in items if item.expires_at and item.expires_at > now]
        batch.next_expiry = min(still_to_come, default=None)
        batch.save_new_version()

        if not without_reviewer.may_submit(batch, items):
            return
        if thread.batches.filter(turn=batch.turn, submitted_as=Submitter.EXPIRY).count() < _CANCELS_PER_TURN:
            submit.hand_over_if_possible(THE_CONSOLE, batch, items, Submitter.EXPIRY)
        else:
            _warn_of_a_loop(batch)


def _warn_of_a_loop(batch: Batch) -> None:
    happened = (
        f"Nobody decided in time. The console has cancelled {_CANCELS_PER_TURN} batches since the last message, and "
        "the agent asked again each time, so this one was not cancelled."
    )
    advice = "Nothing is sent until someone submits it. That cancels its items, and the agent may then ask again."
    found = Finding(Code.LOOP_STOPPED, f"batch-{batch.number}", [happened, advice], stalls=True)
    findings.raise_new(batch.thread, batch.run_id, batch, [found])
