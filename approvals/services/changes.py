"""The frame around every change to a thread: its lock, its derived fields, and the word to whoever listens."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Exists, QuerySet, Subquery
from django.dispatch import Signal
from django.utils import timezone

from approvals.core.findings import Level
from approvals.models import (
    ACTIVE,
    UNSETTLED,
    Batch,
    BatchStatus,
    Finding,
    Item,
    Run,
    Thread,
    ThreadInput,
    ThreadStatus,
    statements,
)
from approvals.models.prepared import prepared

from . import call_endings

# Both are sent after the commit, and are only hints: the database is the truth.
thread_changed = Signal()  # with `thread_id`, `version`, `sequence`, and `streaming` if only a run's progress changed
run_queued = Signal()

# Sent inside the transaction, with `event`, `thread` and `batch_id`, so that an outbox can commit with it.
milestone = Signal()


class Milestone(StrEnum):
    BATCH_OPENED = "batch.opened"
    BATCH_SETTLED = "batch.settled"
    ATTENTION_NEEDED = "attention.needed"


_STATUS_FOR_BATCH: dict[str, ThreadStatus] = {
    BatchStatus.OPEN: ThreadStatus.WAITING,
    BatchStatus.STALLED: ThreadStatus.BLOCKED,
}
_PROGRESS = ("version", "sequence", "updated_at")
_DERIVED = ("status", "needs_attention", "current_batch", "undecided", "dialect", "turn")


@prepared
def _locked(thread_id: UUID) -> QuerySet[Thread]:
    return Thread.objects.select_for_update(of=["self"]).select_related("agent").filter(pk=thread_id)


@prepared
def _standing(thread_id: UUID) -> QuerySet[Thread, Any]:
    """Its unsettled batch's id, status and undecided items, whether it runs, and whether it has an open warning."""
    batch = Batch.objects.filter(thread=thread_id, status__in=UNSETTLED)
    undecided = Item.objects.filter(batch__in=batch.filter(status=BatchStatus.OPEN), decision=None)
    return Thread.objects.filter(pk=thread_id).values_list(
        Subquery(batch.values("pk")),
        Subquery(batch.values("status")),
        Subquery(undecided.values("batch").annotate(count=Count("pk")).values("count")),
        Exists(Run.objects.filter(thread=thread_id, status__in=ACTIVE)),
        Exists(_open_warnings(thread_id)),
    )


def _open_warnings(thread_id: UUID) -> QuerySet[Finding]:
    return Finding.objects.filter(thread=thread_id, level=Level.WARNING, resolved_at=None)


@contextmanager
def changing(thread_id: UUID) -> Iterator[Thread]:
    """One transaction, holding the thread's lock. Whatever is read inside it is current."""
    with transaction.atomic():
        (thread,) = _locked(thread_id)
        with revising(thread):
            yield thread


@contextmanager
def revising(thread: Thread) -> Iterator[None]:
    """`changing`, for a caller whose own transaction has read the thread under its lock, or has created it."""
    thread.version += 1
    yield
    thread.updated_at = timezone.now()
    _derive(thread)
    statements.update(thread, *_PROGRESS, *_DERIVED)
    announce(thread, streaming=False)


def announce(thread: Thread, *, streaming: bool) -> None:
    news = {"thread_id": thread.pk, "version": thread.version, "sequence": thread.sequence, "streaming": streaming}
    transaction.on_commit(lambda: thread_changed.send_robust(Thread, **news))


def _derive(thread: Thread) -> None:
    before = (thread.status, thread.current_batch_id)
    ((batch_id, status, undecided, running, warned),) = _standing(thread.pk)
    thread.status = ThreadStatus.RUNNING if running else _STATUS_FOR_BATCH.get(status, ThreadStatus.IDLE)
    thread.current_batch_id = batch_id
    thread.undecided = undecided or 0
    thread.needs_attention = thread.status == ThreadStatus.BLOCKED or warned

    moved = before != (thread.status, batch_id)
    if moved and not running:  # not between runs, where an automatic recovery may still change how calls end
        call_endings.record(thread)
    if moved and thread.status == ThreadStatus.IDLE:  # the turn is over, and so is the use of its client's credential
        ThreadInput.objects.filter(thread=thread).exclude(sealed_headers="").update(sealed_headers="")
    if moved and thread.status == ThreadStatus.WAITING:
        milestone.send(Thread, event=Milestone.BATCH_OPENED, thread=thread, batch_id=batch_id)
    # While it runs, an automatic recovery may still resolve the warnings.
    if thread.needs_attention and not running:
        new_warnings = _open_warnings(thread.pk).filter(announced=False).update(announced=True)
        if new_warnings or (moved and thread.status == ThreadStatus.BLOCKED):
            milestone.send(Thread, event=Milestone.ATTENTION_NEEDED, thread=thread, batch_id=batch_id)
