"""Storing what follows from a run's outcome: for the batch that it answered, the batch that it opens, and findings."""

from approvals import audit, models
from approvals.access import THE_CONSOLE
from approvals.calls import findings, permits, store
from approvals.core.calls import CallStatus
from approvals.core.findings import Finding
from approvals.core.items import Item
from approvals.core.runs import RunKind, Stall
from approvals.models import Batch, BatchStatus, Run, Thread
from approvals.review import batches, saying_no, without_reviewer

from ..protocol.outcome.conclusion import Outcome, Result
from ..protocol.outcome.warnings import not_repeated, pause_wiped
from ..protocol.resume import recovery
from ..protocol.stream.fold import Fold
from . import claims, client_tools, conversations, grants, recoveries, resolving
from .carry_over import carry_over


def apply_outcome(thread: Thread, run: Run, fold: Fold, outcome: Outcome) -> None:
    """Call this in the transaction that ends the run, after its conversation is stored."""
    if run.batch_id:
        answered = thread.batches.get(pk=run.batch_id)
    else:
        answered = None
    if answered:
        data = {"batch": str(answered.pk), "run": str(run.pk), "result": outcome.result, "error": outcome.error}
        audit.record(THE_CONSOLE, "resume.ended", thread, **data)
    _note_error_and_dialect(thread, run, outcome)
    store.note_tools(thread, (call for call in fold.conversation.calls.values() if call.run_number == run.number))
    if fold.end.started or fold.recorder.guarded_tools:  # The reply was the agent's own, and not some proxy's.
        grants.note_on_agent(thread, run, fold.recorder.guarded_tools)
    if answered and answered.status == BatchStatus.SUBMITTED and (outcome.items or not outcome.stall):
        batches.set_status(answered, BatchStatus.SETTLED)
        if run.stall and outcome.result in (Result.FINISHED, Result.PAUSED):
            findings.resolve_by_recovery(answered)
    opened = None
    items = []
    if outcome.items:
        opened = Batch(thread=thread, run=run, dialect=outcome.dialect.name)
        items = batches.open_batch(opened, outcome.items)
        client_tools.note_gated(thread.agent, (item.tool for item in items))
    stalled = _stall(thread, run, outcome, opened or answered)
    again = _left_undone_by_release(run, fold, outcome)
    found = outcome.findings + _not_repeated(run, fold, outcome, again) + _wiped_pause(run, fold, outcome)
    raised = findings.raise_new(thread, run.pk, stalled, found)
    if thread.needs_attention:  # It had warnings before this run.
        resolving.resolve_by_evidence(thread, run, found + outcome.premature)
        resolving.supersede(thread, run, raised)
    if run.stopped_by:
        resolving.resolve_by_stopping(thread, run)
    if run.kind == RunKind.FOLLOW_UP:
        _note_retries(thread, run, fold)
    permits.update_findings(thread, run.pk, fold.conversation.calls.values())  # One may have come this moment.
    if run.stopped_by:  # Nothing may follow by itself.
        return
    if waiting := stalled or opened:
        saying_no.apply_to(waiting)
        if waiting.status == BatchStatus.OPEN:
            carry_over(waiting, run, items, fold.conversation)
            without_reviewer.decide(waiting, items, fold.conversation.calls)
        elif stalled and stalled.status == BatchStatus.STALLED:
            recoveries.recover_automatically(stalled, run)
    elif answered and again and outcome.result == Result.FINISHED and not thread.has_withdrawn:
        recoveries.queue_follow_up(answered, conversations.load_conversation(thread), again, carry=True)


def _note_error_and_dialect(thread: Thread, run: Run, outcome: Outcome) -> None:
    if outcome.error and not run.stopped_by:
        claims.note_error_on_agent(thread, outcome.error)
    elif not outcome.error and thread.agent.last_error_at:
        claims.note_on_agent(thread, last_error="", last_error_at=None)
    if outcome.items:
        thread.dialect = outcome.dialect.name
        was_recognised = not thread.agent.dialect
        if was_recognised and thread.agent.last_dialect != thread.dialect:
            claims.note_on_agent(thread, last_dialect=thread.dialect)


def _stall(thread: Thread, run: Run, outcome: Outcome, batch: Batch | None) -> Batch | None:
    if outcome.stall is None:
        return None
    # A message's run can show that the agent still waits for a batch that was closed, or one the console never saw.
    batch = batch or thread.batches.order_by("number").last()
    if batch is None:
        batch = Batch(thread=thread, run=run, dialect=outcome.dialect.name)
        batches.open_batch(batch, [])
    recoveries.stall(batch, outcome.stall, outcome.pending)
    return batch


def _left_undone_by_release(run: Run, fold: Fold, outcome: Outcome) -> list[Item]:
    """After the first half of a reask, find the approved items that its second half must ask for again."""
    if run.kind != RunKind.RELEASE or outcome.stall:
        return []
    rejected = [answer.item for answer in fold.run.answers]
    undone = recovery.left_undone(fold.conversation, fold.run.last_turn_items, rejected)
    return [item for item in undone if fold.conversation.calls[item.call_number or 0].status == CallStatus.NOT_RUN]


def _not_repeated(run: Run, fold: Fold, outcome: Outcome, undone: list[Item]) -> list[Finding]:
    """Give a warning for each approved call that a reask has failed to bring back."""
    if run.kind == RunKind.FOLLOW_UP and run.stall == Stall.FORGOTTEN:  # No approval carries over, so it lists none.
        undone = [item for item in _not_yet_retried(run.thread, fold) if item.decision and item.decision.says_yes]
    elif run.kind == RunKind.FOLLOW_UP:
        undone = conversations.with_ids(fold.run.last_turn_items, run.item_ids)
    elif outcome.result == Result.FINISHED:  # The follow-up is still to come.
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
    """Link each call that a follow-up has brought back to its first attempt, so that it is shown and counted once."""
    repeats = recovery.repeats(fold.conversation, _not_yet_retried(thread, fold), run.number)
    store.note_retries(thread, {repeat.number: call.number for call, repeat in repeats.items() if repeat})


def _not_yet_retried(thread: Thread, fold: Fold) -> list[Item]:
    """Give the last turn's items whose calls did not run, and have not been made again."""
    calls = fold.conversation.calls
    items = fold.run.last_turn_items
    not_run = [item for item in items if item.call_number and calls[item.call_number].status == CallStatus.NOT_RUN]
    retried = set(thread.calls.values_list("retry_of", flat=True))
    return [item for item in not_run if item.call_number not in retried]
