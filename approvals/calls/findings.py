"""Raising findings, and resolving them: by a person, by later evidence, or by a recovery."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.core import findings
from approvals.core.calls import CallStatus
from approvals.core.findings import Code
from approvals.core.votes import Action
from approvals.models import CONSOLE, Batch, Finding, Resolution, Thread, ToolCall
from approvals.threads.locking import lock_thread

from . import call_warnings

# These say that a run did not go through.
FAILURES = (Code.NOT_DELIVERABLE, Code.RUN_FAILED, Code.INTERRUPT_REISSUED)


def acknowledge(*, actor: Actor, finding: Finding) -> Finding:
    with lock_thread(finding.thread_id) as thread:
        access.require_reviewer(actor, thread)
        if resolve(thread.findings.filter(pk=finding.pk), Resolution.ACKNOWLEDGED, actor.name):
            audit.record(actor, "finding.acknowledged", thread, finding=str(finding.pk), code=finding.code)
        finding.refresh_from_db()
    return finding


def raise_new(
    thread: Thread, run_id: UUID | None, stalled: Batch | None, found: Sequence[findings.Finding]
) -> list[Finding]:
    """Store those that have not been raised before, and return them."""
    if not found:
        return []
    known = set(thread.findings.values_list("key", flat=True))
    return Finding.objects.bulk_create(
        Finding(
            thread=thread,
            run_id=run_id,
            batch=stalled if finding.stalls else None,
            call_number=finding.call_number,
            key=key,
            code=finding.code,
            level=finding.level,
            message=finding.message,
            sequences=[sequence for sequence in finding.sequences if sequence],
        )
        for key, finding in {finding.key: finding for finding in found}.items()
        if key not in known
    )


def resolve_by_receipts(thread: Thread, call_numbers: Sequence[int], still_found: Sequence[findings.Finding]) -> None:
    keys = {key for number in call_numbers for key in call_warnings.unconfirmed_keys(number)}
    keys -= {finding.key for finding in still_found}
    settled = [
        doubt.pk
        for doubt in thread.findings.open_warnings()
        if doubt.key in keys or (doubt.code == Code.DELIVERY_UNKNOWN and approved_calls_are_known(doubt.batch_id))
    ]
    resolve(thread.findings.filter(pk__in=settled), Resolution.EVIDENCE)


def approved_calls_are_known(batch_id: UUID | None) -> bool:
    approved = ToolCall.objects.filter(items__batch=batch_id, decision=Action.APPROVE)
    statuses = set(approved.values_list("status", flat=True))
    return batch_id is not None and bool(statuses) and CallStatus.UNCONFIRMED not in statuses


def resolve_by_recovery(batch: Batch) -> None:
    resolve(batch.findings.exclude(code=Code.DELIVERY_UNKNOWN), Resolution.RECOVERY)


def resolve_by_confirmation(thread: Thread, call: ToolCall, by: str) -> None:
    """Resolve the call's own warnings, and those about its batch or run once none of their calls is in doubt."""
    settled = Q(call_number=call.number)
    of_its_turn = thread.runs.filter(turn=thread.runs.values("turn").filter(number=call.run_number)[:1])
    if not thread.calls.filter(status=CallStatus.UNCONFIRMED, run_number__in=of_its_turn.values("number")).exists():
        settled |= Q(call_number=None, run__in=of_its_turn, code__in=[*FAILURES, Code.DELIVERY_UNKNOWN])
    resolve(thread.findings.open_warnings().filter(settled), Resolution.CONFIRMED, by)


def resolve(rows: QuerySet[Finding], resolution: Resolution, by: str = CONSOLE) -> int:
    return rows.filter(resolved_at=None).update(resolved_at=timezone.now(), resolution=resolution, resolved_by=by)
