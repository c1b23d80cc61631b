"""Raising findings, and resolving them: by an acknowledgement, by later evidence, or by a recovery."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.core.calls import CallStatus
from approvals.core.outcome import findings
from approvals.core.outcome.findings import Code
from approvals.core.votes import Action
from approvals.models import CONSOLE, Batch, Finding, Resolution, Run, Thread, ToolCall

from .. import access, audit
from ..access import Actor
from .locking import lock_thread


def acknowledge(*, actor: Actor, finding: Finding) -> Finding:
    with lock_thread(finding.thread_id) as thread:
        access.require_reviewer(actor, thread)
        if _resolve(thread.findings.filter(pk=finding.pk), Resolution.ACKNOWLEDGED, actor.name):
            audit.record(actor, "finding.acknowledged", thread, finding=str(finding.pk), code=finding.code)
        finding.refresh_from_db()
    return finding


def raise_new(thread: Thread, run_id: UUID, stalled: Batch | None, found: Sequence[findings.Finding]) -> list[Finding]:
    """Store those that have not been raised before, and return them."""
    known = set(thread.findings.values_list("key", flat=True)) if found else set()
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


def resolve_by_evidence(thread: Thread, run: Run, still_found: Sequence[findings.Finding]) -> None:
    """Resolve the earlier warnings that a call may or may not have run, where this run has shown which."""
    doubts = [Code.APPROVAL_UNCONFIRMED, Code.CALL_UNANSWERED, Code.DELIVERY_UNKNOWN]
    keys, settled = {finding.key for finding in still_found}, []
    for doubt in thread.findings.open_warnings().filter(code__in=doubts).exclude(run=run):
        if doubt.code == Code.DELIVERY_UNKNOWN:
            if not run.error and _approved_calls_are_known(doubt.batch_id):
                settled.append(doubt.pk)
        elif doubt.call_number and doubt.key in findings.unconfirmed_keys(doubt.call_number) and doubt.key not in keys:
            settled.append(doubt.pk)
    if settled:
        _resolve(thread.findings.filter(pk__in=settled), Resolution.EVIDENCE)


def resolve_by_receipts(thread: Thread, call_numbers: Sequence[int]) -> None:
    keys = {key for number in call_numbers for key in findings.unconfirmed_keys(number)}
    settled = [
        doubt.pk
        for doubt in thread.findings.open_warnings()
        if doubt.key in keys or (doubt.code == Code.DELIVERY_UNKNOWN and _approved_calls_are_known(doubt.batch_id))
    ]
    _resolve(thread.findings.filter(pk__in=settled), Resolution.EVIDENCE)


def _approved_calls_are_known(batch_id: UUID | None) -> bool:
    approved = ToolCall.objects.filter(items__batch=batch_id, decision=Action.APPROVE)
    statuses = set(approved.values_list("status", flat=True))
    return batch_id is not None and bool(statuses) and CallStatus.UNCONFIRMED not in statuses


def resolve_by_recovery(batch: Batch) -> None:
    _resolve(batch.findings.exclude(code=Code.DELIVERY_UNKNOWN), Resolution.RECOVERY)


def _resolve(rows: QuerySet[Finding], resolution: Resolution, by: str = CONSOLE) -> int:
    return rows.filter(resolved_at=None).update(resolved_at=timezone.now(), resolution=resolution, resolved_by=by)
