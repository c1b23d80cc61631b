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

from approvals import access, audit
from approvals.access import THE_CONSOLE, Actor
from approvals.common.errors import Conflict, Forbidden
from approvals.core.calls import CallStatus
from approvals.core.votes import Action, Decision
from approvals.models import UNSETTLED, Batch, BatchStatus, ClientStop, SaidNo, Submitter, Thread, ThreadStatus
from approvals.threads.locking import lock_thread, saving_changes

from . import batches, notes, sources, submit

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
                batches.require_open(last_batch)  # The refusal says who submitted it.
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
    return thread.batches.filter(turn=thread.turn, submitted_as=Submitter.WITHDRAWAL).count() < _WITHDRAWALS_PER_TURN


def say_no_by_the_setting(actor: Actor, thread: Thread, words: Sequence[str]) -> None:
    """Take a new message, or a cancel from the chat, as a no. The caller's transaction must have locked the thread."""
    withdraws = would_withdraw(actor, thread)
    if withdraws and thread.status == ThreadStatus.RUNNING and thread.said_no == SaidNo.PENDING:
        return  # A message that waits for its turn comes here again and again.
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
        apply_to(batch, actor)


def apply_to(batch: Batch, actor: Actor = THE_CONSOLE) -> None:
    """Act on the turn's no, if there is one, for the thread's unsettled batch."""
    thread = batch.thread
    if not thread.said_no:
        return

    if batch.status != BatchStatus.OPEN:
        batch = sources.of(batch).heed_no(batch, actor)
        if batch.status == BatchStatus.SUBMITTED:  # The no waits for whatever follows.
            return
        if thread.has_withdrawn and batch.status == BatchStatus.OPEN:
            thread.said_no = SaidNo.PENDING

    if batch.status not in UNSETTLED:
        thread.said_no = SaidNo.WITHDRAWN
    elif batch.status == BatchStatus.OPEN and thread.said_no == SaidNo.PENDING:
        _cancel(actor, batch)
    else:
        notes.add_noes(actor, batch, thread.pending_notes)
    thread.pending_notes = []


def _cancel(actor: Actor, batch: Batch) -> None:
    """Cancel every item of an open batch, and submit it."""
    thread = batch.thread
    batch.items.update(decision=asdict(Decision(Action.CANCEL, by=[_who_withdrew(actor, thread)])))
    thread.said_no = SaidNo.WITHDRAWN
    audit.record(actor, "batch.withdrawn", thread, batch=str(batch.pk))
    submit.hand_over(actor, batch, list(batch.items.all()), Submitter.WITHDRAWAL)


def _who_withdrew(actor: Actor, thread: Thread) -> str:
    """The console acts on a no that came before the batch did. That no was the sender's."""
    if actor.user:
        return actor.shown_name
    sender = thread.current_turn().sender
    if sender == thread.requester:
        return thread.requester_name
    return sender.username
