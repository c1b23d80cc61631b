"""Telling receivers that a batch has waited too long, or needs another approver."""

from collections.abc import Sequence

from django.db.models import Count, Max
from django.utils import timezone

from approvals.core.votes import REFUSALS
from approvals.models import Batch, Item, Vote

from ..signals import Milestone, milestone
from ..threads.locking import lock_thread


def announce_overdue() -> None:
    """Once for each batch. One that is no longer open has no `remind_at`."""
    due = Batch.objects.filter(remind_at__lte=timezone.now())
    for thread_id, batch_id in list(due.values_list("thread", "pk")[:100]):
        with lock_thread(thread_id) as thread:
            if due.filter(pk=batch_id).update(remind_at=None):
                milestone.send(Batch, event=Milestone.BATCH_OVERDUE, thread=thread, batch_id=batch_id)


def announce_if_more_are_needed(batch: Batch, voted_on: Sequence[Item]) -> None:
    """Once for a batch's first approver and once for its second, and not for each item. The caller saves the batch."""
    if undecided := [item for item in voted_on if item.decision is None]:
        votes = Vote.objects.filter(item__in=undecided, counts=True).exclude(action__in=REFUSALS).exclude(user=None)
        most = votes.order_by().values("item").annotate(count=Count("pk")).aggregate(most=Max("count"))["most"] or 0
        if most > batch.approvals_announced:
            batch.approvals_announced = most
            milestone.send(Batch, event=Milestone.BATCH_NEEDS_APPROVER, thread=batch.thread, batch_id=batch.pk)
