"""Locking a thread for a write, recomputing its status, and sending `thread_changed` after the commit."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Case, Count, Exists, F, QuerySet, Subquery, When
from django.utils import timezone

from approvals.common.signals import Milestone, came_to_rest, milestone, thread_changed
from approvals.models import ACTIVE, UNSETTLED, BatchStatus, Item, Thread, ThreadStatus

_STATUS_FOR_BATCH: dict[str, ThreadStatus] = {
    BatchStatus.OPEN: ThreadStatus.WAITING,
    BatchStatus.STALLED: ThreadStatus.BLOCKED,
}


def locked_threads() -> QuerySet[Thread]:
    return Thread.objects.select_for_update(of=["self"]).select_related("agent")


@contextmanager
def lock_thread(thread_id: UUID) -> Iterator[Thread]:
    """One transaction that holds the thread's lock. The thread's own rows stay as they are read inside it."""
    with transaction.atomic(), saving_changes(thread := locked_threads().get(pk=thread_id)):
        yield thread


@contextmanager
def saving_changes(thread: Thread) -> Iterator[None]:
    """Like `lock_thread`, for a caller whose own transaction has already locked or created the thread."""
    thread.version += 1
    yield
    thread.updated_at = timezone.now()
    _recompute_status(thread)
    thread.save()
    _announce(thread, streaming=False)


@contextmanager
def lock_for_progress(thread_ids: Collection[UUID]) -> Iterator[list[Thread]]:
    """A cheaper `lock_thread` for many threads whose runs go on. Their status stays, and only `sequence` may be set."""
    with transaction.atomic():
        rows = Thread.objects.filter(pk__in=thread_ids).select_for_update().order_by("pk")
        with saving_progress(threads := list(rows.only("version", "sequence", "has_permits"))):
            yield threads


@contextmanager
def saving_progress(threads: Collection[Thread]) -> Iterator[None]:
    """Like `lock_for_progress`, for a caller whose own transaction has already locked the threads."""
    for thread in threads:
        thread.version += 1
    yield
    rows = Thread.objects.filter(pk__in=[thread.pk for thread in threads])
    sequence = Case(*(When(pk=thread.pk, then=thread.sequence) for thread in threads))
    rows.update(version=F("version") + 1, sequence=sequence, updated_at=timezone.now())
    for thread in threads:
        _announce(thread, streaming=True)


def _announce(thread: Thread, *, streaming: bool) -> None:
    facts = {"thread_id": thread.pk, "version": thread.version, "sequence": thread.sequence, "streaming": streaming}
    transaction.on_commit(lambda: thread_changed.send_robust(Thread, **facts))


def _status_inputs(thread: Thread) -> Any:
    """Its unsettled batch's id, status and number of undecided items, and whether it has a run or an open warning."""
    batch = thread.batches.filter(status__in=UNSETTLED)
    undecided = Item.objects.filter(batch__in=batch.filter(status=BatchStatus.OPEN), decision=None)
    return Thread.objects.values_list(
        Subquery(batch.values("pk")),
        Subquery(batch.values("status")),
        Subquery(undecided.values("batch").annotate(count=Count("pk")).values("count")),
        Exists(thread.runs.filter(status__in=ACTIVE)),
        Exists(thread.findings.open_warnings()),
    ).get(pk=thread.pk)


def _recompute_status(thread: Thread) -> None:
    """Set the fields that follow from the thread's rows, and do what a change of status calls for."""
    before = (thread.status, thread.current_batch_id)
    batch_id, batch_status, undecided, running, warned = _status_inputs(thread)
    thread.status = ThreadStatus.RUNNING if running else _STATUS_FOR_BATCH.get(batch_status, ThreadStatus.IDLE)
    thread.current_batch_id, thread.undecided = batch_id, undecided or 0
    thread.needs_attention = thread.status == ThreadStatus.BLOCKED or warned
    if running:  # an automatic recovery may still change how calls end, and resolve the warnings
        return
    moved = before != (thread.status, batch_id)
    if moved:
        came_to_rest.send(Thread, thread=thread)
    if moved and thread.status == ThreadStatus.IDLE:  # the turn is over, so its client's credential must go
        thread.turns.filter(number=thread.turn).exclude(sealed_headers="").update(sealed_headers="")
    if moved and thread.status == ThreadStatus.WAITING:
        milestone.send(Thread, event=Milestone.BATCH_OPENED, thread=thread, batch_id=batch_id)
    if thread.needs_attention:
        new_warnings = thread.findings.open_warnings().filter(announced=False).update(announced=True)
        if new_warnings or (moved and thread.status == ThreadStatus.BLOCKED):
            milestone.send(Thread, event=Milestone.ATTENTION_NEEDED, thread=thread, batch_id=batch_id)
