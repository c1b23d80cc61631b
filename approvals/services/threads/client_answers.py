"""Acting on what the person in the chat says while a batch waits: a confirmation, a no, or a new message."""

from approvals.core.gateway.interrupts import ClientAnswer
from approvals.core.gateway.request import ClientRequest
from approvals.core.values import Json, content_text
from approvals.core.votes import Action, Decision
from approvals.models import Batch, BatchStatus, ClientStop, SaidNo, Thread, ThreadStatus

from ..access import THE_CONSOLE, Actor
from ..review import notes, requester
from ..review.vote_validation import LONGEST_REASON
from .locking import saving_changes

# An agent that answers every cancel by asking again would otherwise be called for as long as a message waits.
_WITHDRAWALS_PER_TURN = 25
_ASKED_TO_STOP = "Asked to stop."


def act_on(actor: Actor, thread: Thread, request: ClientRequest, new_messages: list[Json]) -> None:
    """The thread is locked."""
    answers = [each for each in request.answers if each.verdict is not None]
    if thread.status == ThreadStatus.IDLE or not (answers or new_messages):
        return
    # A no costs queries under the lock and at most one note, so only as many as can be noted are read.
    noes = [each for each in answers if not (each.item or each.verdict)][-notes.MOST_FROM_A_CLIENT :]
    stops = [each for each in noes if _still_applies(each, thread)]
    if thread.status == ThreadStatus.RUNNING:
        if stops and thread.said_no != SaidNo.PENDING and requester.has_asked(actor, thread):
            with saving_changes(thread):
                thread.said_no = SaidNo.PENDING
        return
    batch = thread.batches.get(pk=str(thread.current_batch_id))
    stops += _stops_among_confirmations(batch, answers)
    says_no = bool(stops or new_messages)
    # A request that says both no and yes counts as a no.
    votes = {each.item: _vote(each) for each in answers if each.item and each.verdict and not says_no}
    votes |= {each.item: _vote(each) for each in answers if each.item and not each.verdict}
    if not (says_no or votes):
        return
    with saving_changes(thread):
        has_asked = requester.has_asked(actor, thread)
        if says_no and has_asked and _withdraws(batch):
            requester.withdraw_batch(actor, batch)
            return
        if says_no:
            thread.said_no = SaidNo.APPLIED
        for each in stops[: notes.MOST_FROM_A_CLIENT]:
            notes.add_clients_note(actor, batch, f"{_ASKED_TO_STOP} {each.reason}")
        for message in new_messages[: notes.MOST_FROM_A_CLIENT]:
            notes.add_clients_note(actor, batch, content_text(message["content"]) or "Sent a message with no text.")
        if votes and has_asked and batch.status == BatchStatus.OPEN:
            requester.answer(actor, batch, votes)


def apply_pending_no(batch: Batch) -> None:
    """To a batch that has just opened or stalled, if its requester said no while the agent was running."""
    if batch.thread.said_no != SaidNo.PENDING:
        return
    if _withdraws(batch):
        requester.withdraw_batch(THE_CONSOLE, batch)
        return
    notes.add_clients_note(THE_CONSOLE, batch, _ASKED_TO_STOP)
    if batch.status == BatchStatus.OPEN:  # after a stall, it is still to be applied to what a recovery brings
        batch.thread.said_no = SaidNo.APPLIED


def _stops_among_confirmations(batch: Batch, answers: list[ClientAnswer]) -> list[ClientAnswer]:
    """The noes that cannot be a vote, because the rule has changed. Where a no withdraws, a cancel is one too."""
    if not (noes := [each for each in answers if each.item and not each.verdict]):
        return []
    in_batch = {str(pk) for pk in batch.items.values_list("pk", flat=True)} if batch.status == BatchStatus.OPEN else ()
    own = {item.id for item, _ in requester.own_items(batch)}
    return [
        each
        for each in noes
        if each.item in in_batch and (each.item not in own or (each.is_cancel and _withdraws(batch)))
    ]


def _vote(answer: ClientAnswer) -> Decision:
    action = Action.APPROVE if answer.verdict else Action.CANCEL if answer.is_cancel else Action.REJECT
    return Decision(action, answer.reason[:LONGEST_REASON])


def _withdraws(batch: Batch) -> bool:
    thread = batch.thread
    if batch.status != BatchStatus.OPEN or thread.agent.on_client_stop != ClientStop.WITHDRAW:
        return False
    return thread.batches.filter(turn=thread.turn, withdrawn=True).count() < _WITHDRAWALS_PER_TURN


def _still_applies(stop: ClientAnswer, thread: Thread) -> bool:
    """A no holds for the turn in which the client was interrupted, until it has withdrawn one batch."""
    is_of_this_turn = stop.sequence == thread.sequence if stop.turn is None else stop.turn == thread.turn
    since = thread.events.filter(sequence__gte=stop.sequence, run__turn=thread.turn)
    return is_of_this_turn and not since.filter(run__paused_for__withdrawn=True).exists()
