"""Reading a client's request, and admitting it to its thread."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from urllib.parse import unquote_to_bytes

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest

from approvals import access
from approvals.access import Actor
from approvals.accounts import token_limits, tokens
from approvals.common.background import in_database, spawn
from approvals.common.bodies import read_body
from approvals.common.errors import ApplicationError, Forbidden, NoSuchAgent, TooLarge
from approvals.core.strict_json import read_json
from approvals.core.values import dumps
from approvals.models import Agent, Thread
from approvals.threads.hub import hub

from ..protocol.relay import request as client_request
from ..runs import turns
from . import headers
from .admission import NotYet, admit_to_thread
from .following import Follower
from .headers import holds_own_token

logger = logging.getLogger(__name__)

_END_USER = "X-On-Behalf-Of"
_SECONDS_FOR_A_WITHDRAWAL = 50  # Nothing is written meanwhile, and many proxies give up after 60.
_RECHECK_SECONDS = 5


class Unauthenticated(ApplicationError):
    status = 401
    headers: Mapping[str, str] = {"WWW-Authenticate": "Bearer"}


class NotAllowed(ApplicationError):
    status = 405
    headers: Mapping[str, str] = {"Allow": "POST"}


@dataclass(frozen=True)
class _Asking:
    actor: Actor
    token: str  # The token's public id stands for it.
    agent: Agent
    request: client_request.ClientRequest
    forwarded: dict[str, str]
    authorization: str
    console_url: str
    wants_statuses: bool


async def admit(request: ASGIRequest, slug: str) -> Follower:
    """This raises `ApplicationError`."""
    asking = await in_database(_read, request, slug)
    request.scope["held"].enter_context(token_limits.open_stream(asking.token))
    try:
        return await in_database(_follower, asking)
    except NotYet as not_yet:
        # The request is withdrawn, so the message must follow even if its sender leaves.
        return await asyncio.shield(spawn(_admit_after_withdrawal(asking, not_yet.thread)))


def _read(request: HttpRequest, slug: str) -> _Asking:
    if request.method != "POST":
        raise NotAllowed("method_not_allowed", "POST an AG-UI RunAgentInput to this address.")
    authorization = request.headers.get("Authorization", "")
    if (actor := tokens.authenticate(authorization)) is None or (token := actor.token) is None:
        if authorization:
            code = "authentication_failed"
        else:
            code = "not_authenticated"
        raise Unauthenticated(code, tokens.ADVICE)
    token_limits.count_request(token.prefix)
    agent = _agent_for(actor, slug)
    actor = actor.acting_for(_end_user(request), _END_USER)
    with _as_refusals():
        asked = client_request.read(_body(request))
    console_url = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
    forwarded = headers.forwarded(agent, request.headers)
    wants_statuses = request.GET.get("calls") == "true"
    return _Asking(actor, token.prefix, agent, asked, forwarded, authorization, console_url, wants_statuses)


def _agent_for(actor: Actor, slug: str) -> Agent:
    """Someone who may no longer use an agent still has the threads that they began on it."""
    agent = access.visible_agents(actor).filter(slug=slug).first()
    agent = agent or Agent.objects.filter(slug=slug, threads__requester=actor.person).first()
    if agent is None:
        raise NoSuchAgent
    return agent


def _end_user(request: HttpRequest) -> str:
    try:  # Django gives a header's bytes as Latin-1
        return unquote_to_bytes(request.headers.get(_END_USER, "").encode("latin-1")).decode()
    except UnicodeError:
        raise ApplicationError("invalid", "Give the name as percent-encoded UTF-8.", _END_USER) from None


@contextlib.contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except client_request.Malformed as error:
        raise ApplicationError("invalid", str(error), error.attr) from None
    except client_request.TooMany as error:
        raise TooLarge(f"too_many_{error.kind}", str(error), error.attr) from None
    except client_request.ClientCannotDecide as error:
        raise Forbidden("client_cannot_decide", str(error), error.attr) from None


async def _admit_after_withdrawal(asking: _Asking, thread: Thread) -> Follower:
    give_up_at = time.monotonic() + _SECONDS_FOR_A_WITHDRAWAL
    while time.monotonic() < give_up_at and not hub.closing:
        with hub.following(thread.pk, thread.version, thread.sequence) as changed, contextlib.suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), _RECHECK_SECONDS)
        await asyncio.sleep(0.2)  # The reply streams, and each attempt reads the whole conversation.
        try:
            return await in_database(_follower, asking, True)
        except NotYet as not_yet:
            thread = not_yet.thread
    raise turns.refusal_of_a_no(thread)


def _follower(asking: _Asking, has_waited: bool = False) -> Follower:
    request = asking.request
    agent = asking.agent
    with _as_refusals():
        admission = admit_to_thread(actor=asking.actor, agent=agent, request=request, headers=asking.forwarded)
    if request.unknown_parts and admission.started:
        logger.warning(
            "Thread %s: left out %d content parts of unknown kinds", admission.thread.pk, request.unknown_parts
        )
    # A client that has waited has missed how the last turn ended, so it is caught up like one that is back.
    if has_waited:
        admission = replace(admission, started=False)
    return Follower(
        admission,
        request,
        asking.authorization,
        asking.console_url,
        agent.hold_seconds,
        statuses=asking.wants_statuses,
        is_from_sign_on=bool(asking.actor.person.subject),
    )


def _body(request: HttpRequest) -> object:
    try:
        body = read_json(read_body(request), settings.LIMITS.json_depth)
    except ValueError as error:
        raise ApplicationError("parse_error", str(error)) from None
    client_request.check_lengths(body, settings.LIMITS)
    if holds_own_token(dumps(body), request.headers):  # This is the body as the agent would get it.
        raise ApplicationError(
            "token_in_body", "The request's body holds the console's token, which the agent must never get."
        )
    return body
