"""One subscription per process to news from every process. News is a hint: listeners read the database."""

import asyncio
import logging
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.dispatch import receiver
from django.utils import timezone

from approvals.background import every, in_database, spawn
from approvals.core.values import Json
from approvals.models import Thread
from approvals.services.changes import thread_changed

logger = logging.getLogger(__name__)

LAYER = "hub"
THREAD_CHANGED = "thread.changed"
_GROUP = "approval-console"
_POLL_SECONDS = 1
_POLL_OVERLAP = timedelta(seconds=10)  # covers slow commits, and clocks that differ between hosts
_BACKLOG = 10_000


class Hub:
    def __init__(self) -> None:
        self._origin = uuid.uuid4().hex
        self._loop: asyncio.AbstractEventLoop | None = None
        self._listeners: dict[str, list[Callable[[Json], None]]] = defaultdict(list)
        self._followers: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._versions: dict[str, int] = {}
        self._outgoing: asyncio.Queue[Json] | None = None
        self._polled_at = timezone.now()

    def start(self) -> None:
        """Call on the server's event loop."""
        self._loop = asyncio.get_running_loop()
        spawn(every(_POLL_SECONDS, self._poll))
        if get_channel_layer(LAYER):
            self._outgoing = asyncio.Queue(_BACKLOG)
            spawn(every(1, self._receive))
            spawn(every(1, self._send))

    def listen(self, kind: str, listener: Callable[[Json], None]) -> None:
        """Call the listener, on the loop, with every message of this `type`."""
        self._listeners[kind].append(listener)

    @contextmanager
    def following(self, thread_id: object) -> Iterator[asyncio.Event]:
        """An event that is set whenever the thread changes. Clear it before each read."""
        changed, key = asyncio.Event(), str(thread_id)
        self._followers[key].add(changed)
        try:
            yield changed
        finally:
            self._followers[key].discard(changed)
            if not self._followers[key]:
                del self._followers[key]

    def publish(self, message: Json) -> None:
        """Tell every process. Safe from any thread, and it never waits."""
        if self._loop:
            self._loop.call_soon_threadsafe(self._publish, message)
        elif layer := get_channel_layer(LAYER):  # a command, in a process that serves nothing
            async_to_sync(layer.group_send)(_GROUP, message)

    def _publish(self, message: Json) -> None:
        self._dispatch(message)
        if self._outgoing and not self._outgoing.full():
            self._outgoing.put_nowait({**message, "origin": self._origin})

    def _dispatch(self, message: Json) -> None:
        if message["type"] == THREAD_CHANGED:
            self._versions[message["thread"]] = max(message["version"], self._versions.get(message["thread"], 0))
            for changed in self._followers.get(message["thread"], ()):
                changed.set()
        for listener in self._listeners[message["type"]]:
            listener(message)

    async def _send(self) -> None:
        while self._outgoing:
            await get_channel_layer(LAYER).group_send(_GROUP, await self._outgoing.get())

    async def _receive(self) -> None:
        layer = get_channel_layer(LAYER)
        channel = await layer.new_channel()
        await layer.group_add(_GROUP, channel)
        while True:
            if (message := await layer.receive(channel)).get("origin") != self._origin:
                self._dispatch(message)

    async def _poll(self) -> None:
        """Catch whatever no hint announced: a lost message, or a write by a command."""
        started = timezone.now()
        recent = Thread.objects.filter(updated_at__gte=self._polled_at - _POLL_OVERLAP).values_list("pk", "version")
        versions = {str(pk): version for pk, version in await in_database(list, recent)}
        for thread, version in versions.items():
            if version > self._versions.get(thread, 0):
                self._dispatch({"type": THREAD_CHANGED, "thread": thread, "version": version, "streaming": False})
        self._versions = {thread: self._versions[thread] for thread in versions}
        self._polled_at = started


hub = Hub()


@receiver(thread_changed)
def _announce(thread_id: uuid.UUID, version: int, streaming: bool, **_: Any) -> None:
    hub.publish({"type": THREAD_CHANGED, "thread": str(thread_id), "version": version, "streaming": streaming})
