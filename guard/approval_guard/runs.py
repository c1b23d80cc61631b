"""Carrying each run's grant from its request to the tools that the request calls."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from .queues import Errand

App = Callable[[Any, Any, Any], Awaitable[None]]

_GRANT = b"approval-console-grant"
_TOOLS = b"approval-console-guard"
_START_SECONDS = 0.25

# An application may be wrapped more than once. The outer wrapper takes the grant out of the request, so it puts a
# ticket in the scope, with which an inner one finds the grant here.
_TICKET = "approval_guard.ticket"
_grants_by_ticket: dict[str, str] = {}


@dataclass(eq=False)
class Run:
    """One request from the console."""

    grant: str = field(repr=False)
    thread: object = field(default_factory=object)  # Once the body has been read, it is the path and `threadId`.
    resumes: bool = False
    pauses: bool = False
    asking: list[Errand[Any]] = field(default_factory=list)  # These are its requests for permits.
    telling: list[Errand[None]] = field(default_factory=list)  # These are its receipts and voided attempts.
    # By tool, these are the unused approvals that the console last listed. They only suggest what to ask for.
    approvals: dict[str, list[dict[str, Any]]] = field(default_factory=dict, repr=False)

    def read(self, path: str, body: bytes) -> None:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            request = json.loads(body)
            self.thread = (path, request["threadId"])
            self.resumes = "resume" in request

    async def let_tools_start(self, seconds: float) -> None:
        """The grant ends with the response. AG2 starts an approved tool and asks about the next at the same moment."""
        if self.resumes and self.pauses:
            await asyncio.sleep(_START_SECONDS)
        for errand in list(self.asking):
            await errand.wait_async(seconds)

    async def let_receipts_arrive(self, seconds: float) -> None:
        """The console doubts each call whose receipt it lacks when the response ends. Retries are not waited for."""
        for errand in [each for each in self.telling if not each.has_failed_once]:
            await errand.wait_async(seconds)


class Runs:
    def __init__(self) -> None:
        self._own: ContextVar[Run | None] = ContextVar("run", default=None)
        self._open: dict[Run, None] = {}  # These are oldest first.

    def current(self) -> Run | None:
        """Give the run that a call made here and now belongs to."""
        if (own := self._own.get()) is None or own in self._open:
            return own
        # A framework may run a whole turn in the task of its first request. The thread's open request is then the run.
        return next((each for each in reversed(list(self._open)) if each.thread == own.thread), own)

    def wrap(self, app: App, tools: Collection[str], timeout: float) -> App:
        async def guarded(scope: Any, receive: Any, send: Any) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            run = Run(_grant_of(scope))
            body = bytearray()
            ticket = uuid.uuid4().hex

            async def receive_for_the_app() -> Any:
                message = await receive()
                if run.grant and message["type"] == "http.request":
                    body.extend(message.get("body", b""))
                    if not message.get("more_body"):
                        run.read(scope["path"], bytes(body))
                return message

            async def send_for_the_app(message: Any) -> None:
                if message["type"] == "http.response.start":
                    message = {**message, "headers": _naming(tools, list(message.get("headers", ())))}
                elif message["type"] == "http.response.body":
                    run.pauses = run.pauses or b'"interrupts"' in message.get("body", b"")
                    if not message.get("more_body"):
                        await run.let_tools_start(timeout)
                        await run.let_receipts_arrive(timeout)
                        self._open.pop(run, None)
                await send(message)

            # The application never sees the grant, so it cannot log, store or forward it.
            headers = [header for header in scope["headers"] if header[0] != _GRANT]
            token = self._own.set(run if run.grant else None)
            self._open[run] = None
            _grants_by_ticket[ticket] = run.grant
            try:
                await app({**scope, "headers": headers, _TICKET: ticket}, receive_for_the_app, send_for_the_app)
            finally:
                del _grants_by_ticket[ticket]
                self._open.pop(run, None)
                self._own.reset(token)

        return guarded


def _grant_of(scope: Any) -> str:
    """It is empty for a request that is not from the console."""
    in_the_header: bytes = dict(scope["headers"]).get(_GRANT, b"")
    return in_the_header.decode("latin-1") or _grants_by_ticket.get(scope.get(_TICKET), "")


def _naming(tools: Collection[str], headers: list[Any]) -> list[Any]:
    """Give the response's headers, with one that names these tools and those that an inner wrapper has named."""
    names = {quote(name).encode() for name in tools}
    names.update(dict(headers).get(_TOOLS, b"").split(b","))
    others = [header for header in headers if header[0] != _TOOLS]
    return [*others, (_TOOLS, b",".join(sorted(names - {b""})))]
