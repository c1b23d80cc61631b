"""A permit is the single use of one approval. Its receipt is the tool's own word on how the call ended.

Whoever gives a permit first asks `review/approvals.py` whether the approval may still be used.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.common.errors import ApplicationError, Conflict
from approvals.core.calls import Call, Sign
from approvals.core.findings import Finding
from approvals.core.permits import Refusal
from approvals.core.values import Json
from approvals.models import BatchStatus, Permit, Thread, ThreadStatus, ToolCall
from approvals.threads.locking import saving_changes, saving_progress

from . import call_warnings, endings, findings, status, store


class PermitRefused(ApplicationError):
    status = 409

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.code, f"{refusal.reason.capitalize()}.")
        if refusal.code == Refusal.NOT_APPROVED:
            self.status = 403


def create(thread: Thread, call: ToolCall, attempt_id: str, run_id: UUID) -> Permit:
    """Use the call's approval up. The caller must hold the thread's lock."""
    permit = Permit.objects.create(tool_call=call, run_id=run_id, attempt=attempt_id)
    if not thread.has_permits:
        thread.has_permits = True
        thread.save(update_fields=["has_permits"])
    data = {"permit": str(permit.pk), "call": str(call.pk), "run": str(run_id)}
    audit.record(THE_CONSOLE, "permit.issued", thread, **data, tool=call.name, arguments=call.arguments)
    return permit


def record_receipt(thread: Thread, permit: Permit, receipt: Json, run_number: int) -> None:
    """Store a permit's receipt. The first one stands, and repeating it changes nothing."""
    row = permit.tool_call
    if row.receipt is not None:
        if row.receipt["status"] != receipt["status"]:
            raise _already_has_a_receipt(row)
        return
    with _changing_call(thread, permit) as call:
        status.take_receipt(call, run_number, receipt)
        data = {"call": str(row.pk), "tool": row.name, "permit": str(permit.pk)}
        audit.record(THE_CONSOLE, "receipt.recorded", thread, **data, status=call.status)


def record_voided(thread: Thread, permit: Permit, run_number: int, *, may_have_run_unguarded: bool) -> None:
    """Store that no receipt will come for this permit, because its tool never started."""
    row = permit.tool_call
    if row.receipt is not None:
        raise _already_has_a_receipt(row)
    permit.voided = True
    permit.save(update_fields=["voided"])
    with _changing_call(thread, permit) as call:
        status.void_permit(call, run_number, may_have_run_unguarded=may_have_run_unguarded)
        data = {"call": str(row.pk), "tool": row.name, "permit": str(permit.pk)}
        audit.record(THE_CONSOLE, "permit.voided", thread, **data, arguments=call.arguments)


def _already_has_a_receipt(row: ToolCall) -> Conflict:
    return Conflict("receipt_differs", f"This permit already has a receipt that says {row.status}.")


@contextmanager
def _changing_call(thread: Thread, permit: Permit) -> Iterator[Call]:
    """Give the permit's call to be changed, and store it with whatever follows."""
    call = store.core_call(permit.tool_call)
    if thread.status == ThreadStatus.RUNNING:  # The findings and the trail follow when it stops.
        with saving_progress([thread]):
            yield call
            store.save_outcome(thread, permit.tool_call, call)
        return
    with saving_changes(thread):
        yield call
        store.save_outcome(thread, permit.tool_call, call)
        update_findings(thread, permit.run_id, [call])
        endings.record(thread)
        batch = thread.current_batch
        if batch and batch.status == BatchStatus.STALLED:  # What its recovery would send may have changed.
            batch.save_new_version()


def update_findings(thread: Thread, run_id: UUID, calls: Iterable[Call]) -> None:
    """For the calls that the guard has reported on, resolve the doubts, and warn of each that failed or never began."""
    reported = [call for call in calls if call.receipt or call.has(Sign.PERMIT_VOIDED)]
    if not reported:
        return
    found: list[Finding] = []
    for call in reported:
        found += call_warnings.about_call(call, known_faults={})
        found += call_warnings.without_permit(call)
    findings.raise_new(thread, run_id, None, found)
    findings.resolve_by_receipts(thread, [call.number for call in reported], found)
