"""Raising findings, and resolving them: by a person, by later evidence, or by a recovery."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.core.calls import CallStatus
from approvals.core.outcome import findings
from approvals.core.outcome.findings import Code
from approvals.core.runs import RunKind
from approvals.core.votes import Action
from approvals.models import CONSOLE, Batch, Finding, Resolution, Run, RunStatus, Thread, ToolCall

from .. import access, audit
from ..access import Actor
from .locking import lock_thread

# These say that a run did not go through.
_FAILURES = (Code.NOT_DELIVERABLE, Code.RUN_FAILED, Code.INTERRUPT_REISSUED)


def acknowledge(*, actor: Actor, finding: Finding) -> Finding:
    with lock_thread(finding.thread_id) as thread:
        access.require_reviewer(actor, thread)
        if resolve(thread.findings.filter(pk=finding.pk), Resolution.ACKNOWLEDGED, actor.name):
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
        resolve(thread.findings.filter(pk__in=settled), Resolution.EVIDENCE)


def resolve_by_receipts(thread: Thread, call_numbers: Sequence[int], still_found: Sequence[findings.Finding]) -> None:
    keys = {key for number in call_numbers for key in findings.unconfirmed_keys(number)}
    keys -= {finding.key for finding in still_found}
    settled = [
        doubt.pk
        for doubt in thread.findings.open_warnings()
        if doubt.key in keys or (doubt.code == Code.DELIVERY_UNKNOWN and _approved_calls_are_known(doubt.batch_id))
    ]
    resolve(thread.findings.filter(pk__in=settled), Resolution.EVIDENCE)


def _approved_calls_are_known(batch_id: UUID | None) -> bool:
    approved = ToolCall.objects.filter(items__batch=batch_id, decision=Action.APPROVE)
    statuses = set(approved.values_list("status", flat=True))
    return batch_id is not None and bool(statuses) and CallStatus.UNCONFIRMED not in statuses


def resolve_by_recovery(batch: Batch) -> None:
    resolve(batch.findings.exclude(code=Code.DELIVERY_UNKNOWN), Resolution.RECOVERY)


def resolve_by_confirmation(thread: Thread, call: ToolCall, by: str) -> None:
    """The call's own warnings, and those about its batch or run once none of their calls is in doubt."""
    settled = Q(call_number=call.number)
    of_its_turn = thread.runs.filter(turn=thread.runs.values("turn").filter(number=call.run_number)[:1])
    if not thread.calls.filter(status=CallStatus.UNCONFIRMED, run_number__in=of_its_turn.values("number")).exists():
        settled |= Q(call_number=None, run__in=of_its_turn, code__in=[*_FAILURES, Code.DELIVERY_UNKNOWN])
    resolve(thread.findings.open_warnings().filter(settled), Resolution.CONFIRMED, by)


def resolve_by_stopping(thread: Thread, run: Run) -> None:
    """Whoever stops a reply knows why it ended. That needs attention only if it leaves a call in doubt."""
    if run.kind == RunKind.MESSAGE and not thread.calls.filter(run_number=run.number, status=CallStatus.UNCONFIRMED):
        resolve(run.findings.filter(code__in=_FAILURES), Resolution.ACKNOWLEDGED, run.stopped_by)


def supersede(thread: Thread, run: Run, raised: Sequence[Finding]) -> None:
    """A repeated failure is one warning with a count, and a stall's warning goes when another takes its place."""
    earlier = thread.findings.open_warnings().filter(call_number=None, code__in=_FAILURES).exclude(run=run)
    # For a call that nobody was asked about, its run's failure is the only warning that it may have run.
    in_doubt = thread.calls.filter(status=CallStatus.UNCONFIRMED, decision="").values("run_number")
    earlier = earlier.exclude(code=Code.RUN_FAILED, batch=None, run__number__in=in_doubt)
    for new in raised:
        if new.call_number is None and (new.batch_id or new.code in _FAILURES):
            replaced = earlier.filter(batch=new.batch_id) if new.batch_id else earlier.filter(batch=None, code=new.code)
            if times := sum(replaced.filter(code=new.code).values_list("times", flat=True)):
                thread.findings.filter(pk=new.pk).update(times=times + 1)
            resolve(replaced, Resolution.SUPERSEDED)
    if run.status != RunStatus.UNDELIVERED:  # its history held every message that had not arrived
        resolve(earlier.filter(code=Code.NOT_DELIVERABLE, batch=None), Resolution.SUPERSEDED)


def resolve(rows: QuerySet[Finding], resolution: Resolution, by: str = CONSOLE) -> int:
    return rows.filter(resolved_at=None).update(resolved_at=timezone.now(), resolution=resolution, resolved_by=by)
