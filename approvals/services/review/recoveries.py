"""Recovering or closing a stalled batch. `core/resume/stalls.py` says which recovery each stall gets."""

import uuid
from dataclasses import dataclass

from approvals.core import dialects, items
from approvals.core.calls import CallStatus, Sign
from approvals.core.conversation import Conversation, Origin
from approvals.core.items import Answer
from approvals.core.resume import recovery, stalls
from approvals.core.resume.stalls import OFFERS, Offer, Recovery
from approvals.core.runs import RELEASES, RESENDS, RunKind, Stall
from approvals.core.values import Json
from approvals.models import CONSOLE, Batch, BatchStatus, RecoveryMode, Run, RunStatus, Thread
from approvals.models.fields import new_id

from .. import access, audit
from ..access import THE_CONSOLE, Actor
from ..errors import Conflict
from ..runs import queue
from ..threads import findings, store
from ..threads.locking import lock_thread
from . import batches, rule_votes, tally
from .rulings import ItemRuling


@dataclass(frozen=True)
class Plan:
    """Exactly what a recovery will send. Only the new run's id is still to be chosen."""

    answers: list[Answer]
    request: Json | None
    message: str | None  # the follow-up; a call is left out of it if the agent reports a result first
    undone: list[items.Item]  # those whose calls are wanted, and are still to run


def offer(batch: Batch) -> Offer | None:
    """The recovery that a stalled batch may take now, if any."""
    offered = OFFERS.get(batch.stall) if batch.status == BatchStatus.STALLED else None
    if offered and offered.action == Recovery.REOPEN and batch.withdrawn:  # its calls could then be approved
        return None
    if offered and offered.run_kind in RESENDS:
        # A reviewer may have recorded, since the stall, that one of these calls did run.
        ran = batch.thread.calls.filter(items__in=batch.held, status=CallStatus.EXECUTED)
        if any(call.confirmation for call in ran) or not tally.are_deliverable(batch.thread, batch.held):
            return None
    return offered


def plan(batch: Batch) -> Plan:
    """What the batch's offer would send."""
    return _StalledBatch(batch).plan(new_id())


def closing_sends(batch: Batch) -> bool:
    """Whether closing a stalled batch tells the agent no, because that is known to free the thread."""
    if not batch.held or batch.stall in (Stall.FORGOTTEN, Stall.DROPPED):
        return False
    return dialects.named(batch.dialect).frees(
        batch.stall, store.with_ids(store.last_turn_items(batch.thread), batch.held)
    )


def recover(*, actor: Actor, batch: Batch, version: int | None = None) -> Batch:
    with lock_thread(batch.thread_id) as thread:
        batch = _require_stalled(actor, thread, batch, version)
        if (offered := offer(batch)) is None:
            has_lapsed = batch.stall in OFFERS and not tally.are_deliverable(thread, batch.held)
            why = f", because {tally.NOT_DELIVERABLE}" if has_lapsed else ""
            raise Conflict("no_recovery", f"No recovery is safe for this batch{why}. It can be closed.")
        _StalledBatch(batch).recover(actor, offered)
    return batch


def close(*, actor: Actor, batch: Batch, version: int | None = None) -> Batch:
    """Give a stalled batch up. This approves nothing."""
    with lock_thread(batch.thread_id) as thread:
        batch = _require_stalled(actor, thread, batch, version)
        audit.record(actor, "batch.closed", thread, batch=str(batch.pk), stall=batch.stall)
        _StalledBatch(batch).close()
    return batch


def _require_stalled(actor: Actor, thread: Thread, batch: Batch, version: int | None) -> Batch:
    access.require_reviewer(actor, thread)
    batch = thread.batches.get(pk=batch.pk)
    batches.require_version(batch, version)
    if batch.status != BatchStatus.STALLED:
        raise Conflict("not_stalled", f"This batch is {batch.status}, not stalled.")
    return batch


def recover_automatically(batch: Batch, run: Run) -> None:
    """The run has just stalled the batch. Close or recover it, where that needs no person."""
    thread = batch.thread
    step = stalls.step_without_a_person(
        run.kind,
        batch.stall,
        failed=bool(run.error),
        took_some_answers=len(batch.held) < len(run.item_ids),
        automatic=thread.agent.recovery == RecoveryMode.AUTOMATIC,
        console_submitted=batch.submitted_by == CONSOLE or batch.by_requester,
        reasked=thread.runs.filter(turn=thread.turn, kind__in=_reask_kinds(batch)).exists(),
        disputed=batch.stall == Stall.DROPPED and (run.status == RunStatus.CANCELLED or _is_disputed(batch)),
    )
    if step == "close":
        _StalledBatch(batch).close()
    elif step == "recover" and (offered := offer(batch)):
        _StalledBatch(batch).recover(THE_CONSOLE, offered)


def _reask_kinds(batch: Batch) -> list[RunKind]:
    return [RunKind.RELEASE, RunKind.FOLLOW_UP] if batch.stall == Stall.DROPPED else [RunKind.RELEASE]


def _is_disputed(batch: Batch) -> bool:
    return any(call.has(Sign.RESULT, Sign.ERROR) for call in batch.thread.calls.filter(items__in=batch.held))


def queue_follow_up(batch: Batch, conversation: Conversation, again: list[items.Item], *, carry: bool) -> None:
    """Queue the message that asks for these items' calls again. With `carry`, their approvals may carry over."""
    item_ids = [item.id for item in again if carry]
    run = queue.next_run(batch.thread, RunKind.FOLLOW_UP, item_ids=item_ids, stall=batch.stall)
    message = conversation.append(str(uuid.uuid4()), "user", run.number)
    message.body, message.origin = {"content": recovery.follow_up(conversation, again)}, Origin.CONSOLE
    queue.add_message(run, conversation, batch.thread.current_turn())


class _StalledBatch:
    def __init__(self, batch: Batch) -> None:
        self.thread, self.batch = batch.thread, batch
        self.conversation = store.load_conversation(self.thread)
        self.items = store.last_turn_items(self.thread)
        self.pending = store.with_ids(self.items, batch.held)
        forgotten = batch.stall == Stall.FORGOTTEN
        self.undone = recovery.left_undone(self.conversation, self.items, self.pending, forgotten=forgotten)
        if batch.stall == Stall.DROPPED:  # any of their siblings that is in doubt may have run
            self.undone = self.pending

    def plan(self, run_id: uuid.UUID) -> Plan:
        as_decided = recovery.as_decided(self.pending)
        match OFFERS[self.batch.stall].run_kind:
            case RunKind.RESEND:
                last = self.batch.deliveries.defer(None).latest("number").request
                return Plan(as_decided, {**last, "runId": str(run_id)}, None, self.undone)
            case RunKind.RESEND_REMAINING:
                return Plan(as_decided, self._request(run_id, as_decided), None, self.undone)
            case RunKind.RELEASE:
                refusing, message = recovery.refusing(self.pending), recovery.follow_up(self.conversation, self.undone)
                return Plan(refusing, self._request(run_id, refusing), message if self.undone else None, self.undone)
            case RunKind.FOLLOW_UP:
                return Plan([], None, recovery.follow_up(self.conversation, self.undone), self.undone)
        return Plan([], None, None, self.undone)

    def recover(self, actor: Actor, offered: Offer) -> None:
        thread, batch, conversation = self.thread, self.batch, self.conversation
        audit.record(actor, "batch.recovered", thread, batch=str(batch.pk), recovery=offered.action, stall=batch.stall)
        if offered.run_kind and offered.run_kind != RunKind.FOLLOW_UP:
            run = queue.next_run(thread, offered.run_kind, batch=batch, stall=batch.stall)
            planned = self.plan(run.pk)
            self._queue(run, planned.answers, planned.request or {})
            batches.set_status(batch, BatchStatus.SUBMITTED)
            return
        batches.set_status(batch, BatchStatus.SETTLED)
        findings.resolve_by_recovery(batch)
        if offered.action == Recovery.REOPEN:
            again = recovery.reopened(conversation, self.pending)
            store.save_conversation(thread, conversation)
            pairs = zip(again, self.pending, strict=True)
            store.note_retries(
                thread, {new.call_number: old.call_number for new, old in pairs if new.call_number and old.call_number}
            )
            reopened = batches.open_batch(thread, batch.run, batch.dialect, again)
            rows = list(reopened.items.all())
            # The votes begin afresh, so a confirmation could otherwise overturn a reviewer's rejection.
            theirs = [row for row in rows if ItemRuling.stored_on(row).is_for_requester]
            rule_votes.leave_to_reviewers(dict.fromkeys(theirs, "the batch was opened again"))
            tally.recount(rows)  # a rule may have rejected some
        else:
            recovery.abandon(conversation, self.pending)
            queue_follow_up(batch, conversation, self.undone, carry=batch.stall == Stall.DROPPED)

    def close(self) -> None:
        batch = self.batch
        if closing_sends(batch):
            run = queue.next_run(self.thread, RunKind.CLOSE, batch=batch, stall=batch.stall)
            answers = recovery.refusing(self.pending)
            self._queue(run, answers, self._request(run.pk, answers))
        else:
            recovery.abandon(self.conversation, [item for item in self.items if item.batch_number == batch.number])
            store.save_conversation(self.thread, self.conversation)
        batches.set_status(batch, BatchStatus.CLOSED)

    def _request(self, run_id: uuid.UUID, answers: list[Answer]) -> Json:
        return queue.resume_request(run_id, self.batch, self.conversation, answers)

    def _queue(self, run: Run, answers: list[Answer], request: Json) -> None:
        if run.kind in RELEASES:
            recovery.note_released(self.conversation, run.number, self.undone, self.batch.stall)
        queue.add_resume(run, self.batch, self.conversation, answers, request)
