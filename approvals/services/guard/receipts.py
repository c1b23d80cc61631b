"""A receipt is the tool's own word on how a permitted call ended. It outranks whatever the agent reports."""

from collections.abc import Iterable
from uuid import UUID

from approvals.core import dialects
from approvals.core.calls import Call, Sign
from approvals.core.outcome.findings import about_call
from approvals.core.outcome.guard_findings import without_permit
from approvals.core.values import Json
from approvals.models import BatchStatus, Permit, Run, Thread, ThreadStatus, ToolCall

from .. import audit
from ..access import THE_CONSOLE
from ..errors import Conflict, NotFound
from ..threads import call_endings, findings, store
from ..threads.locking import locked_threads, saving_changes, saving_progress
from . import grants
from .pacing import paced_transaction


def record(*, run: Run, permit_id: UUID, receipt: Json) -> None:
    """It is taken after the run has ended too. The first one stands, and repeating it changes nothing."""
    with paced_transaction():
        thread = locked_threads().get(pk=run.thread_id)
        row = thread.calls.filter(permit=permit_id, permit__run=run).first()
        if row is None:
            raise NotFound("This grant took no such permit.")
        if row.receipt is not None:
            if row.receipt["status"] != receipt["status"]:
                raise _differs(row)
            return
        call = store.core_call(row)
        call.take_permit(run.number, receipt)
        _store(thread, run, row, call, "receipt.recorded", permit=str(permit_id), status=call.status)


def record_voided(thread: Thread, run: Run, permit: Permit) -> None:
    """No receipt will come for this permit of the locked thread, because its tool never started."""
    row = permit.tool_call
    if row.receipt is not None:
        raise _differs(row)
    permit.voided = True
    permit.save(update_fields=["voided"])
    call = store.core_call(row)
    grants.take_voided(thread, call, run_number=run.number, turn=run.turn)
    _store(thread, run, row, call, "permit.voided", permit=str(permit.pk), arguments=call.arguments)


def _differs(row: ToolCall) -> Conflict:
    return Conflict("receipt_differs", f"This permit already has a receipt that says {row.status}.")


def _store(thread: Thread, run: Run, row: ToolCall, call: Call, action: str, **data: object) -> None:
    is_running = thread.status == ThreadStatus.RUNNING
    with saving_progress([thread]) if is_running else saving_changes(thread):
        store.save_outcome(thread, row, call)
        audit.record(THE_CONSOLE, action, thread, call=str(row.pk), tool=row.name, **data)
        if not is_running:  # otherwise the end of the run does both
            update_findings(thread, run.pk, [call])
            call_endings.record(thread)
            # What its recovery would send may have changed.
            if (batch := thread.current_batch) and batch.status == BatchStatus.STALLED:
                batch.save_new_version()


def update_findings(thread: Thread, run_id: UUID, calls: Iterable[Call]) -> None:
    """For the calls that the guard has reported on, resolve the doubts, and warn of each that failed or never began."""
    if confirmed := [call for call in calls if call.receipt or call.has(Sign.PERMIT_VOIDED)]:
        dialect = dialects.named(thread.dialect)
        found = [each for call in confirmed for each in about_call(call, dialect, 0)]
        found += [each for call in confirmed for each in without_permit(call)]
        findings.raise_new(thread, run_id, None, found)
        findings.resolve_by_receipts(thread, [call.number for call in confirmed], found)
