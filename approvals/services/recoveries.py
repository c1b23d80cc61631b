"""Getting a stalled batch through, or closing it."""

import uuid
from dataclasses import dataclass
from typing import Any

from approvals.core import dialects, items, recovery
from approvals.core.conversation import Conversation, Origin
from approvals.core.items import Answer
from approvals.core.recovery import Recovery
from approvals.core.runs import RELEASES, RunKind, Stall
from approvals.core.values import Json
from approvals.models import CONSOLE, Batch, BatchStatus, RecoveryMode, Run, Thread
from approvals.models.fields import new_id

from . import access, audit, batches, findings, outbox, store, tally
from .access import THE_CONSOLE, Actor
from .changes import changing
from .errors import Conflict

_RUN_KINDS = {
    Recovery.RESEND: RunKind.RESEND,
    Recovery.RESEND_REMAINING: RunKind.RESEND_REMAINING,
    Recovery.REASK: RunKind.RELEASE,
}
LAPSED = "an approval has expired, or its voter has lost the right to give it"


@dataclass(frozen=True)
class Offer:
    action: Recovery
    description: str


@dataclass(frozen=True)
class Plan:
    """Exactly what a recovery will send. Only the new run's id is still to be chosen."""

    answers: list[Answer]
    request: Json | None
    message: str | None  # the follow-up, less any call that the freeing run reports a result for


def offer(batch: Batch) -> Offer | None:
    if batch.status != BatchStatus.STALLED or batch.stall not in recovery.OFFERS:
        return None
    action, description = recovery.OFFERS[batch.stall]
    delivers_approvals = action in (Recovery.RESEND, Recovery.RESEND_REMAINING)
    if delivers_approvals and len(tally.standing(batch.thread, batch, batch.held)) < len(batch.held):
        return None
    return Offer(action, description)


def plan(batch: Batch) -> Plan:
    """For a batch that has an offer."""
    return _Stalled(batch.thread, batch).plan(new_id())


def recover(*, actor: Actor, batch: Batch, version: int | None = None) -> Batch:
    with changing(batch.thread_id) as thread:
        batch = _stalled_batch(actor, thread, batch, version)
        if (offered := offer(batch)) is None:
            why = f", because {LAPSED}" if batch.stall in recovery.OFFERS else ""
            raise Conflict("no_recovery", f"No recovery is safe for this batch{why}. It can be closed.")
        _Stalled(thread, batch).take(actor, offered.action)
    return batch


def close(*, actor: Actor, batch: Batch, version: int | None = None) -> Batch:
    """Give a stalled batch up. This approves nothing."""
    with changing(batch.thread_id) as thread:
        batch = _stalled_batch(actor, thread, batch, version)
        audit.record(actor, "batch.closed", thread, batch=str(batch.pk), stall=batch.stall)
        _Stalled(thread, batch).close()
    return batch


def _stalled_batch(actor: Actor, thread: Thread, batch: Batch, version: int | None) -> Batch:
    access.require_reviewer(actor, thread)
    batch = store.batch_of(thread, batch.pk)
    batches.require_version(batch, version)
    if batch.status != BatchStatus.STALLED:
        raise Conflict("not_stalled", f"This batch is {batch.status}, not stalled.")
    return batch


def after_stall(thread: Thread, batch: Batch, run: Run) -> None:
    """Do what needs no operator: finish a close, or take an automatic recovery."""
    progress = batch.stall == Stall.PARTIAL and len(batch.held) < len(run.item_ids)
    # The agent let go of some of what was rejected, and wants the rest rejected too.
    releasing = batch.stall == Stall.REISSUED and run.kind in RELEASES and not run.error
    if run.kind == RunKind.CLOSE:
        if progress or releasing:
            _Stalled(thread, batch).close()
    elif releasing:
        _Stalled(thread, batch).take(THE_CONSOLE, Recovery.REASK)
    # The console finishes a resume that it sent itself, such as an expired batch's, whatever the setting.
    elif thread.agent.recovery == RecoveryMode.AUTOMATIC or (progress and batch.submitted_by == CONSOLE):
        reasked = thread.runs.filter(turn=thread.turn, kind=RunKind.RELEASE)
        if (progress or (batch.stall == Stall.REISSUED and not reasked.exists())) and (offered := offer(batch)):
            _Stalled(thread, batch).take(THE_CONSOLE, offered.action)


def ask_again(
    thread: Thread, batch: Batch, conversation: Conversation, again: list[items.Item], *, carry: bool
) -> None:
    """Queue the follow-up message. The run's items are the approvals that its calls may take over."""
    run = outbox.next_run(thread, RunKind.FOLLOW_UP, item_ids=[item.id for item in again if carry], stall=batch.stall)
    message = conversation.append(str(uuid.uuid4()), "user", run.number)
    message.body, message.origin = {"content": recovery.follow_up(conversation, again)}, Origin.CONSOLE
    outbox.queue_message(run, conversation)


class _Stalled:
    def __init__(self, thread: Thread, batch: Batch) -> None:
        self.thread, self.batch = thread, batch
        self.conversation = store.load_conversation(thread)
        self.decided = store.decided_items(thread)
        self.held = store.pick(self.decided, batch.held)
        forgotten = batch.stall == Stall.FORGOTTEN
        self.undone = recovery.left_undone(self.conversation, self.decided, self.held, forgotten=forgotten)

    def plan(self, run_id: uuid.UUID) -> Plan:
        as_decided = [Answer(item, item.decision) for item in self.held if item.decision]
        match self.batch.stall:
            case Stall.UNDELIVERED:
                last: Any = self.batch.deliveries.order_by("-number").values_list("request", flat=True)[0]
                return Plan(as_decided, {**last, "runId": str(run_id)}, None)
            case Stall.PARTIAL:
                return Plan(as_decided, self._request(run_id, as_decided), None)
            case Stall.REISSUED:
                refusing, message = recovery.refusing(self.held), recovery.follow_up(self.conversation, self.undone)
                return Plan(refusing, self._request(run_id, refusing), message if self.undone else None)
            case Stall.FORGOTTEN:
                return Plan([], None, recovery.follow_up(self.conversation, self.undone))
        return Plan([], None, None)

    def _request(self, run_id: uuid.UUID, answers: list[Answer]) -> Json:
        return outbox.resume_request(self.thread, run_id, self.batch, self.conversation, answers)

    def take(self, actor: Actor, action: Recovery) -> None:
        thread, batch, conversation = self.thread, self.batch, self.conversation
        audit.record(actor, "batch.recovered", thread, batch=str(batch.pk), recovery=action, stall=batch.stall)
        if batch.stall not in (Stall.INVALID, Stall.FORGOTTEN):
            run = outbox.next_run(thread, _RUN_KINDS[action], batch=batch, stall=batch.stall)
            planned = self.plan(run.pk)
            self._send(run, planned.answers, planned.request or {})
            batches.set_status(batch, BatchStatus.SUBMITTED)
            return
        batches.set_status(batch, BatchStatus.SETTLED)
        findings.resolve_by_recovery(batch)
        if action == Recovery.REOPEN:
            again = recovery.reopened(conversation, self.held)
            store.save_conversation(thread, conversation)
            batches.open_batch(thread, batch.run, batch.dialect, again)
        else:
            recovery.abandon(conversation, self.held)
            ask_again(thread, batch, conversation, self.undone, carry=False)

    def close(self) -> None:
        batch, dialect = self.batch, dialects.named(self.batch.dialect)
        if self.held and batch.stall != Stall.FORGOTTEN and dialect.frees(batch.stall, self.held):
            run = outbox.next_run(self.thread, RunKind.CLOSE, batch=batch, stall=batch.stall)
            answers = recovery.refusing(self.held)
            self._send(run, answers, self._request(run.pk, answers))
        else:
            recovery.abandon(self.conversation, [item for item in self.decided if item.batch_number == batch.number])
            store.save_conversation(self.thread, self.conversation)
        batches.set_status(batch, BatchStatus.CLOSED)

    def _send(self, run: Run, answers: list[Answer], request: Json) -> None:
        if run.kind in RELEASES:
            recovery.release(self.conversation, run.number, self.undone, self.batch.stall)
        outbox.queue_resume(run, self.batch, self.conversation, answers, request)
