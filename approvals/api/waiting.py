"""Holding a caller until its request is decided, in front of Django, which would keep a thread for each one.

Every answer is Django's own. If the view finds that the request is still waiting, it leaves a `Wait` in the scope. Its
answer is then held back: it is sent if the time runs out, and Django is asked again if the request is decided first.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import Error as DatabaseError

from approvals.access import Actor
from approvals.accounts import token_limits, tokens
from approvals.common.background import in_database
from approvals.common.errors import ApplicationError
from approvals.core.values import Json
from approvals.models import Thread, ThreadStatus
from approvals.threads.hub import hub

Application = Callable[[Any, Any, Any], Awaitable[None]]

_SECONDS_TO_COME_BACK = 10
_HEADERS_OF_A_CALLER = (b"authorization", b"host", b"origin", b"accept")


@dataclass(frozen=True)
class Wait:
    thread_id: UUID
    version: int
    sequence: int
    seconds: float
    actor: Actor
    authorization: str

    def take_a_place(self, held: contextlib.ExitStack) -> None:
        """A wait counts as one of its token's streams."""
        if self.actor.token:
            held.enter_context(token_limits.open_stream(self.actor.token.prefix))

    def is_over(self) -> bool:
        """In doubt it is, since Django then gives the answer."""
        with contextlib.suppress(DatabaseError):
            return not Thread.objects.filter(pk=self.thread_id, status=ThreadStatus.WAITING).exists()
        return True

    def is_as_it_was(self) -> bool:
        """Say whether the request is unchanged, and its caller's token and rights still reach it."""
        with contextlib.suppress(DatabaseError, ApplicationError):
            if actor := tokens.authenticate(self.authorization):
                return Thread.objects.filter(actor.rights.visible(), pk=self.thread_id, version=self.version).exists()
        return False


@dataclass(frozen=True)
class _Answer:
    messages: list[Json]
    wait: Wait | None


class WaitingRoom:
    """This is ASGI middleware for the `GET` of a request."""

    def __init__(self, site: Application) -> None:
        self._site = site
        # A caller whose time has run out comes straight back. Thousands of them would keep Django busy for good.
        self._just_sent: dict[object, _Answer] = {}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        caller = (scope["path"], scope["query_string"], *map(headers.get, _HEADERS_OF_A_CALLER))
        answer = await self._as_before(caller, scope["held"]) or await self._ask_django(scope)
        if wait := answer.wait:
            holding = asyncio.create_task(_ends_in_time(wait))
            leaving = asyncio.create_task(_disconnect(receive))
            try:
                await asyncio.wait([holding, leaving], return_when=asyncio.FIRST_COMPLETED)
            finally:
                holding.cancel()
                leaving.cancel()
            if leaving.done():
                return
            if holding.result():
                answer = await self._ask_django({**scope, "query_string": b""})
            elif wait.actor.token and not wait.actor.person.subject:  # A check with the sign-on provider can be slow.
                self._just_sent[caller] = answer
                asyncio.get_running_loop().call_later(_SECONDS_TO_COME_BACK, self._just_sent.pop, caller, None)
        for message in answer.messages:
            await send(message)

    async def _as_before(self, caller: object, held: contextlib.ExitStack) -> _Answer | None:
        """Give the caller's last answer, if their token still works and nothing has changed."""
        answer = self._just_sent.pop(caller, None)
        if not (answer and answer.wait and answer.wait.actor.token):
            return None
        if not await in_database(answer.wait.is_as_it_was):
            return None
        try:
            token_limits.count_request(answer.wait.actor.token.prefix)
            answer.wait.take_a_place(held)
        except ApplicationError:
            return None
        return answer

    async def _ask_django(self, scope: Any) -> _Answer:
        incoming: asyncio.Queue[Json] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request"})
        messages: list[Json] = []

        async def keep(message: Json) -> None:
            messages.append(message)

        waits: list[Wait] = []
        await self._site({**scope, "waits": waits}, incoming.get, keep)
        return _Answer(messages, waits[0] if waits else None)


async def _ends_in_time(wait: Wait) -> bool:
    """Return True as soon as the request no longer waits, and False when the time is up or the console stops."""
    give_up_at = time.monotonic() + wait.seconds
    with hub.following(wait.thread_id, wait.version, wait.sequence) as changed, contextlib.suppress(TimeoutError):
        while not hub.closing:
            await asyncio.wait_for(changed.wait(), give_up_at - time.monotonic())
            changed.clear()
            if await in_database(wait.is_over):
                return True
    return False


async def _disconnect(receive: Any) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
