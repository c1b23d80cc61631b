"""Acting on what the person in the chat says during a turn: a confirmation, a no, or a new message."""

from approvals.access import Actor
from approvals.core.values import Json, content_text
from approvals.core.votes import Action, Decision
from approvals.models import Batch, BatchStatus, Submitter, Thread, ThreadStatus
from approvals.review import notes, requester, saying_no
from approvals.review.vote_validation import LONGEST_REASON
from approvals.threads.locking import saving_changes

from ..protocol.relay.interrupts import ClientAnswer
from ..protocol.relay.request import ClientRequest

_ACTIONS = {
    # Whether it says yes, and whether it is a cancel.
    (True, False): Action.APPROVE,
    (True, True): Action.APPROVE,
    (False, False): Action.REJECT,
    (False, True): Action.CANCEL,
}


def act_on(actor: Actor, thread: Thread, request: ClientRequest, new_messages: list[Json]) -> None:
    """Take the request's noes, and then its confirmations. The caller's transaction must have locked the thread."""
    answers = [each for each in request.answers if each.verdict is not None]
    if thread.status == ThreadStatus.IDLE or not (answers or new_messages):
        return
    stops = _stops(actor, thread, answers)
    words = _words_of_stops(actor, thread, stops)
    words += [content_text(each["content"]) or "Sent a message with no text." for each in new_messages]
    if words:
        saying_no.say_no_by_the_setting(actor, thread, words)

    # A request that says both no and yes counts as a no.
    votes = _votes(answers, takes_a_yes=not (stops or new_messages))
    if not votes:
        return
    batch = _open_batch(thread)
    if batch and saying_no.has_asked(actor, thread):
        with saving_changes(thread):
            requester.answer(actor, batch, votes)


def _words_of_stops(actor: Actor, thread: Thread, stops: list[ClientAnswer]) -> list[str]:
    words = [f"{saying_no.ASKED_TO_STOP} {each.reason}" for each in stops]
    # A client repeats its cancel with each request, and that must not keep reviewers from submitting.
    if thread.said_no and not saying_no.would_withdraw(actor, thread):
        return [text for text in words if not notes.has_no(thread, actor.name, text)]
    return words


def _votes(answers: list[ClientAnswer], *, takes_a_yes: bool) -> dict[str, Decision]:
    """Turn the answers to items into votes, by item id. Of a yes and a no to one item, the no stands."""
    votes = {}
    for answer in sorted(answers, key=lambda answer: not answer.verdict):
        if answer.item and (takes_a_yes or not answer.verdict):
            action = _ACTIONS[bool(answer.verdict), answer.is_cancel]
            votes[answer.item] = Decision(action, answer.reason[:LONGEST_REASON])
    return votes


def _open_batch(thread: Thread) -> Batch | None:
    return thread.batches.filter(status=BatchStatus.OPEN).first()


def _stops(actor: Actor, thread: Thread, answers: list[ClientAnswer]) -> list[ClientAnswer]:
    """Find the answers that say no to the whole turn."""
    # Each of these costs queries under the lock, so only as many as can be noted are read.
    to_the_wait = [each for each in answers if not (each.item or each.verdict)][-notes.MOST_NOES :]
    stops = [each for each in to_the_wait if _still_applies(each, thread)]

    to_an_item = [each for each in answers if each.item and not each.verdict]
    if to_an_item and (batch := _open_batch(thread)):
        in_batch = {str(pk) for pk in batch.items.values_list("pk", flat=True)}
        own = {item.id for item, _ in requester.own_items(batch)}
        withdraws = saying_no.would_withdraw(actor, thread)
        # Such a no cannot be a vote once the rule has changed. Where a no withdraws, a cancel is no vote either.
        stops += [
            each
            for each in to_an_item
            if each.item in in_batch and (each.item not in own or (each.is_cancel and withdraws))
        ]
    return stops[: notes.MOST_NOES]


def _still_applies(stop: ClientAnswer, thread: Thread) -> bool:
    """A no holds for the turn in which the client was interrupted, until it has withdrawn one batch."""
    if stop.turn is None:
        is_of_this_turn = stop.sequence == thread.sequence
    else:
        is_of_this_turn = stop.turn == thread.turn
    since = thread.events.filter(sequence__gte=stop.sequence, run__turn=thread.turn)
    return is_of_this_turn and not since.filter(run__paused_for__submitted_as=Submitter.WITHDRAWAL).exists()
