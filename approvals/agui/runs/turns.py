"""Starting a thread, and sending a message in one. Each message begins a turn."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import ApplicationError, Conflict
from approvals.core.runs import Origin, RunKind
from approvals.core.values import Json, as_text
from approvals.models import Agent, RunStatus, Thread, ThreadStatus, encryption
from approvals.review import saying_no
from approvals.threads.locking import lock_thread, locked_threads
from approvals.threads.starting import create_thread

from ..protocol import history
from ..protocol.conversation import Conversation
from . import conversations, queue

_BUSY: dict[str, str] = {
    ThreadStatus.RUNNING: "The agent is still working. Send the message when it has finished.",
    ThreadStatus.WAITING: "The agent is waiting for decisions. Submit its batch first.",
    ThreadStatus.BLOCKED: "This thread has a stalled batch. Recover or close it first.",
}


class ThreadBusy(Conflict):
    def __init__(self, detail: str) -> None:
        super().__init__("thread_busy", detail)


@transaction.atomic
def start_thread(*, actor: Actor, agent: Agent, message: str, on_behalf_of: str | None = None) -> Thread:
    actor = actor.acting_for(on_behalf_of or "", "on_behalf_of")
    return send_message(actor=actor, thread=create_thread(actor, agent, title=message), message=message)


def require_url(agent: Agent) -> None:
    if agent.asks_for_itself:
        raise Conflict("agent_has_no_url", "This agent is a program that asks for itself, so it takes no message.")


def send_message(*, actor: Actor, thread: Thread, message: str) -> Thread:
    if not message.strip():
        raise ApplicationError("blank", "Write a message.", "message")
    with lock_thread(thread.pk) as thread:
        access.require_asker(actor, thread)
        require_url(thread.agent)
        access.require_not_erased(thread)
        if thread.status in _BUSY:
            raise ThreadBusy(_BUSY[thread.status])
        said = {"role": "user", "content": message}
        begin_turn(actor.in_thread(thread), thread, conversations.load_conversation(thread), [said], {}, {})
    return thread


@contextmanager
def refused_message_says_no(*, actor: Actor, thread: Thread, message: str) -> Iterator[None]:
    """Put this around `send_message`, outside any transaction, because the no must outlast the refusal."""
    try:
        yield
    except ThreadBusy:
        with transaction.atomic():
            thread = locked_threads().get(pk=thread.pk)
            if thread.status == ThreadStatus.IDLE or _repeats_last_message(actor, thread, message):
                raise
            saying_no.say_no_by_the_setting(actor.in_thread(thread), thread, [message])
        raise refusal_of_a_no(thread) from None


def _repeats_last_message(actor: Actor, thread: Thread, message: str) -> bool:
    """A double click, or a request that is sent again, must not withdraw what it has just asked for."""
    last = thread.messages.filter(origin=Origin.USER).order_by("number").last()
    return last is not None and last.author == actor.name and last.text == message


def can_retry(thread: Thread) -> bool:
    """Say whether the thread is idle because its last message never reached the agent, and that can be sent as it was.

    A gateway client's forwarded headers were deleted when its turn ended, so only that client can try again.
    """
    last = thread.runs.filter(number=thread.run_count, kind=RunKind.MESSAGE, status=RunStatus.UNDELIVERED)
    is_undelivered = thread.status == ThreadStatus.IDLE and not thread.erased_at and last.exists()
    return is_undelivered and not (thread.agent.forward_headers and thread.current_turn().is_from_gateway)


def retry_message(*, actor: Actor, thread: Thread) -> Thread:
    with lock_thread(thread.pk) as thread:
        access.require_asker(actor, thread)
        if not can_retry(thread):
            raise Conflict("nothing_to_retry", "This thread has no message that the console can send again.")
        run = queue.next_run(thread, RunKind.MESSAGE)
        queue.add_message(run, conversations.load_conversation(thread), thread.current_turn())
        audit.record(actor.in_thread(thread), "message.retried", thread, run=str(run.pk))
    return thread


def refusal_of_a_no(thread: Thread) -> ThreadBusy:
    """Word the refusal of a message that came during a turn, and has been taken as a no."""
    if thread.status == ThreadStatus.IDLE:
        return ThreadBusy("The message withdrew the request before it. Send it again for the agent to answer it.")
    if thread.has_withdrawn and thread.status == ThreadStatus.RUNNING:
        return ThreadBusy("The message withdrew the request before it. Send it again when the agent has finished.")
    return ThreadBusy(f"{_BUSY[thread.status]} The message counts as a no: only reviewers can approve from now on.")


def begin_turn(
    actor: Actor,
    thread: Thread,
    conversation: Conversation,
    messages: Sequence[Json],
    options: Json,
    headers: dict[str, str],
) -> None:
    """Add the actor's AG-UI messages to a locked, idle thread, and queue the run that carries them.

    A gateway client's `options` and forwarded `headers` go with every run of this turn, and of no other.
    """
    thread.turn += 1
    if messages:  # The results of a client's tools begin a turn too, and no person has spoken in that.
        thread.said_no = ""
        thread.pending_notes = []
    sealed = encryption.encrypt(headers)
    turn = thread.turns.create(number=thread.turn, sender=actor.person, options=options, sealed_headers=sealed)
    run = queue.next_run(thread, RunKind.MESSAGE)
    conversation.give_up_waiting()
    for each in messages:
        message = conversation.append(as_text(each.get("id")) or str(uuid.uuid4()), each["role"], run.number)
        message.body = history.body_of(each)
        message.origin = Origin.USER
        message.author = actor.name
    queue.add_message(run, conversation, turn)
    audit.record(actor, "thread.started" if run.number == 1 else "message.sent", thread, run=str(run.pk))
