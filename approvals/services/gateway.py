"""Taking a client's request: it starts a turn if it brings something new, and otherwise only follows the thread."""

import uuid
from dataclasses import dataclass
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from approvals.core.conversation import Conversation
from approvals.core.items import Kind
from approvals.core.relay import sifting
from approvals.core.relay.request import ClientRequest, DecidesForItself
from approvals.core.relay.sifting import Said
from approvals.core.values import Json
from approvals.models import Agent, Item, Thread, ThreadInput, ThreadStatus, sealing
from approvals.models.prepared import prepared

from . import access, client_tools, store, threads
from .access import Actor
from .changes import revising


@dataclass(frozen=True)
class Admission:
    """The thread and its conversation as they stood at one moment."""

    thread: Thread
    conversation: Conversation
    said: Said
    started: bool  # whether this request began a turn


def admit(*, actor: Actor, agent: Agent, request: ClientRequest, headers: dict[str, str]) -> Admission:
    """May raise `DecidesForItself`."""
    request = client_tools.screened(agent, request)
    try:
        return _admit(actor, agent, request, headers)
    except IntegrityError:  # another request began the same thread at the same moment
        return _admit(actor, agent, request, headers)


@prepared
def _input(thread_id: uuid.UUID) -> QuerySet[ThreadInput, Any]:
    return ThreadInput.objects.filter(thread=thread_id).values_list("said", flat=True)


def load_said(thread: Thread) -> Said:
    return Said(*_input(thread.pk))


@prepared
def _locked(agent_id: uuid.UUID, external_id: str) -> QuerySet[Thread]:
    threads = Thread.objects.select_for_update(of=["self"]).select_related("agent")
    return threads.filter(agent=agent_id, external_id=external_id)


@transaction.atomic
def _admit(actor: Actor, agent: Agent, request: ClientRequest, headers: dict[str, str]) -> Admission:
    thread = _locked.first(agent.pk, request.thread_id)
    if thread:
        access.require_requester(actor, thread)
    if request.held_at.keys() - {thread and str(thread.pk)}:
        raise DecidesForItself("resume")
    if thread is None:
        messages = sifting.opening_history(request.messages)
        title = next((each["content"] for each in messages if each["role"] == "user"), "")
        thread = threads.create_thread(actor, agent, title=title, external_id=request.thread_id)
        return _take_turn(actor, thread, Conversation(), Said({}), request, messages, headers)

    options, remembered = ThreadInput.objects.values_list("options", "said").get(thread=thread)
    conversation, said = store.load_conversation(thread), Said(remembered)
    if messages := sifting.new_messages(request.messages, conversation, said):
        threads.require_idle(thread)
    results = []
    # While it runs, the conversation is the runner's. An approval that names no call may be about any open one.
    untied = Item.objects.filter(batch=thread.current_batch_id, kind=Kind.APPROVAL, call_number=None)
    if thread.status != ThreadStatus.RUNNING and not (thread.current_batch_id and untied.exists()):
        tools = client_tools.permitted(agent, (tool["name"] for tool in options.get("tools", [])))
        dialect = agent.dialect or agent.last_dialect
        results = list(sifting.new_results(request.messages, conversation, tools, dialect))
    for call, result in results:
        sifting.settle(conversation, call, result)
    if messages or (results and thread.status == ThreadStatus.IDLE):
        return _take_turn(actor, thread, conversation, said, request, messages, headers)
    if results:  # they go out with the resume
        with revising(thread):
            store.save_conversation(thread, conversation)
    # A credential may have been renewed during the wait. Only a turn that a client began has options.
    if headers and options and thread.status != ThreadStatus.IDLE:
        _input.update(thread.pk, sealed_headers=sealing.seal(headers))
    return Admission(thread, conversation, said, started=False)


def _take_turn(
    actor: Actor,
    thread: Thread,
    conversation: Conversation,
    said: Said,
    request: ClientRequest,
    messages: list[Json],
    headers: dict[str, str],
) -> Admission:
    if request.state is not None:
        conversation.set_state(request.state)
    # An agent takes a known id for an edit, or for a message that it has already dealt with.
    taken = {message.message_id for message in conversation.messages} | {own for own, _ in said.by_number.values()}
    unique = [{**each, "id": str(uuid.uuid4())} if each["id"] in taken else each for each in messages]
    with revising(thread):
        known = len(conversation.messages)
        threads.take_turn(actor, thread, conversation, unique, request.options, headers)
        for message, sent in zip(conversation.messages[known:], messages, strict=True):
            said.remember(message, sent)
        _input.update(thread.pk, said=said.by_number)
    return Admission(thread, conversation, said, started=True)
