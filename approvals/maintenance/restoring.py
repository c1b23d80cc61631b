"""Stalling whatever a restored backup left unsettled, because it may have been decided, sent or run since."""

from uuid import UUID

from django.db import connection
from django.utils import timezone

from approvals import audit
from approvals.access import THE_COMMAND_LINE, THE_CONSOLE
from approvals.agui.runs import conversations, recoveries
from approvals.calls import findings, status
from approvals.calls.status import News
from approvals.core.calls import CallStatus
from approvals.core.findings import Code, Finding
from approvals.core.runs import RunKind, Stall
from approvals.direct import ending
from approvals.models import ACTIVE, RunStatus, Thread, ThreadStatus
from approvals.threads.locking import lock_thread

# This table is created with the restored data and dropped once everything is stalled, so no crash can skip that step.
_MARKER = "approvals_restore_pending"
MARK_PENDING = f"CREATE TABLE IF NOT EXISTS {_MARKER} (pending integer)"

_CAUSE = "the console was restored from a backup"
_ABOUT_BATCH = [
    "The console was restored from a backup, in which this batch was not settled. It may have been decided and sent "
    "since, so its calls may or may not have run.",
    "Nothing will be sent for it, because that could run a call twice. Check the system that the tools act on, then "
    "close the batch.",
]
_ABOUT_RUN = [
    "The console was restored from a backup, in which this run had not ended. What the agent did in it is not known.",
    "It will not be sent again. Check the agent, then send a message to continue the conversation.",
]


def is_pending() -> bool:
    return _MARKER in connection.introspection.table_names()


def stall_unsettled() -> None:
    """Stall every unsettled batch and end every run. No process may be serving. Repeating it does no harm."""
    busy = list(Thread.objects.exclude(status=ThreadStatus.IDLE).values_list("pk", flat=True))
    for thread_id in busy:
        _give_up(thread_id)
    audit.record(THE_COMMAND_LINE, "backup.restored", threads_affected=len(busy))
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE IF EXISTS {_MARKER}")


def _give_up(thread_id: UUID) -> None:
    with lock_thread(thread_id) as thread:
        if thread.agent.asks_for_itself:
            ending.close_after_restore(thread)
            return
        batch = thread.current_batch
        run = thread.runs.filter(status__in=ACTIVE).first()
        conversation = conversations.load_conversation(thread)
        doubtful = conversation.in_flight()
        if batch or (run and run.kind != RunKind.MESSAGE):
            # A recovery may since have delivered what the backup knows not to have run.
            decided = conversation.by_numbers(item.call_number for item in conversations.last_turn_items(thread))
            doubtful += [call for call in conversation.with_siblings(decided) if call.status == CallStatus.NOT_RUN]
        for call in doubtful:
            status.move(call, News.RESTORE)
        conversations.save_conversation(thread, conversation)
        subject = f"restore-{thread.version}"
        if run:
            thread.runs.filter(pk=run.pk).update(status=RunStatus.CUT, error=_CAUSE, finished_at=timezone.now())
        if batch:
            batch.thread = thread  # Stalling changes the thread, and this is the copy that is saved.
            recoveries.stall(batch, Stall.UNKNOWN, [])  # With no item pending, not even closing it sends an answer.
            audit.record(THE_CONSOLE, "batch.stalled_by_restore", thread, batch=str(batch.pk))
            found = Finding(Code.DELIVERY_UNKNOWN, subject, _ABOUT_BATCH, stalls=True)
            findings.raise_new(thread, run.pk if run else batch.run_id, batch, [found])
        elif run:
            findings.raise_new(thread, run.pk, None, [Finding(Code.RUN_FAILED, subject, _ABOUT_RUN)])
