"""Locking a thread for a write, recomputing its status, and sending `thread_changed` after the commit."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.common.signals import Milestone, came_to_rest, milestone, thread_changed, thread_saved
from approvals.models import ACTIVE, UNSETTLED, BatchStatus, Thread, ThreadStatus, Turn

_STATUS_FOR_BATCH: dict[str, ThreadStatus] = {
    BatchStatus.SUBMITTED: ThreadStatus.RUNNING,
    BatchStatus.OPEN: ThreadStatus.WAITING,
    BatchStatus.STALLED: ThreadStatus.BLOCKED,
}
# Every write ends with this query, and the ORM took a tenth of a round trip's processor time to build it.
_STATUS_INPUTS = f"""
    SELECT
        batch.id,
        batch.status,
        (SELECT COUNT(*) FROM approvals_item WHERE batch_id = batch.id AND batch.status = 'open' AND decision IS NULL),
        EXISTS (SELECT 1 FROM approvals_run WHERE thread_id = thread.id AND status IN {tuple(map(str, ACTIVE))}),
        EXISTS (
            SELECT 1 FROM approvals_finding WHERE thread_id = thread.id AND level = 'warning' AND resolved_at IS NULL
        )
    FROM approvals_thread thread
    LEFT JOIN approvals_batch batch ON batch.thread_id = thread.id AND batch.status IN {tuple(map(str, UNSETTLED))}
    WHERE thread.id = %s
"""
_PROGRESS = "UPDATE approvals_thread SET version = %s, sequence = %s, updated_at = %s WHERE id = %s"


def locked_threads() -> QuerySet[Thread]:
    return Thread.objects.select_for_update(of=["self"]).select_related("agent")


@contextmanager
def lock_thread(thread_id: UUID) -> Iterator[Thread]:
    """Open one transaction that holds the thread's lock. The thread's own rows stay as they are read inside it."""
    with transaction.atomic(), saving_changes(thread := locked_threads().get(pk=thread_id)):
        yield thread


@contextmanager
def saving_changes(thread: Thread) -> Iterator[None]:
    """Do as `lock_thread` does, for a caller whose own transaction has already locked or created the thread."""
    thread.version += 1
    yield
    thread.updated_at = timezone.now()
    thread_saved.send(Thread, thread=thread)
    _recompute_status(thread)
    thread.save()
    _announce(thread, streaming=False)


@contextmanager
def lock_for_progress(thread_ids: Collection[UUID]) -> Iterator[list[Thread]]:
    """Lock, more cheaply, many threads whose runs go on. Their status stays, and only `sequence` may be set."""
    with transaction.atomic():
        rows = locked_threads().filter(pk__in=thread_ids).order_by("pk")
        columns = ("version", "sequence", "has_permits", "has_secrets", "agent__tools")
        with saving_progress(threads := list(rows.only(*columns))):
            yield threads


@contextmanager
def saving_progress(threads: Collection[Thread]) -> Iterator[None]:
    """Do as `lock_for_progress` does, for a caller whose own transaction has already locked the threads."""
    for thread in threads:
        thread.version += 1
    yield
    with connection.cursor() as cursor:  # `bulk_update` builds an expression for each value, at many times the cost.
        moment = Thread._meta.get_field("updated_at").get_db_prep_value(timezone.now(), connection)
        cursor.executemany(_PROGRESS, [(each.version, each.sequence, moment, each.pk.hex) for each in threads])
    for thread in threads:
        _announce(thread, streaming=True)


def _announce(thread: Thread, *, streaming: bool) -> None:
    facts = {"thread_id": thread.pk, "version": thread.version, "sequence": thread.sequence, "streaming": streaming}
    transaction.on_commit(lambda: thread_changed.send_robust(Thread, **facts))


def _status_inputs(thread: Thread) -> tuple[Any, ...]:
    with connection.cursor() as cursor:
        cursor.execute(_STATUS_INPUTS, [thread.pk.hex])  # SQLite stores an id like this, and PostgreSQL can read it.
        return tuple(cursor.fetchone())


def _recompute_status(thread: Thread) -> None:
    """Set the fields that follow from the thread's rows, and do what a change of status calls for."""
    before = (thread.status, thread.current_batch_id)
    batch_id, batch_status, thread.undecided, has_a_run, has_a_warning = _status_inputs(thread)
    thread.current_batch_id = batch_id and UUID(str(batch_id))
    if has_a_run:
        thread.status = ThreadStatus.RUNNING
    else:
        thread.status = _STATUS_FOR_BATCH.get(batch_status, ThreadStatus.IDLE)
    thread.needs_attention = thread.status == ThreadStatus.BLOCKED or bool(has_a_warning)
    if thread.status == ThreadStatus.RUNNING:
        return  # An automatic recovery may still change how calls end, and resolve the warnings.

    has_moved = before != (thread.status, thread.current_batch_id)
    if has_moved:
        came_to_rest.send(Thread, thread=thread)
    if has_moved and thread.status == ThreadStatus.IDLE:  # The turn is over, so its client's credential must go.
        Turn.objects.filter(thread=thread, number=thread.turn).update(sealed_headers="")
    if has_moved and thread.status == ThreadStatus.WAITING:
        milestone.send(Thread, event=Milestone.BATCH_OPENED, thread=thread, batch_id=thread.current_batch_id)
    if thread.needs_attention:
        new_warnings = thread.findings.open_warnings().filter(announced=False).update(announced=True)
        if new_warnings or (has_moved and thread.status == ThreadStatus.BLOCKED):
            milestone.send(Thread, event=Milestone.ATTENTION_NEEDED, thread=thread, batch_id=thread.current_batch_id)
