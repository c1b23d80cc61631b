"""Storing what follows from a run's outcome: for the batch that it answered, the batch that it opens, and findings."""

from approvals import models
from approvals.core.calls import CallStatus
from approvals.core.items import Item
from approvals.core.outcome.conclusion import Outcome, Result
from approvals.core.outcome.findings import Finding, not_repeated, pause_wiped
from approvals.core.resume import recovery
from approvals.core.runs import RunKind
from approvals.core.stream.fold import Fold
from approvals.models import Batch, BatchStatus, CalledTool, GatedTool, Run, Thread

from .. import audit
from ..access import THE_CONSOLE
from ..guard import grants, receipts
from ..review import batches, recoveries, saying_no, without_people
from ..threads import findings, store
from . import claims


def apply_outcome(thread: Thread, run: Run, fold: Fold, outcome: Outcome) -> None:
    """Call this in the transaction that ends the run, after its conversation is stored."""
    answered = thread.batches.get(pk=run.batch_id) if run.batch_id else None
    if answered:
        data = {"batch": str(answered.pk), "run": str(run.pk), "result": outcome.result, "error": outcome.error}
        audit.record(THE_CONSOLE, "resume.ended", thread, **data)
    _note_error_and_dialect(thread, run, outcome)
    _note_called_tools(thread, run, fold)
    if fold.end.started or fold.recorder.guarded_tools:  # the reply was the agent's own, and not some proxy's
        grants.note_on_agent(thread, run, fold.recorder.guarded_tools)
    if answered and answered.status == BatchStatus.SUBMITTED and (outcome.items or not outcome.stall):
        batches.set_status(answered, BatchStatus.SETTLED)
        if run.stall and outcome.result in (Result.FINISHED, Result.PAUSED):
            findings.resolve_by_recovery(answered)
    opened = batches.open_batch(thread, run, outcome.dialect.name, outcome.items) if outcome.items else None
    stalled = _stall(thread, run, outcome, opened or answered)
    again = _left_undone_by_release(run, fold, outcome)
    found = outcome.findings + _not_repeated(run, fold, outcome, again) + _wiped_pause(run, fold, outcome)
    raised = findings.raise_new(thread, run.pk, stalled, found)
    if thread.needs_attention:  # it had warnings before this run
        findings.resolve_by_evidence(thread, run, found + outcome.premature)
        findings.supersede(thread, run, raised)
    if run.stopped_by:
        findings.resolve_by_stopping(thread, run)
    if run.kind == RunKind.FOLLOW_UP:
        _note_retries(thread, run, fold)
    receipts.update_findings(thread, run.pk, fold.conversation.calls.values())  # one may have come this moment
    if run.stopped_by:  # nothing may follow by itself
        return
    if waiting := stalled or opened:
        saying_no.apply_to(waiting)
        if waiting.status == BatchStatus.OPEN:
            without_people.decide(waiting, run, fold.conversation)
        elif stalled and stalled.status == BatchStatus.STALLED:
            recoveries.recover_automatically(stalled, run)
    elif answered and again and outcome.result == Result.FINISHED and not thread.has_withdrawn:
        recoveries.queue_follow_up(answered, store.load_conversation(thread), again, carry=True)


def _note_called_tools(thread: Thread, run: Run, fold: Fold) -> None:
    calls = [call for call in fold.conversation.calls.values() if call.run_number == run.number and call.name]
    names = sorted({GatedTool.stored_name(call.name) for call in calls})  # in order, so that no two runs deadlock
    CalledTool.objects.bulk_create([CalledTool(agent=thread.agent, name=name) for name in names], ignore_conflicts=True)


def _note_error_and_dialect(thread: Thread, run: Run, outcome: Outcome) -> None:
    if outcome.error and not run.stopped_by:
        claims.note_error_on_agent(thread, outcome.error)
    elif not outcome.error and thread.agent.last_error_at:
        claims.note_on_agent(thread, last_error="", last_error_at=None)
    if outcome.items:
        thread.dialect = outcome.dialect.name
        if thread.agent.last_dialect != thread.dialect:
            claims.note_on_agent(thread, last_dialect=thread.dialect)


def _stall(thread: Thread, run: Run, outcome: Outcome, batch: Batch | None) -> Batch | None:
    if outcome.stall is None:
        return None
    # A message's run can show that the agent still waits for a batch that was closed, or one the console never saw.
    batch = batch or thread.batches.order_by("number").last()
    batch = batch or batches.open_batch(thread, run, outcome.dialect.name, [])
    batches.stall(batch, outcome.stall, outcome.pending)
    return batch


def _left_undone_by_release(run: Run, fold: Fold, outcome: Outcome) -> list[Item]:
    """After the first half of a reask, the approved items that its second half must ask for again."""
    if run.kind != RunKind.RELEASE or outcome.stall:
        return []
    rejected = [answer.item for answer in fold.run.answers]
    undone = recovery.left_undone(fold.conversation, fold.run.last_turn_items, rejected)
    return [item for item in undone if fold.conversation.calls[item.call_number or 0].status == CallStatus.NOT_RUN]


def _not_repeated(run: Run, fold: Fold, outcome: Outcome, undone: list[Item]) -> list[Finding]:
    """A warning for each approved call that a reask has failed to bring back."""
    if run.kind == RunKind.FOLLOW_UP:
        undone = store.with_ids(fold.run.last_turn_items, run.item_ids)
    elif outcome.result == Result.FINISHED:  # the follow-up is still to come
        return []
    repeats = recovery.repeats(fold.conversation, undone, run.number)
    return [not_repeated(call, fold.end.sequence) for call, repeat in repeats.items() if repeat is None]


def _wiped_pause(run: Run, fold: Fold, outcome: Outcome) -> list[Finding]:
    """Warn of a pause that nobody was asked about. A question with no call is a replay if its id was asked before."""
    if not outcome.wiped:
        return []
    earlier = models.Item.objects.filter(batch__thread=run.thread_id).exclude(batch__run=run)
    asked_before = set(earlier.values_list("interrupt_id", flat=True))
    if all(not item.call_id and item.interrupt_id in asked_before for item in outcome.wiped):
        return []
    return [pause_wiped(f"run-{run.number}", fold.end.sequence)]


def _note_retries(thread: Thread, run: Run, fold: Fold) -> None:
    """So that a call which a follow-up has brought back is shown and counted once."""
    calls, items = fold.conversation.calls, fold.run.last_turn_items
    not_run = [item for item in items if item.call_number and calls[item.call_number].status == CallStatus.NOT_RUN]
    retried = set(thread.calls.values_list("retry_of", flat=True))
    repeats = recovery.repeats(
        fold.conversation, [each for each in not_run if each.call_number not in retried], run.number
    )
    store.note_retries(thread, {repeat.number: call.number for call, repeat in repeats.items() if repeat})
