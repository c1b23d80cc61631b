"""A permit is the single use of one approval. Its receipt is the tool's own word on how the call ended.

Whoever gives a permit first asks `review/usable_approvals.py` whether the approval may still be used.
"""

from collections.abc import Iterable
from uuid import UUID

from approvals import audit
from approvals.access import Actor
from approvals.common.errors import ApplicationError, Conflict
from approvals.core.calls import Call, Sign
from approvals.core.findings import Finding
from approvals.core.permits import Refusal
from approvals.core.values import Json
from approvals.models import Permit, Thread, ToolCall

from . import call_warnings, findings, status, store


class PermitRefused(ApplicationError):
    status = 409

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.code, f"{refusal.reason.capitalize()}.")
        if refusal.code == Refusal.NOT_APPROVED:
            self.status = 403


def create(actor: Actor, thread: Thread, call: ToolCall, attempt_id: str, run_id: UUID | None = None) -> Permit:
    """Use the call's approval up. The caller must hold the thread's lock."""
    permit = Permit.objects.create(tool_call=call, run_id=run_id, attempt=attempt_id)
    if not thread.has_permits:
        thread.has_permits = True
        thread.save(update_fields=["has_permits"])
    data = {"permit": str(permit.pk), "call": str(call.pk), "run": run_id and str(run_id)}
    audit.record(actor, "permit.issued", thread, **data, tool=call.name, arguments=call.arguments)
    return permit


def is_repeat(row: ToolCall, receipt: Json) -> bool:
    """Say whether the call has this receipt already. The first one stands, so one that differs is refused."""
    if row.receipt is not None and row.receipt["status"] != receipt["status"]:
        raise _already_has_a_receipt(row)
    return row.receipt is not None


def record_receipt(actor: Actor, thread: Thread, permit: Permit, receipt: Json, run_number: int) -> Call:
    """Store a permit's first receipt. The caller is saving the thread's changes."""
    row = permit.tool_call
    call = store.core_call(row)
    status.take_receipt(call, run_number, receipt)
    store.save_outcome(thread, row, call)
    data = {"call": str(row.pk), "tool": row.name, "permit": str(permit.pk)}
    audit.record(actor, "receipt.recorded", thread, **data, status=call.status)
    return call


def record_voided(
    actor: Actor, thread: Thread, permit: Permit, run_number: int, *, may_have_run_unguarded: bool = False
) -> Call:
    """Store that no receipt will come, because the tool never started. The caller is saving the thread's changes."""
    row = permit.tool_call
    if row.receipt is not None:
        raise _already_has_a_receipt(row)
    permit.voided = True
    permit.save(update_fields=["voided"])
    call = store.core_call(row)
    status.void_permit(call, run_number, may_have_run_unguarded=may_have_run_unguarded)
    store.save_outcome(thread, row, call)
    data = {"call": str(row.pk), "tool": row.name, "permit": str(permit.pk)}
    audit.record(actor, "permit.voided", thread, **data, arguments=call.arguments)
    return call


def _already_has_a_receipt(row: ToolCall) -> Conflict:
    return Conflict("receipt_differs", f"This permit already has a receipt that says {row.status}.")


def update_findings(thread: Thread, run_id: UUID | None, calls: Iterable[Call]) -> None:
    """For the calls that the guard has reported on, resolve the doubts, and warn of each that failed or never began."""
    reported = [call for call in calls if call.receipt or call.has(Sign.PERMIT_VOIDED)]
    found: list[Finding] = []
    for call in reported:
        found += call_warnings.about_call(call, known_faults={})
        found += call_warnings.without_permit(call)
    findings.raise_new(thread, run_id, None, found)
    if reported:
        findings.resolve_by_receipts(thread, [call.number for call in reported], found)
