"""The inbox's socket and each thread's."""

from contextlib import ExitStack
from typing import Any
from urllib.parse import parse_qs

from channels.generic.websocket import AsyncWebsocketConsumer
from django.urls import path, re_path

from approvals.accounts import token_limits
from approvals.common.background import in_database
from approvals.common.errors import TooManyRequests
from approvals.core.values import dumps
from approvals.models import Thread

from .broadcast import Reach, broadcast, reach_of, read_agents
from .credentials import Credential, current_rights, identify
from .presence import presence

TOO_MANY = 4429


class Updates(AsyncWebsocketConsumer):
    # The process subscribes once, through the hub. No layer has this alias, so a socket gets no channel of its own.
    channel_layer_alias = "none"
    credential: Credential
    thread_id: str | None = None
    reach: Reach | None = None
    told: list[str] | None = None  # These are who it was last told is present.

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        with ExitStack() as self._held:
            await super().__call__(scope, receive, send)

    async def connect(self) -> None:
        thread_id = self.scope["url_route"]["kwargs"].get("thread_id")
        self.thread_id = thread_id and str(thread_id)
        if (credential := await in_database(self._admitted)) is None:
            await self.close()
            return
        self.credential = credential
        await self.accept()
        try:
            if credential.token:
                token_limits.count_request(credential.token)
                self._held.enter_context(token_limits.open_stream(credential.token))
        except TooManyRequests as error:  # Daphne can refuse a handshake only with 403, which would mean "give up"
            await self.close(TOO_MANY, error.code)
            return
        await self.send(dumps({"type": "ready"}))
        broadcast.join(self, self.thread_id)
        if self.thread_id and self._asks_for("presence"):
            presence.join(self, self.thread_id)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        # A browser cannot see the protocol's own pings, so it has no other way to notice a dead connection.
        if text_data == "ping":
            await self.send(dumps({"type": "pong"}))

    def _asks_for(self, option: str) -> bool:
        return parse_qs(self.scope["query_string"].decode("latin-1")).get(option) == ["1"]

    def _admitted(self) -> Credential | None:
        credential = identify(self.scope)
        if credential and self.thread_id:
            rights = current_rights([credential]).get(credential)
            if not (rights and Thread.objects.filter(rights.visible(), pk=self.thread_id).exists()):
                return None
        elif credential and self._asks_for("rights") and (rights := current_rights([credential]).get(credential)):
            self.reach = reach_of(rights, read_agents())
        return credential

    async def close(self, code: int | None = None, reason: str | None = None) -> None:
        self._leave()
        await super().close(code, reason)

    async def disconnect(self, code: int) -> None:
        self._leave()

    def _leave(self) -> None:
        broadcast.leave(self, self.thread_id)
        presence.leave(self, self.thread_id or "")


async def _refuse(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    await send({"type": "websocket.close"})


routes = [
    path("ws/v1/inbox/", Updates.as_asgi(), name="inbox-socket"),
    path("ws/v1/threads/<uuid:thread_id>/", Updates.as_asgi(), name="thread-socket"),
    re_path("", _refuse),  # type: ignore[arg-type]
]
