"""Taking a gateway client's request. It begins a turn if it brings something new, and may answer the open batch."""

import uuid
from dataclasses import dataclass

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q

from approvals import access
from approvals.access import Actor
from approvals.common.errors import Conflict
from approvals.core.items import Kind
from approvals.core.runs import Stall
from approvals.core.values import Json
from approvals.models import Agent, Item, RunStatus, Submitter, Thread, ThreadStatus, Turn, encryption
from approvals.threads import starting
from approvals.threads.locking import locked_threads, saving_changes

from ..protocol import dialects
from ..protocol.conversation import Conversation
from ..protocol.relay import new_input
from ..protocol.relay.new_input import ClientMessageIds
from ..protocol.relay.request import ClientCannotDecide, ClientRequest, TooMany, check_message_count
from ..runs import client_tools, conversations, turns
from . import client_answers

_ALREADY_ANSWERED = (
    "The console does not know this thread, and its last message already has a reply. Running that message again "
    "could repeat what it did. Send a new message."
)
# A restore leaves one of these in each turn that was under way when the backup was made.
_CUT_SHORT = Q(status=RunStatus.CUT) | Q(paused_for__stall=Stall.UNKNOWN)
_BY_WHOEVER_ASKED = (Submitter.REQUESTER, Submitter.WITHDRAWAL)


@dataclass(frozen=True)
class Admission:
    """The thread and its conversation as the request left them."""

    thread: Thread
    conversation: Conversation
    started: bool  # It is true if this request began a turn.


class NotYet(Exception):
    """The request's new message can begin a turn once the agent has taken the no that its sender has given."""

    def __init__(self, thread: Thread) -> None:
        self.thread = thread


def admit_to_thread(*, actor: Actor, agent: Agent, request: ClientRequest, headers: dict[str, str]) -> Admission:
    """`headers` are those to forward to the agent. May raise `ClientCannotDecide`, `TooMany` or `NotYet`."""
    access.require_asker(actor)
    turns.require_url(agent)
    request = client_tools.screened(agent, request)
    try:
        admitted = _admit(actor, agent, request, headers)
    except IntegrityError:  # Another request began the same thread at the same moment.
        admitted = _admit(actor, agent, request, headers)
    if isinstance(admitted, Exception):  # It is raised only now, so that the note or the withdrawal is committed.
        raise admitted
    return admitted


def client_ids_of(thread: Thread) -> ClientMessageIds:
    return ClientMessageIds(thread.input.client_message_ids)


@transaction.atomic
def _admit(actor: Actor, agent: Agent, request: ClientRequest, headers: dict[str, str]) -> Admission | Exception:
    ids = (request.thread_id, Thread.erased_id(request.thread_id))
    if thread := locked_threads().filter(agent=agent, external_id__in=ids).first():
        access.require_requester(actor, thread)
        access.require_not_erased(thread)  # Otherwise the client's own copy of the history would bring it all back.
    if any(thread is None or each.thread != str(thread.pk) for each in request.answers):
        raise ClientCannotDecide("resume")
    if thread is None:
        opening = new_input.opening_messages(request.messages)
        if opening.history and not any(each["role"] == "user" for each in opening.new):
            raise Conflict("already_answered", _ALREADY_ANSWERED)
        messages = opening.history + opening.new
        check_message_count(len(messages), settings.LIMITS)
        title = next((each["content"] for each in messages if each["role"] == "user"), "")
        thread = starting.create_thread(actor, agent, title=title, external_id=request.thread_id)
        return _begin_turn(actor, thread, Conversation(), request, messages, headers)

    conversation = conversations.load_conversation(thread)
    turn = thread.current_turn()
    was_cut_short = thread.runs.filter(_CUT_SHORT, turn=thread.turn).exists()
    unseen = new_input.unseen_messages(
        request.messages, conversation, client_ids_of(thread), was_cut_short=was_cut_short
    )
    if unseen.new:
        messages = unseen.history + unseen.new
    else:
        messages = []
    # What the thread has not heard is a no, even where the client shows a reply to it.
    unheard = unseen.new or [each for each in unseen.history if each["role"] == "user"]
    if unheard and thread.status != ThreadStatus.IDLE:
        client_answers.act_on(actor, thread, request, unheard)
        if thread.status == ThreadStatus.IDLE:  # The no has closed a stalled batch.
            conversation = conversations.load_conversation(thread)
    if messages:
        try:
            check_message_count(len(conversation.messages) + len(messages), settings.LIMITS)
        except TooMany as too_many:  # A message that the thread has no room for is still a no.
            return too_many
    if messages and thread.status != ThreadStatus.IDLE:
        if _is_delivering_a_no(thread):
            return NotYet(thread)
        return turns.refusal_of_a_no(thread)
    has_results = _takes_results(thread) and _record_results(turn, conversation, request)
    if messages or (has_results and thread.status == ThreadStatus.IDLE):
        return _begin_turn(actor, thread, conversation, request, messages, headers)
    if has_results:  # They go out with the resume.
        with saving_changes(thread):
            conversations.save_conversation(thread, conversation)
    # The client may have renewed its credential during the wait.
    if headers and turn.is_from_gateway and thread.status != ThreadStatus.IDLE:
        turn.sealed_headers = encryption.encrypt(headers)
        turn.save(update_fields=["sealed_headers"])
    version = thread.version
    client_answers.act_on(actor, thread, request, [])
    if thread.version != version:
        conversation = conversations.load_conversation(thread)
    return Admission(thread, conversation, started=False)


def _is_delivering_a_no(thread: Thread) -> bool:
    """Say whether the turn is on its way to an end, because its requester has withdrawn or declined everything."""
    if thread.status != ThreadStatus.RUNNING:
        return False
    if thread.has_withdrawn:
        return True
    last = thread.batches.filter(
        turn=thread.turn, submitted_as__in=_BY_WHOEVER_ASKED, number=thread.batch_count
    ).first()
    if last is None:
        return False
    return all(item.decided and item.decided.refuses for item in last.items.only("batch", "decision"))


def _takes_results(thread: Thread) -> bool:
    """None is taken while a runner writes the conversation, nor while an approval may be about any open call."""
    untied = Item.objects.filter(batch=thread.current_batch_id, kind=Kind.APPROVAL, call_number=None)
    return thread.status != ThreadStatus.RUNNING and not (thread.current_batch_id and untied.exists())


def _record_results(turn: Turn, conversation: Conversation, request: ClientRequest) -> bool:
    """Record the request's new results of the tools that the client declared in this turn. False if it has none."""
    agent = turn.thread.agent
    tools = client_tools.permitted(agent, (tool["name"] for tool in turn.options.get("tools", [])))
    dialect = dialects.named(agent.dialect_name)
    results = list(new_input.new_results(request.messages, conversation, tools, dialect))
    for call, result in results:
        new_input.record_result(conversation, call, result)
    return bool(results)


def _begin_turn(
    actor: Actor,
    thread: Thread,
    conversation: Conversation,
    request: ClientRequest,
    messages: list[Json],
    headers: dict[str, str],
) -> Admission:
    if request.state is not None:
        conversation.set_state(request.state)
    # An agent takes a known id for an edit, or for a message that it has already dealt with.
    ids = client_ids_of(thread)
    taken = {message.message_id for message in conversation.messages} | {own for own, _ in ids.by_number.values()}
    unique = [{**each, "id": str(uuid.uuid4())} if each["id"] in taken else each for each in messages]
    with saving_changes(thread):
        known = len(conversation.messages)
        turns.begin_turn(actor, thread, conversation, unique, request.options, headers)
        for message, sent in zip(conversation.messages[known:], messages, strict=True):
            ids.remember(message, sent)
        thread.input.save(update_fields=["client_message_ids"])
    return Admission(thread, conversation, started=True)
