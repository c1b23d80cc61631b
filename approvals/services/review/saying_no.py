"""What follows when someone says no to a turn: with a new message, a withdrawal, Stop, or a cancel in the chat.

A no counts whenever it is said, and holds until the next message. From then on no rule approves, and only a reviewer
can submit an approval. A no that withdraws also cancels the batch that is waiting, or else the next one, and no
recovery carries an approval after it. Any other no reaches the reviewers as a note.

`Thread.said_no` says how far a no has come:

    empty      Nobody has said no since the last message.
    NOTED      A no that does not withdraw was said. It can still become PENDING.
    PENDING    A no that withdraws was said, and has yet to cancel a batch. No approval leaves meanwhile.
    WITHDRAWN  It has cancelled one. Another no, or a stalled batch that is reopened, makes it PENDING again.
"""

from collections.abc import Sequence
from dataclasses import asdict

from approvals.core.calls import CallStatus
from approvals.core.resume.stalls import OFFERS
from approvals.core.runs import RunKind, Stall
from approvals.core.votes import Action, Decision
from approvals.models import UNSETTLED, Batch, BatchStatus, ClientStop, SaidNo, Thread, ThreadStatus

from .. import access, audit
from ..access import THE_CONSOLE, Actor
from ..errors import Conflict, Forbidden
from ..threads.locking import lock_thread, saving_changes
from . import notes, recoveries, submit, votes

ASKED_TO_STOP = "Asked to stop."
# An agent that answers every cancel by asking again would otherwise be called for as long as a message waits.
_WITHDRAWALS_PER_TURN = 25


def withdraw(*, actor: Actor, thread: Thread) -> Thread:
    """Take back what the actor's message led to, whatever its votes and whatever the agent's setting."""
    with lock_thread(thread.pk) as thread:
        access.require_asker(actor, thread)
        if not has_asked(actor, thread):
            raise Forbidden("permission_denied", "Only whoever sent the message can withdraw what it led to.")
        # A client's result would carry the request on, though the thread is idle until then.
        if thread.status == ThreadStatus.IDLE and not thread.calls.filter(status=CallStatus.WAITING).exists():
            if last_batch := thread.batches.filter(turn=thread.turn).order_by("number").last():
                votes.require_open(last_batch)  # the refusal says who submitted it
            raise Conflict("nothing_to_withdraw", "The agent has not asked for a decision since the last message.")
        say_no(actor.in_thread(thread), thread, [ASKED_TO_STOP], withdraws=True)
    return thread


def has_asked(actor: Actor, thread: Thread) -> bool:
    """Say whether the current turn is the actor's. A reviewer's message in someone's thread is the reviewer's own."""
    return thread.current_turn().sender_id == actor.person.pk


def would_withdraw(actor: Actor, thread: Thread) -> bool:
    """Say whether the agent's setting makes a withdrawal of a new message, or a cancel, from this actor."""
    if thread.agent.on_client_stop != ClientStop.WITHDRAW or not has_asked(actor, thread):
        return False
    return thread.batches.filter(turn=thread.turn, withdrawn=True).count() < _WITHDRAWALS_PER_TURN


def say_no_by_the_setting(actor: Actor, thread: Thread, words: Sequence[str]) -> None:
    """Take a new message, or a cancel from the chat, as a no. The caller's transaction must have locked the thread."""
    withdraws = would_withdraw(actor, thread)
    if withdraws and thread.status == ThreadStatus.RUNNING and thread.said_no == SaidNo.PENDING:
        return  # a message that waits for its turn comes here again and again
    with saving_changes(thread):
        say_no(actor, thread, words, withdraws=withdraws)


def say_no(actor: Actor, thread: Thread, words: Sequence[str], *, withdraws: bool) -> None:
    """Record a no in a locked thread. Reviewers get its `words` unless a batch is cancelled for it."""
    is_before_a_batch = thread.status in (ThreadStatus.RUNNING, ThreadStatus.IDLE)
    if is_before_a_batch and not thread.said_no:
        audit.record(actor, "turn.refused", thread, withdraws=withdraws)

    if withdraws:
        thread.said_no = SaidNo.PENDING
    elif not thread.said_no:
        thread.said_no = SaidNo.NOTED
    for text in words[: notes.MOST_NOES]:
        note = notes.no_of(actor.name, text)
        if note not in thread.pending_notes and len(thread.pending_notes) < notes.MOST_NOES:
            thread.pending_notes = [*thread.pending_notes, note]

    if batch := thread.batches.filter(status__in=UNSETTLED).first():
        batch.save_new_version()
        if not is_before_a_batch:
            apply_to(batch, actor)


def apply_to(batch: Batch, actor: Actor = THE_CONSOLE) -> None:
    """Act on the turn's no, if there is one, now that this batch is open or stalled."""
    thread = batch.thread
    if not thread.said_no:
        return

    if batch.status == BatchStatus.STALLED and _must_be_decided_again(batch):
        batch = recoveries.reopen(batch)
        if thread.has_withdrawn:
            thread.said_no = SaidNo.PENDING

    if batch.status == BatchStatus.OPEN and thread.said_no == SaidNo.PENDING:
        _cancel(actor, batch)
    elif batch.status == BatchStatus.STALLED and _has_nothing_left_to_do(batch):
        thread.said_no = SaidNo.WITHDRAWN
        recoveries.close_as_withdrawn(actor, batch)
    else:
        notes.add_noes(actor, batch, thread.pending_notes)
    thread.pending_notes = []


def _must_be_decided_again(stalled: Batch) -> bool:
    """Say whether the agent is still waiting for all of the batch, and the no keeps its answers from being sent."""
    if stalled.withdrawn or stalled.stall not in (Stall.UNDELIVERED, Stall.INVALID):
        return False
    return recoveries.offer(stalled) is None


def _has_nothing_left_to_do(stalled: Batch) -> bool:
    """Say whether the withdrawal has taken away the batch's recovery. A stall that never had one needs a reviewer."""
    if not stalled.thread.has_withdrawn or stalled.stall not in OFFERS or stalled.stall == Stall.INVALID:
        return False
    return recoveries.offer(stalled) is None and not stalled.deliveries.filter(kind=RunKind.CLOSE).exists()


def _cancel(actor: Actor, batch: Batch) -> None:
    """Cancel every item of an open batch, and queue the resume that says so."""
    by = actor.shown_name
    if actor.user is None:  # the no came before the batch did
        sender = batch.thread.current_turn().sender
        by = batch.thread.requester_name if sender == batch.thread.requester else sender.username
    batch.items.update(decision=asdict(Decision(Action.CANCEL, by=[by])))
    batch.by_requester = batch.withdrawn = True
    batch.thread.said_no = SaidNo.WITHDRAWN
    audit.record(actor, "batch.withdrawn", batch.thread, batch=str(batch.pk))
    submit.queue_resume(actor, batch, list(batch.items.all()))
