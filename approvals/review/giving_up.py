"""Giving a thread up: whatever is open is closed, and nothing is sent."""

from dataclasses import asdict

from approvals import access, audit
from approvals.access import Actor
from approvals.calls import findings
from approvals.common.errors import Conflict
from approvals.core.votes import Action, Decision
from approvals.models import UNSETTLED, BatchStatus, Resolution, Thread, ThreadStatus
from approvals.threads.locking import lock_thread
from approvals.threads.notes import checked_text

from . import batches, sources


def require_as_seen(thread: Thread, run_number: int | None) -> None:
    """`run_number` is that of the last run which the actor has seen, if they said."""
    if run_number not in (None, thread.run_count):
        raise Conflict("stale_thread", "The thread has moved on since you looked. Look at it again.")


def abandon(*, actor: Actor, thread: Thread, note: str = "", run_number: int | None = None) -> Thread:
    """Close whatever is open and resolve every warning. Nothing is sent, and a call in doubt stays so.

    `run_number` is that of the last run which the actor has seen.
    """
    with lock_thread(thread.pk) as thread:
        access.require_reviewer(actor, thread)
        access.require_not_erased(thread)
        note = checked_text(note, "note", required=False)
        if thread.status == ThreadStatus.RUNNING:
            raise Conflict("thread_busy", "The agent is still working. Stop it first.")
        require_as_seen(thread, run_number)
        if batch := thread.batches.filter(status__in=UNSETTLED).first():
            if batch.status == BatchStatus.OPEN:  # No vote on it was ever sent.
                batch.items.update(decision=asdict(Decision(Action.CANCEL, reason=note, by=[actor.name])))
            sources.of(batch).give_up(batch)
            batches.set_status(batch, BatchStatus.CLOSED)
        if batch or thread.needs_attention:
            findings.resolve(thread.findings.open_warnings(), Resolution.ABANDONED, actor.name)
            audit.record(actor, "thread.abandoned", thread, batch=batch and str(batch.pk), note=note)
    return thread
