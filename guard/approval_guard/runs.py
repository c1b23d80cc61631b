"""Carrying each run's grant from its request to the tools that the request calls."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

App = Callable[[Any, Any, Any], Awaitable[None]]

_GRANT, _TOOLS = b"approval-console-grant", b"approval-console-guard"
_START_SECONDS = 0.25


@dataclass(eq=False)
class Run:
    """One request from the console."""

    grant: str = field(repr=False)
    thread: object = field(default_factory=object)  # its path and `threadId`, once its body has been read
    resumes: bool = False
    pauses: bool = False
    asking: list[Future[Any]] = field(default_factory=list)  # its requests for permits

    def read(self, path: str, body: bytes) -> None:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            request = json.loads(body)
            self.thread, self.resumes = (path, request["threadId"]), "resume" in request

    async def let_tools_start(self, seconds: float) -> None:
        """The grant ends with the response. AG2 starts an approved tool and asks about the next at the same moment."""
        if self.resumes and self.pauses:
            await asyncio.sleep(_START_SECONDS)
        if unanswered := [asyncio.wrap_future(each) for each in list(self.asking) if not each.done()]:
            await asyncio.wait(unanswered, timeout=seconds)


class Runs:
    def __init__(self) -> None:
        self._own: ContextVar[Run | None] = ContextVar("run", default=None)
        self._open: dict[Run, None] = {}  # oldest first

    def current(self) -> Run | None:
        """The run that a call made here and now belongs to."""
        if (own := self._own.get()) is None or own in self._open:
            return own
        # A framework may run a whole turn in the task of its first request. The thread's open request is then the run.
        return next((each for each in reversed(list(self._open)) if each.thread == own.thread), own)

    def wrap(self, app: App, tools: Collection[str], timeout: float) -> App:
        async def guarded(scope: Any, receive: Any, send: Any) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            run, body = Run(dict(scope["headers"]).get(_GRANT, b"").decode("latin-1")), bytearray()

            async def receive_for_the_app() -> Any:
                message = await receive()
                if run.grant and message["type"] == "http.request":
                    body.extend(message.get("body", b""))
                    if not message.get("more_body"):
                        run.read(scope["path"], bytes(body))
                return message

            async def send_for_the_app(message: Any) -> None:
                if message["type"] == "http.response.start":
                    names = ",".join(quote(name) for name in sorted(tools)).encode()
                    message = {**message, "headers": [*message.get("headers", ()), (_TOOLS, names)]}
                elif message["type"] == "http.response.body":
                    run.pauses = run.pauses or b'"interrupts"' in message.get("body", b"")
                    if not message.get("more_body"):
                        await run.let_tools_start(timeout)
                        self._open.pop(run, None)
                await send(message)

            # The application never sees the grant, so it cannot log, store or forward it.
            headers = [header for header in scope["headers"] if header[0] != _GRANT]
            token = self._own.set(run if run.grant else None)
            self._open[run] = None
            try:
                await app({**scope, "headers": headers}, receive_for_the_app, send_for_the_app)
            finally:
                self._open.pop(run, None)
                self._own.reset(token)

        return guarded
