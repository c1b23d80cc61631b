"""Carrying each run's grant from its request to the tools that the request calls."""

import json
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

App = Callable[[Any, Any, Any], Awaitable[None]]

_GRANT, _TOOLS = b"approval-console-grant", b"approval-console-guard"


@dataclass(eq=False)
class _Request:
    grant: str = field(repr=False)
    thread: object = field(default_factory=object)  # its path and `threadId`, once its body has been read


class Grants:
    def __init__(self) -> None:
        self._own: ContextVar[_Request | None] = ContextVar("request", default=None)
        self._open: dict[_Request, None] = {}  # oldest first

    def current(self) -> str:
        """The grant for a call that is made here and now, or nothing."""
        if (own := self._own.get()) is None:
            return ""
        # A framework may run a whole turn in the task of its first request. The thread's open request is then the run.
        later = (each for each in reversed(list(self._open)) if each.thread == own.thread)
        return (own if own in self._open else next(later, own)).grant

    def wrap(self, app: App, tools: Collection[str]) -> App:
        async def guarded(scope: Any, receive: Any, send: Any) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            request, body = _Request(dict(scope["headers"]).get(_GRANT, b"").decode("latin-1")), bytearray()

            async def receive_noting_the_thread() -> Any:
                message = await receive()
                if request.grant and message["type"] == "http.request":
                    body.extend(message.get("body", b""))
                    if not message.get("more_body"):
                        with suppress(ValueError, LookupError, TypeError, RecursionError):
                            request.thread = path, json.loads(body)["threadId"]
                return message

            async def send_naming_the_tools(message: Any) -> None:
                if message["type"] == "http.response.start":
                    names = ",".join(quote(name) for name in sorted(tools)).encode()
                    message = {**message, "headers": [*message.get("headers", ()), (_TOOLS, names)]}
                elif not message.get("more_body"):
                    self._open.pop(request, None)
                await send(message)

            # The application never sees the grant, so it cannot log, store or forward it.
            path, headers = scope["path"], [header for header in scope["headers"] if header[0] != _GRANT]
            token = self._own.set(request if request.grant else None)
            self._open[request] = None
            try:
                await app({**scope, "headers": headers}, receive_noting_the_thread, send_naming_the_tools)
            finally:
                self._open.pop(request, None)
                self._own.reset(token)

        return guarded
