"""Recovering or closing a stalled batch. `protocol/resume/stalls.py` says which recovery each stall gets."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from approvals import access, audit
from approvals.access import THE_CONSOLE, Actor
from approvals.calls import findings, store
from approvals.common.errors import Conflict
from approvals.core import items
from approvals.core.calls import CallStatus, Sign
from approvals.core.items import Answer
from approvals.core.runs import RELEASES, RESENDS, Origin, RunKind, Stall
from approvals.core.values import Json
from approvals.models import Batch, BatchStatus, RecoveryMode, Run, RunStatus, Thread
from approvals.models.fields import new_id
from approvals.review import batches, rule_votes, tally, usable_approvals
from approvals.review.rules.rule import WITHOUT_REVIEWERS
from approvals.review.rulings import ItemRuling
from approvals.review.usable_approvals import Use
from approvals.threads.locking import lock_thread

from ..protocol import dialects
from ..protocol.conversation import Conversation
from ..protocol.resume import recovery, stalls
from ..protocol.resume.stalls import OFFERS, Offer, Recovery
from . import conversations, queue


@dataclass(frozen=True)
class Plan:
    """Exactly what a recovery will send. Only the new run's id is still to be chosen."""

    answers: list[Answer]
    request: Json | None
    message: str | None  # The follow-up says this, less any call whose result comes first.
    undone: list[items.Item]  # These are those whose calls are wanted, and are still to run.


def offer(batch: Batch) -> Offer | None:
    """Give the recovery that a stalled batch may take now, if any."""
    if batch.status == BatchStatus.STALLED:
        offered = OFFERS.get(batch.stall)
    else:
        offered = None
    if offered is None:
        return None
    if offered.run_kind not in RESENDS:  # It asks for the calls again, or lets them be approved again.
        if batch.thread.has_withdrawn:
            return None
        return offered
    # A reviewer may have recorded, since the stall, that one of these calls did run.
    ran = batch.thread.calls.filter(items__in=batch.held, status=CallStatus.EXECUTED)
    if any(call.confirmation for call in ran) or not usable_approvals.are_usable(batch.thread, batch.held, Use.RECOVER):
        return None
    return offered


def plan(batch: Batch) -> Plan:
    """Give what the batch's offer would send."""
    return _StalledBatch(batch).plan(new_id())


def closing_sends(batch: Batch) -> bool:
    """Say whether closing a stalled batch tells the agent no, because that is known to free the thread."""
    if not batch.held or batch.stall in (Stall.FORGOTTEN, Stall.DROPPED):
        return False
    return dialects.named(batch.dialect).frees(
        batch.stall, conversations.with_ids(conversations.last_turn_items(batch.thread), batch.held)
    )


def recover(*, actor: Actor, batch: Batch, version: int | None = None) -> Batch:
    with lock_thread(batch.thread_id) as thread:
        batch = _require_stalled(actor, thread, batch, version)
        if (offered := offer(batch)) is None:
            has_lapsed = batch.stall in OFFERS and not usable_approvals.are_usable(thread, batch.held, Use.RECOVER)
            if has_lapsed:
                why = f", because {usable_approvals.LAPSED}"
            else:
                why = ""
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


def stall(batch: Batch, cause: Stall, pending: Sequence[items.Item]) -> None:
    """Stall the batch. `pending` are the items that the agent may still be waiting for."""
    batch.thread.has_stalled = True
    batch.stall = cause
    batch.held = [item.id for item in pending]
    batches.set_status(batch, BatchStatus.STALLED)


def heed_no(batch: Batch, actor: Actor) -> Batch:
    """Reopen or close a stalled batch whose recovery a no has taken away. Return it, or the one that is now open."""
    if _must_be_decided_again(batch):
        _record_recovery(THE_CONSOLE, batch, Recovery.REOPEN)
        return _StalledBatch(batch).reopen()
    if _has_nothing_left_to_do(batch):  # Its calls are no longer wanted, so its stall needs no attention either.
        audit.record(actor, "batch.closed", batch.thread, batch=str(batch.pk), stall=batch.stall)
        findings.resolve_by_recovery(batch)
        _StalledBatch(batch).close()
    return batch


def _must_be_decided_again(stalled: Batch) -> bool:
    """Say whether the agent is still waiting for all of the batch, and the no keeps its answers from being sent."""
    if stalled.is_withdrawn or stalled.stall not in (Stall.UNDELIVERED, Stall.INVALID):
        return False
    return offer(stalled) is None


def _has_nothing_left_to_do(stalled: Batch) -> bool:
    """Say whether the withdrawal has taken away the batch's recovery. A stall that never had one needs a reviewer."""
    if not stalled.thread.has_withdrawn or stalled.stall not in OFFERS or stalled.stall == Stall.INVALID:
        return False
    return offer(stalled) is None and not stalled.deliveries.filter(kind=RunKind.CLOSE).exists()


def _record_recovery(actor: Actor, batch: Batch, action: Recovery) -> None:
    audit.record(actor, "batch.recovered", batch.thread, batch=str(batch.pk), recovery=action, stall=batch.stall)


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
        console_submitted=batch.is_submitted_without_reviewer,
        reasked=thread.runs.filter(turn=thread.turn, kind__in=_reask_kinds(batch)).exists(),
        disputed=batch.stall == Stall.DROPPED and (run.status == RunStatus.CANCELLED or _is_disputed(batch)),
    )
    if step == "close":
        _StalledBatch(batch).close()
    elif step == "recover" and (offered := offer(batch)):
        _StalledBatch(batch).recover(THE_CONSOLE, offered)


def _reask_kinds(batch: Batch) -> list[RunKind]:
    if batch.stall == Stall.DROPPED:
        return [RunKind.RELEASE, RunKind.FOLLOW_UP]
    return [RunKind.RELEASE]


def _is_disputed(batch: Batch) -> bool:
    return any(call.has(Sign.RESULT, Sign.ERROR) for call in batch.thread.calls.filter(items__in=batch.held))


def queue_follow_up(batch: Batch, conversation: Conversation, again: list[items.Item], *, carry: bool) -> None:
    """Queue the message that asks for these items' calls again. With `carry`, their approvals may carry over."""
    item_ids = [item.id for item in again if carry]
    run = queue.next_run(batch.thread, RunKind.FOLLOW_UP, item_ids=item_ids, stall=batch.stall)
    message = conversation.append(str(uuid.uuid4()), "user", run.number)
    message.body = {"content": recovery.follow_up(conversation, again)}
    message.origin = Origin.CONSOLE
    queue.add_message(run, conversation, batch.thread.current_turn())


class _StalledBatch:
    def __init__(self, batch: Batch) -> None:
        self.thread = batch.thread
        self.batch = batch
        self.conversation = conversations.load_conversation(self.thread)
        self.items = conversations.last_turn_items(self.thread)
        self.pending = conversations.with_ids(self.items, batch.held)
        forgotten = batch.stall == Stall.FORGOTTEN
        self.undone = recovery.left_undone(self.conversation, self.items, self.pending, forgotten=forgotten)
        if batch.stall == Stall.DROPPED:  # Any of their siblings that is in doubt may have run.
            self.undone = self.pending

    def plan(self, run_id: uuid.UUID) -> Plan:
        as_decided = recovery.as_decided(self.pending)
        match OFFERS[self.batch.stall].run_kind:
            case RunKind.RESEND:
                last = self.batch.deliveries.defer(None).latest("number").request
                if "runId" in last:  # A Responses body has none.
                    last = {**last, "runId": str(run_id)}
                return Plan(as_decided, last, None, self.undone)
            case RunKind.RESEND_REMAINING:
                return Plan(as_decided, self._request(run_id, as_decided), None, self.undone)
            case RunKind.RELEASE:
                refusing = recovery.refusing(self.pending)
                message = recovery.follow_up(self.conversation, self.undone)
                return Plan(refusing, self._request(run_id, refusing), message if self.undone else None, self.undone)
            case RunKind.FOLLOW_UP:
                return Plan([], None, recovery.follow_up(self.conversation, self.undone), self.undone)
        return Plan([], None, None, self.undone)

    def recover(self, actor: Actor, offered: Offer) -> None:
        thread = self.thread
        batch = self.batch
        conversation = self.conversation
        _record_recovery(actor, batch, offered.action)
        if offered.run_kind is None:
            self.reopen()
        elif offered.run_kind == RunKind.FOLLOW_UP:
            self._settle()
            recovery.abandon(conversation, self.pending, last_run=thread.run_count)
            queue_follow_up(batch, conversation, self.undone, carry=batch.stall == Stall.DROPPED)
        else:
            run = queue.next_run(thread, offered.run_kind, batch=batch, stall=batch.stall)
            planned = self.plan(run.pk)
            self._queue(run, planned.answers, planned.request or {})
            batches.set_status(batch, BatchStatus.SUBMITTED)

    def reopen(self) -> Batch:
        self._settle()
        again = recovery.reopened(self.conversation, self.pending)
        conversations.save_conversation(self.thread, self.conversation)
        pairs = zip(again, self.pending, strict=True)
        retries = {new.call_number: old.call_number for new, old in pairs if new.call_number and old.call_number}
        store.note_retries(self.thread, retries)

        reopened = Batch(thread=self.thread, run=self.batch.run, dialect=self.batch.dialect)
        rows = batches.open_batch(reopened, again)
        # The votes begin afresh, so a confirmation could otherwise overturn a reviewer's rejection.
        without_reviewers = [row for row in rows if ItemRuling.stored_on(row).then in WITHOUT_REVIEWERS]
        rule_votes.leave_to_reviewers(dict.fromkeys(without_reviewers, "the batch was opened again"))
        tally.recount(rows)  # A rule may have rejected some.
        return reopened

    def _settle(self) -> None:
        batches.set_status(self.batch, BatchStatus.SETTLED)
        findings.resolve_by_recovery(self.batch)

    def close(self) -> None:
        batch = self.batch
        if closing_sends(batch):
            run = queue.next_run(self.thread, RunKind.CLOSE, batch=batch, stall=batch.stall)
            answers = recovery.refusing(self.pending)
            self._queue(run, answers, self._request(run.pk, answers))
        else:
            own_items = [item for item in self.items if item.batch_number == batch.number]
            recovery.abandon(self.conversation, own_items, last_run=self.thread.run_count)
            conversations.save_conversation(self.thread, self.conversation)
        batches.set_status(batch, BatchStatus.CLOSED)

    def _request(self, run_id: uuid.UUID, answers: list[Answer]) -> Json:
        return queue.resume_request(run_id, self.batch, self.conversation, answers)

    def _queue(self, run: Run, answers: list[Answer], request: Json) -> None:
        if run.kind in RELEASES:
            recovery.note_released(self.conversation, run.number, self.undone, self.batch.stall)
        queue.add_resume(run, self.batch, self.conversation, answers, request)
