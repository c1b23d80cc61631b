"""Making a request, and finding it again by its key."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.accounts.idempotency import keyed_digest
from approvals.calls import status, store
from approvals.calls.status import News
from approvals.common.errors import ApplicationError, KeyReused, TooManyRequests
from approvals.core.calls import NO_RUN, Call, EventRef, Sign
from approvals.core.items import Item, Kind
from approvals.core.runs import Origin
from approvals.core.values import Json, digest, readable, storable
from approvals.models import Agent, Batch, Message, Request, Thread, ThreadStatus, Turn
from approvals.presenting import lookups, secrets
from approvals.review import batches, without_reviewer
from approvals.threads.locking import saving_changes
from approvals.threads.starting import create_thread

MOST_OPEN = 1000
_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Proposal:
    """One call that a program would like to make."""

    tool: str
    arguments: Json
    editable: bool = True
    before: Json | None = None


@dataclass(frozen=True)
class Wish:
    """All that a program says in a request."""

    calls: Sequence[Proposal]
    message: str = ""
    job: str = ""
    on_behalf_of: str = ""
    deadline_seconds: int | None = None

    @property
    def digest(self) -> str:
        """The deadline is left out, because a job that starts again may have less time left."""
        return keyed_digest(asdict(self) | {"deadline_seconds": None})


def ask(*, actor: Actor, agent: Agent, wish: Wish, key: str = "") -> Thread:
    """Make a request, and let the rules decide what they can. The same `key` gives the same request, for good."""
    access.require_asker(actor)
    if not agent.asks_for_itself:
        detail = "This agent has a URL, so the console runs it. Requests are for an agent that has none."
        raise ApplicationError("agent_has_url", detail, "agent")
    actor = actor.acting_for(wish.on_behalf_of, "on_behalf_of")
    if not key:
        return _create(actor, agent, wish, external_id="")
    earlier = _made_before(actor, agent, wish, key)
    if earlier:
        return earlier
    try:
        return _create(actor, agent, wish, external_id=_external_id(actor, key))
    except IntegrityError:  # Another copy of the program has asked at the same moment.
        earlier = _made_before(actor, agent, wish, key)
        if earlier is None:
            raise
        return earlier


def with_key(actor: Actor, key: str) -> Q:
    """Give the filter for the threads that the actor has asked for under this key, be they erased."""
    external_id = _external_id(actor, key)
    return Q(requester=actor.person, external_id__in=[external_id, Thread.erased_id(external_id)])


def _external_id(actor: Actor, key: str) -> str:
    return f"key:{digest([actor.person.pk, key])}"


def _made_before(actor: Actor, agent: Agent, wish: Wish, key: str) -> Thread | None:
    thread = Thread.objects.filter(with_key(actor, key), agent=agent).select_related("request").first()
    if thread is None:
        return None
    access.require_not_erased(thread)
    if thread.request.body_digest != wish.digest:
        raise KeyReused("idempotency_key_reused", "This Idempotency-Key was already used with another body.")
    return thread


@transaction.atomic
def _create(actor: Actor, agent: Agent, wish: Wish, external_id: str) -> Thread:
    token = ""
    if actor.token:
        token = actor.token.prefix
    _require_room(actor, token)
    agent.refresh_from_db(fields=["tools", "outdated_below"])  # Catching up with a change may be over already.
    tools = dict.fromkeys(proposal.tool for proposal in wish.calls)
    thread = create_thread(actor, agent, title=wish.message.strip() or ", ".join(tools), external_id=external_id)
    Request.objects.create(thread=thread, job=wish.job, token=token, body_digest=wish.digest)

    with saving_changes(thread):
        thread.turn = 1
        Turn.objects.create(thread=thread, number=thread.turn, sender=actor.person)
        if wish.message.strip():
            _store_message(actor, thread, wish.message)
        calls = {number: _call(number, proposal) for number, proposal in enumerate(wish.calls, 1)}
        store.save_calls({thread: calls.values()})
        store.note_tools(thread, calls.values())

        batch = Batch(thread=thread)
        audit.record(actor, "request.made", thread, batch=str(batch.pk), job=wish.job)
        asked = [_item(call, proposal, agent, wish) for call, proposal in zip(calls.values(), wish.calls, strict=True)]
        without_reviewer.decide(batch, batches.open_batch(batch, asked), calls)
    return thread


def _require_room(actor: Actor, token: str) -> None:
    waiting = Thread.objects.filter(status=ThreadStatus.WAITING, requester=actor.person, request__token=token)
    if waiting.count() >= MOST_OPEN:
        detail = f"This token already has {MOST_OPEN:,} requests that are waiting for a decision. Nothing was done."
        raise TooManyRequests("too_many_open_requests", detail, _RETRY_SECONDS)


def _store_message(actor: Actor, thread: Thread, text: str) -> None:
    body = {"content": text}
    Message.objects.create(
        thread=thread,
        number=1,
        position=0,
        run_number=NO_RUN,
        message_id=str(uuid.uuid4()),
        role="user",
        origin=Origin.USER,
        author=actor.name,
        body=body,
        version=thread.version,
        **lookups.of_message(secrets.masks_of(thread), Origin.USER, body),
    )


def _call(number: int, proposal: Proposal) -> Call:
    call = Call(number=number, call_id=str(number), name=storable(proposal.tool), run_number=NO_RUN)
    call.add_source("interrupt", readable(proposal.arguments))
    call.note(Sign.ASKED, EventRef(NO_RUN, source="request"))
    status.move(call, News.HELD_UP)
    return call


def _item(call: Call, proposal: Proposal, agent: Agent, wish: Wish) -> Item:
    own_deadline = _in(wish.deadline_seconds)
    return Item(
        interrupt_id=call.call_id,
        kind=Kind.APPROVAL,
        call_id=call.call_id,
        call_number=call.number,
        tool=call.name,
        argument_sources=call.argument_sources,
        editable=proposal.editable,
        before=proposal.before,
        forgotten_at=own_deadline,  # No rule can give people longer than the program waits.
        expires_at=min(filter(None, [own_deadline, _in(agent.deadline_seconds)]), default=None),
    )


def _in(seconds: int | None) -> datetime | None:
    if seconds is None:
        return None
    return timezone.now() + timedelta(seconds=seconds)
