"""Starting a thread, and speaking in one."""

import textwrap
import uuid
from collections.abc import Sequence

from django.db import transaction

from approvals.core import history
from approvals.core.conversation import Conversation, Origin
from approvals.core.runs import RunKind
from approvals.core.values import Json, as_text, content_text
from approvals.models import Agent, Run, Thread, ThreadInput, ThreadStatus, sealing, statements

from . import access, audit, outbox, store
from .access import Actor
from .changes import changing
from .errors import Conflict, Refused

_BUSY: dict[str, str] = {
    ThreadStatus.RUNNING: "The agent is still working. Send the message when it has finished.",
    ThreadStatus.WAITING: "The agent is waiting for decisions. Submit its batch first.",
    ThreadStatus.BLOCKED: "This thread has a stalled batch. Recover or close it first.",
}


def start_thread(*, actor: Actor, agent: Agent, message: str) -> Thread:
    with transaction.atomic():
        return send_message(actor=actor, thread=create_thread(actor, agent, title=message), message=message)


def send_message(*, actor: Actor, thread: Thread, message: str) -> Thread:
    if not message.strip():
        raise Refused("blank", "Write a message.", "message")
    with changing(thread.pk) as thread:
        access.require_reader(actor, thread)
        require_idle(thread)
        take_turn(actor, thread, store.load_conversation(thread), [{"role": "user", "content": message}], {}, {})
    return thread


def create_thread(actor: Actor, agent: Agent, *, title: object, external_id: str = "") -> Thread:
    """An empty thread. Its first turn must follow in the same transaction."""
    words = " ".join(content_text(title)[:400].split())
    thread = Thread(
        agent=agent,
        external_id=external_id or str(uuid.uuid4()),
        requester=actor.person,
        title=next(iter(textwrap.wrap(words, 120, max_lines=1, placeholder="…")), "Untitled"),
    )
    statements.insert([thread])
    statements.insert([ThreadInput(thread=thread)])
    return thread


def require_idle(thread: Thread) -> None:
    if thread.status in _BUSY:
        raise Conflict("thread_busy", _BUSY[thread.status])


def take_turn(
    actor: Actor,
    thread: Thread,
    conversation: Conversation,
    messages: Sequence[Json],
    options: Json,
    headers: dict[str, str],
) -> Run:
    """Add the requester's AG-UI messages to a locked, idle thread, and queue the run that carries them.

    A gateway client's `options` and forwarded `headers` go with every run of this turn, and of no other.
    """
    thread.turn += 1
    ThreadInput.objects.filter(thread=thread).update(options=options, sealed_headers=sealing.seal(headers))
    run = outbox.next_run(thread, RunKind.MESSAGE, sender=actor.person)
    conversation.give_up_waiting()
    for each in messages:
        message = conversation.append(as_text(each.get("id")) or str(uuid.uuid4()), each["role"], run.number)
        message.body, message.origin, message.author = history.body_of(each), Origin.USER, actor.name
    outbox.queue_message(run, conversation, options)
    audit.record(actor, "thread.started" if run.number == 1 else "message.sent", thread, run=str(run.pk))
    return run
