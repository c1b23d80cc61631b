"""Acting on what the person in the chat says while a batch waits: a confirmation, a no, or a new message."""

from approvals.core.gateway.interrupts import ClientAnswer
from approvals.core.gateway.request import ClientRequest
from approvals.core.values import Json, content_text
from approvals.core.votes import Action, Decision
from approvals.models import BatchStatus, ClientStop, Event, Thread, ThreadStatus

from ..access import Actor
from ..review import notes, requester
from ..review.vote_validation import LONGEST_REASON
from .locking import saving_changes

# An agent that answers every cancel by asking again would otherwise be called for as long as a message waits.
_WITHDRAWALS_PER_TURN = 25


def act_on(actor: Actor, thread: Thread, request: ClientRequest, new_messages: list[Json]) -> None:
    """The thread is locked."""
    answers = [each for each in request.answers if each.verdict is not None]
    if thread.status not in (ThreadStatus.WAITING, ThreadStatus.BLOCKED) or not (answers or new_messages):
        return
    stops = [each for each in answers if not (each.item or each.verdict) and _still_applies(each, thread)]
    says_no = bool(stops or new_messages)
    # A request that says both no and yes counts as a no.
    votes = {each.item: _vote(each) for each in answers if each.item and not (says_no and each.verdict)}
    votes |= {each.item: _vote(each) for each in answers if each.item and not each.verdict}
    if not (says_no or votes):
        return
    with saving_changes(thread):
        batch = thread.batches.get(pk=str(thread.current_batch_id))
        may_answer = batch.status == BatchStatus.OPEN and requester.has_asked(actor, thread)
        if says_no and may_answer and _withdraws(thread):
            requester.withdraw_batch(actor, batch)
            return
        if votes and may_answer:
            requester.answer(actor, batch, votes)
        if batch.status != BatchStatus.SUBMITTED:
            for each in stops:
                notes.add_clients_note(actor, batch, f"Asked to stop. {each.reason}")
            for message in new_messages:
                notes.add_clients_note(actor, batch, content_text(message["content"]) or "Sent a message with no text.")


def _vote(answer: ClientAnswer) -> Decision:
    action = Action.APPROVE if answer.verdict else Action.CANCEL if answer.is_cancel else Action.REJECT
    return Decision(action, answer.reason[:LONGEST_REASON])


def _withdraws(thread: Thread) -> bool:
    is_set = thread.agent.on_client_stop == ClientStop.WITHDRAW
    return is_set and thread.batches.filter(turn=thread.turn, withdrawn=True).count() < _WITHDRAWALS_PER_TURN


def _still_applies(stop: ClientAnswer, thread: Thread) -> bool:
    """A no holds for the turn in which the client was interrupted, until one of its batches has been withdrawn."""
    events = Event.objects.filter(thread=thread, run__turn=thread.turn)
    is_of_this_turn = events.filter(sequence__lte=stop.sequence).exists() or stop.sequence == thread.sequence
    return is_of_this_turn and not events.filter(sequence__gte=stop.sequence, run__paused_for__withdrawn=True).exists()
