"""The frame around every change to a thread: its lock, its derived fields, and the word to whoever listens."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from approvals.core.findings import Level
from approvals.models import ACTIVE, UNSETTLED, BatchStatus, Item, Thread, ThreadStatus

# Both are sent after the commit, and are only hints: the database is the truth.
thread_changed = Signal()  # with `thread_id`, `version`, and `streaming` if only a run's progress changed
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


@contextmanager
def changing(thread_id: UUID, *, streaming: bool = False) -> Iterator[Thread]:
    """One transaction, holding the thread's lock. Whatever is read inside it is current."""
    with transaction.atomic():
        thread = Thread.objects.select_for_update(of=["self"]).select_related("agent").get(pk=thread_id)
        thread.version += 1
        yield thread
        thread.updated_at = timezone.now()
        if not streaming:
            _derive(thread)
        thread.save(update_fields=_PROGRESS if streaming else _PROGRESS + _DERIVED)
        transaction.on_commit(
            lambda: thread_changed.send_robust(Thread, thread_id=thread.pk, version=thread.version, streaming=streaming)
        )


def _derive(thread: Thread) -> None:
    before = (thread.status, thread.current_batch_id)
    batch_id, status = thread.batches.filter(status__in=UNSETTLED).values_list("pk", "status").first() or (None, "")
    running = thread.runs.filter(status__in=ACTIVE).exists()
    thread.status = ThreadStatus.RUNNING if running else _STATUS_FOR_BATCH.get(status, ThreadStatus.IDLE)
    thread.current_batch_id = batch_id
    thread.undecided = Item.objects.filter(batch=batch_id, decision=None).count() if status == BatchStatus.OPEN else 0
    warnings = thread.findings.filter(level=Level.WARNING, resolved_at=None)
    thread.needs_attention = thread.status == ThreadStatus.BLOCKED or warnings.exists()

    moved = before != (thread.status, batch_id)
    if moved and thread.status == ThreadStatus.WAITING:
        milestone.send(Thread, event=Milestone.BATCH_OPENED, thread=thread, batch_id=batch_id)
    # While it runs, an automatic recovery may still resolve the warnings.
    if thread.needs_attention and not running:
        new_warnings = warnings.filter(announced=False).update(announced=True)
        if new_warnings or (moved and thread.status == ThreadStatus.BLOCKED):
            milestone.send(Thread, event=Milestone.ATTENTION_NEEDED, thread=thread, batch_id=batch_id)
