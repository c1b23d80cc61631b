"""A reviewer has checked the real system, and records whether an unconfirmed call ran."""

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import Conflict
from approvals.core.calls import CallStatus
from approvals.models import ACTIVE, ToolCall
from approvals.threads.locking import lock_thread
from approvals.threads.notes import checked_text

from . import endings, findings, status, store


def confirm(*, actor: Actor, call: ToolCall, ran: bool, note: str) -> ToolCall:
    with lock_thread(call.thread_id) as thread:
        access.require_reviewer(actor, thread)
        access.require_not_erased(thread)
        note = checked_text(note, "note")
        row = thread.calls.get(pk=call.pk)
        if row.status != CallStatus.UNCONFIRMED:
            if said := row.confirmation:
                by = f", as {said['by']} recorded"
            else:
                by = ""
            raise Conflict("not_in_doubt", f"This call is not in doubt. It is {row.status.replace('_', ' ')}{by}.")
        if thread.runs.filter(status__in=ACTIVE).exists():
            raise Conflict("thread_busy", "The agent is working, and may still report on this call. Wait, or stop it.")
        confirmed = store.core_call(row)
        status.confirm(confirmed, ran=ran, by=actor.name, note=note, run_number=thread.run_count)
        store.save_outcome(thread, row, confirmed)
        data = {"call": str(row.pk), "tool": row.name, "arguments": row.arguments, "status": row.status, "note": note}
        audit.record(actor, "call.confirmed", thread, **data)
        findings.resolve_by_confirmation(thread, row, actor.name)
        endings.record(thread)
        if batch := thread.current_batch:  # What its recovery would send may have changed.
            batch.save_new_version()
    return row
