"""Resolving a thread's earlier warnings by what a run has come to."""

from collections.abc import Sequence

from approvals.calls import call_warnings
from approvals.calls.findings import FAILURES, approved_calls_are_known, resolve
from approvals.core import findings
from approvals.core.calls import CallStatus
from approvals.core.findings import Code
from approvals.core.runs import RunKind
from approvals.models import Finding, Resolution, Run, RunStatus, Thread


def resolve_by_evidence(thread: Thread, run: Run, still_found: Sequence[findings.Finding]) -> None:
    """Resolve the earlier warnings that a call may or may not have run, where this run has shown which."""
    doubts = [Code.APPROVAL_UNCONFIRMED, Code.CALL_UNANSWERED, Code.DELIVERY_UNKNOWN]
    keys = {finding.key for finding in still_found}
    settled = []
    for doubt in thread.findings.open_warnings().filter(code__in=doubts).exclude(run=run):
        if doubt.code == Code.DELIVERY_UNKNOWN:
            if not run.error and approved_calls_are_known(doubt.batch_id):
                settled.append(doubt.pk)
        elif (
            doubt.call_number
            and doubt.key in call_warnings.unconfirmed_keys(doubt.call_number)
            and doubt.key not in keys
        ):
            settled.append(doubt.pk)
    if settled:
        resolve(thread.findings.filter(pk__in=settled), Resolution.EVIDENCE)


def resolve_by_stopping(thread: Thread, run: Run) -> None:
    """Whoever stops a reply knows why it ended. That needs attention only if it leaves a call in doubt."""
    if run.kind == RunKind.MESSAGE and not thread.calls.filter(run_number=run.number, status=CallStatus.UNCONFIRMED):
        resolve(run.findings.filter(code__in=FAILURES), Resolution.ACKNOWLEDGED, run.stopped_by)


def supersede(thread: Thread, run: Run, raised: Sequence[Finding]) -> None:
    """A repeated failure is one warning with a count, and a stall's warning goes when another takes its place."""
    earlier = thread.findings.open_warnings().filter(call_number=None, code__in=FAILURES).exclude(run=run)
    # For a call that nobody was asked about, its run's failure is the only warning that it may have run.
    in_doubt = thread.calls.filter(status=CallStatus.UNCONFIRMED, decision="").values("run_number")
    earlier = earlier.exclude(code=Code.RUN_FAILED, batch=None, run__number__in=in_doubt)
    for new in raised:
        if new.call_number is None and (new.batch_id or new.code in FAILURES):
            if new.batch_id:
                replaced = earlier.filter(batch=new.batch_id)
            else:
                replaced = earlier.filter(batch=None, code=new.code)
            if times := sum(replaced.filter(code=new.code).values_list("times", flat=True)):
                thread.findings.filter(pk=new.pk).update(times=times + 1)
            resolve(replaced, Resolution.SUPERSEDED)
    if run.status != RunStatus.UNDELIVERED:  # Its history held every message that had not arrived.
        resolve(earlier.filter(code=Code.NOT_DELIVERABLE, batch=None), Resolution.SUPERSEDED)
