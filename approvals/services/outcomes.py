"""What follows from a run's outcome for its batch, the next batch and the findings."""

from approvals.core import findings as core_findings
from approvals.core import recovery
from approvals.core.calls import Chip
from approvals.core.fold import Fold
from approvals.core.items import Item
from approvals.core.outcome import Outcome, Result
from approvals.core.runs import RunKind
from approvals.models import Batch, BatchStatus, Run, Thread

from . import audit, batches, carrying, claims, findings, recoveries, store
from .access import THE_CONSOLE


def apply(thread: Thread, run: Run, fold: Fold, outcome: Outcome) -> None:
    """Runs inside the transaction that ends the run, after its conversation is stored."""
    answered = store.batch_of(thread, run.batch_id) if run.batch_id else None
    if answered:
        data = {"batch": str(answered.pk), "run": str(run.pk), "result": outcome.result, "error": outcome.error}
        audit.record(THE_CONSOLE, "resume.ended", thread, **data)
    _update_agent(thread, outcome)
    if answered and answered.status == BatchStatus.SUBMITTED and (outcome.items or not outcome.stall):
        batches.set_status(answered, BatchStatus.SETTLED)
        if run.stall and outcome.result in (Result.FINISHED, Result.PAUSED):
            findings.resolve_by_recovery(answered)

    opened = batches.open_batch(thread, run, outcome.dialect.name, outcome.items) if outcome.items else None
    stalled = _stall(thread, run, outcome, opened or answered)

    again = _left_undone_by_release(run, fold, outcome)
    found = outcome.findings + _not_repeated(run, fold, outcome, again)
    findings.raise_new(thread, run.pk, stalled, found)
    findings.resolve_by_evidence(thread, run, found)

    if stalled:
        recoveries.after_stall(thread, stalled, run)
    elif opened:
        carrying.carry_over(thread, opened, fold.conversation)
    elif answered and again and outcome.result == Result.FINISHED:
        recoveries.ask_again(thread, answered, store.load_conversation(thread), again, carry=True)


def _update_agent(thread: Thread, outcome: Outcome) -> None:
    if outcome.error:
        claims.note_error(thread, outcome.error)
    if outcome.items:
        thread.dialect = outcome.dialect.name
        if thread.agent.last_dialect != thread.dialect:
            claims.note_on_agent(thread, last_dialect=thread.dialect)


def _stall(thread: Thread, run: Run, outcome: Outcome, batch: Batch | None) -> Batch | None:
    if outcome.stall is None:
        return None
    # A message can learn that the agent still holds a batch that was given up, or one that the console never saw.
    batch = batch or thread.batches.order_by("-number").first()
    batch = batch or batches.open_batch(thread, run, outcome.dialect.name, [])
    batches.stall(batch, outcome.stall, outcome.held)
    return batch


def _left_undone_by_release(run: Run, fold: Fold, outcome: Outcome) -> list[Item]:
    if run.kind != RunKind.RELEASE or outcome.stall:
        return []
    undone = recovery.left_undone(fold.conversation, fold.run.decided, [each.item for each in fold.run.answers])
    return [item for item in undone if fold.conversation.calls[item.call_number or 0].status == Chip.NOT_RUN]


def _not_repeated(run: Run, fold: Fold, outcome: Outcome, undone: list[Item]) -> list[core_findings.Finding]:
    """Approved calls that a reask has failed to bring back."""
    if run.kind == RunKind.FOLLOW_UP:
        undone = store.pick(fold.run.decided, run.item_ids)
    elif outcome.result == Result.FINISHED:  # the follow-up is still to come
        return []
    missing = recovery.not_repeated(fold.conversation, undone, run.number)
    return [core_findings.not_repeated(call, fold.ended_at) for call in missing]
