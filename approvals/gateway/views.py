"""`POST /agui/{slug}/`. A plain async view, so that a waiting client uses no database connection."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.views.decorators.csrf import csrf_exempt

from approvals.api.errors import error_body
from approvals.api.parsing import read_body
from approvals.background import in_database
from approvals.core.gateway import request as client_request
from approvals.core.strict_json import read_json
from approvals.core.values import dumps
from approvals.live.hub import hub
from approvals.models import Agent
from approvals.services.errors import ApplicationError, Forbidden, NotFound
from approvals.services.setup import tokens
from approvals.services.threads import gateway

from . import headers, own_token
from .following import Follower

logger = logging.getLogger(__name__)

_KEEP_ALIVE = b": keep-alive\n\n"
_KEEP_ALIVE_SECONDS = 5
_DATABASE_ATTEMPTS = 30


class Unauthenticated(ApplicationError):
    status = 401


class NotAllowed(ApplicationError):
    status = 405


_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}}


@csrf_exempt  # it takes no cookie
@login_not_required
async def run(request: HttpRequest, slug: str) -> HttpResponseBase:
    try:
        follower = await in_database(_admit, request, slug)
    except ApplicationError as error:
        return JsonResponse(error_body(error), status=error.status, headers=_ERROR_HEADERS.get(error.status))
    request.close()  # the body holds the whole history, and the wait may be long
    unbuffered = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(_stream(follower), content_type="text/event-stream", headers=unbuffered)


def _admit(request: HttpRequest, slug: str) -> Follower:
    if request.method != "POST":
        raise NotAllowed("method_not_allowed", "POST an AG-UI RunAgentInput to this address.")
    authorization = request.headers.get("Authorization", "")
    if (actor := tokens.authenticate(authorization)) is None:
        code = "authentication_failed" if authorization else "not_authenticated"
        raise Unauthenticated(code, "Send `Authorization: Bearer TOKEN` with a token that is still valid.")
    if (agent := Agent.objects.filter(slug=slug).first()) is None:
        raise NotFound("No agent has this slug.")
    try:
        asked = client_request.read(_body(request))
        passed_on = headers.forwarded(agent, request.headers)
        admission = gateway.admit(actor=actor, agent=agent, request=asked, headers=passed_on)
    except client_request.Malformed as error:
        raise ApplicationError("invalid", str(error), error.attr) from None
    except client_request.ClientCannotDecide as error:
        raise Forbidden("client_cannot_decide", str(error), error.attr) from None
    if asked.unknown_parts and admission.started:
        logger.warning(
            "Thread %s: left out %d content parts of unknown kinds", admission.thread.pk, asked.unknown_parts
        )
    console_url = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
    return Follower(admission, asked, authorization, console_url, agent.hold_seconds)


def _body(request: HttpRequest) -> object:
    try:
        body = read_json(read_body(request), settings.LIMITS.json_depth)
    except ValueError as error:
        raise ApplicationError("parse_error", str(error)) from None
    if own_token.is_in(dumps(body), request.headers):  # as the agent would get it, whatever its encoding was
        raise ApplicationError(
            "token_in_body", "The request's body holds the console's token, which the agent must never get."
        )
    return body


async def _stream(follower: Follower) -> AsyncIterator[bytes]:
    """The runner owns the agent's stream. This only reads what is recorded, at the pace of its client."""
    with hub.following(follower.thread_id, *follower.admitted_at) as changed:
        yield follower.relay.drain()
        written_at = time.monotonic()
        while not follower.ended:
            chunk = b""
            silent_run = follower.held_for == math.inf and time.monotonic() - written_at >= _KEEP_ALIVE_SECONDS
            if changed.is_set() or follower.behind or follower.held_for == 0 or silent_run:
                changed.clear()
                chunk = await _advance(follower)
            quiet_for = time.monotonic() - written_at
            now_held = chunk and follower.held_for < math.inf
            if now_held or (not chunk and quiet_for >= _KEEP_ALIVE_SECONDS):
                chunk += _KEEP_ALIVE
            if chunk:
                yield chunk
                written_at, quiet_for = time.monotonic(), 0
            if not (follower.ended or follower.behind):
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(_KEEP_ALIVE_SECONDS - quiet_for, follower.held_for)):
                        await changed.wait()


async def _advance(follower: Follower) -> bytes:
    for _ in range(_DATABASE_ATTEMPTS):
        try:
            return await in_database(follower.advance)
        except (OperationalError, InterfaceError):
            await asyncio.sleep(1)
        except Exception:
            logger.exception("Thread %s could not be relayed", follower.thread_id)
            break
    return follower.break_off("unavailable", "The console lost track of the run. Repeat the request to catch up.")
