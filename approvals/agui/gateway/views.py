"""`POST /agui/{slug}/`. A plain async view, so that a waiting client uses no database connection."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator

from django.contrib.auth.decorators import login_not_required
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.views.decorators.csrf import csrf_exempt

from approvals.common import outages
from approvals.common.background import in_database
from approvals.common.bodies import as_unavailable, error_body
from approvals.common.errors import ApplicationError
from approvals.threads.hub import hub

from .admitting import admit
from .following import Follower

logger = logging.getLogger(__name__)

_KEEP_ALIVE = b": keep-alive\n\n"
_KEEP_ALIVE_SECONDS = 5
_DATABASE_ATTEMPTS = 30


@csrf_exempt  # It takes no cookie.
@login_not_required
async def run(request: ASGIRequest, slug: str) -> HttpResponseBase:
    try:
        follower = await admit(request, slug)
    except ApplicationError as error:
        return _refusal(error)
    except Exception as error:
        if not outages.is_outage(error):
            raise
        return _refusal(as_unavailable(error, "Repeat the request, which starts nothing twice."))
    request.close()  # The body holds the whole history, and the wait may be long.
    unbuffered = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(_stream(follower), content_type="text/event-stream", headers=unbuffered)


def _refusal(error: ApplicationError) -> JsonResponse:
    return JsonResponse(error_body(error), status=error.status, headers=error.headers)


async def _stream(follower: Follower) -> AsyncIterator[bytes]:
    """The runner owns the agent's stream. This only reads what is recorded, at the pace of its client."""
    with hub.following(follower.thread_id, *follower.admitted_at) as changed:
        yield follower.relay.drain()
        written_at = time.monotonic()
        while not follower.ended:
            chunk = b""
            is_silent = time.monotonic() - written_at >= _KEEP_ALIVE_SECONDS
            needs_a_look = is_silent and (follower.held_for == math.inf or follower.is_from_sign_on)
            if changed.is_set() or follower.behind or follower.held_for == 0 or needs_a_look:
                changed.clear()
                chunk = await _advance(follower)
            quiet_for = time.monotonic() - written_at
            now_held = chunk and follower.held_for < math.inf
            if now_held or (not chunk and quiet_for >= _KEEP_ALIVE_SECONDS):
                chunk += _KEEP_ALIVE
            if chunk:
                yield chunk
                written_at = time.monotonic()
                quiet_for = 0
            if not (follower.ended or follower.behind):
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(_KEEP_ALIVE_SECONDS - quiet_for, follower.held_for)):
                        await changed.wait()


async def _advance(follower: Follower) -> bytes:
    for _ in range(_DATABASE_ATTEMPTS):
        try:
            return await in_database(follower.advance)
        except Exception as error:
            if not outages.is_outage(error):
                logger.exception("Thread %s could not be relayed", follower.thread_id)
                break
        await asyncio.sleep(1)
    return follower.break_off("unavailable", "The console lost track of the run. Repeat the request to catch up.")
