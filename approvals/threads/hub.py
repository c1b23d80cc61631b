"""Passing messages between the console's processes. A message only prompts its listeners to read the database."""

import asyncio
import contextlib
import logging
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from channels.layers import get_channel_layer
from django.dispatch import receiver
from django.utils import timezone

from approvals.common.background import every, in_database, spawn
from approvals.common.signals import thread_changed
from approvals.core.values import Json
from approvals.models import Thread

logger = logging.getLogger(__name__)

LAYER = "hub"
THREAD_CHANGED = "thread.changed"
_HEARTBEAT_SECONDS = 1
_GATHER_SECONDS = 0.02  # This long passes between two sends, so that a busy process makes few of them.
_SILENCE_SECONDS = 5
_POLL_SECONDS = 1
_POLL_OVERLAP = timedelta(seconds=10)  # This covers slow commits, and clocks that differ between hosts.
_BACKLOG = 10_000


class Hub:
    def __init__(self) -> None:
        self._origin = uuid.uuid4().hex
        self._loop: asyncio.AbstractEventLoop | None = None
        self._listeners: dict[str, list[Callable[[Json], None]]] = defaultdict(list)
        self._followers: dict[str, dict[asyncio.Event, tuple[int, int]]] = defaultdict(dict)
        self._versions: dict[str, int] = {}
        self._outgoing: asyncio.Queue[Json] = asyncio.Queue(_BACKLOG)
        self._polled_at = timezone.now()
        self._layer: Any = None
        self._connected: bool | None = None
        self.closing = False  # The process is about to exit, so followers should end their clients' runs.

    @property
    def healthy(self) -> bool:
        """Say whether this process hears what it sends through the layer, if it has one."""
        return self._layer is None or bool(self._connected)

    def start(self, console: str) -> None:
        """Call on the server's event loop. Only processes of the same `console` hear each other."""
        self._loop = asyncio.get_running_loop()
        self._layer = get_channel_layer(LAYER)
        self._group = f"approval-console.{console}"
        spawn(every(_POLL_SECONDS, self._poll))
        if self._layer:
            spawn(every(_HEARTBEAT_SECONDS, self._stay_connected))

    def close(self) -> None:
        self.closing = True
        for followers in self._followers.values():
            for changed in followers:
                changed.set()

    def listen(self, kind: str, listener: Callable[[Json], None]) -> None:
        """Call the listener, on the loop, with every message of this `type`."""
        self._listeners[kind].append(listener)

    @contextlib.contextmanager
    def following(self, thread_id: object, version: int, sequence: int) -> Iterator[asyncio.Event]:
        """Give an event that is set whenever the thread changes from this state. Clear it before each read."""
        changed = asyncio.Event()
        key = str(thread_id)
        self._followers[key][changed] = (version, sequence)
        if self.closing or self._versions.get(key, 0) > version:
            changed.set()
        try:
            yield changed
        finally:
            del self._followers[key][changed]
            if not self._followers[key]:
                del self._followers[key]

    def publish(self, message: Json) -> None:
        """Tell every process. Safe from any thread, and it never waits. A command's changes are found by polling."""
        if self._loop:
            self._loop.call_soon_threadsafe(self._publish, message)

    def _publish(self, message: Json) -> None:
        self._dispatch(message)
        if self._connected and not self._outgoing.full():
            self._outgoing.put_nowait(message)

    def _dispatch(self, message: Json) -> None:
        if message["type"] == THREAD_CHANGED:
            known = self._versions.get(message["thread"], 0)
            self._versions[message["thread"]] = max(message["version"], known)
            if message["version"] > known + 1:  # What was missed may have been more than progress.
                message = {**message, "streaming": False}
            followers = self._followers.get(message["thread"], {})
            for changed, (version, sequence) in followers.items():
                only_sent = message["streaming"] and message.get("sequence") == sequence
                if message["version"] > version and not only_sent:
                    changed.set()
        for listener in self._listeners[message["type"]]:
            try:
                listener(message)
            except Exception:
                logger.exception("A listener to %s failed", message["type"])

    async def _stay_connected(self) -> None:
        """This returns when the layer fails, to be called again. Polling finds the changes meanwhile."""
        try:
            async with asyncio.timeout(_SILENCE_SECONDS) as silence, asyncio.TaskGroup() as tasks:
                channel = await self._layer.new_channel()
                await self._layer.group_add(self._group, channel)
                tasks.create_task(self._send())
                tasks.create_task(self._receive(channel, silence))
        except Exception as error:
            if self._connected is not False:
                if isinstance(error, ExceptionGroup):
                    cause = error.exceptions[0]
                else:
                    cause = error
                logger.error("Not ready. Redis, at REDIS_URL, does not answer (%s).", cause)
            self._connected = False
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self._layer.flush(), _SILENCE_SECONDS)

    async def _send(self) -> None:
        """Everything that is waiting goes as one message, and at least once a second something does."""
        while True:
            messages = [self._outgoing.get_nowait() for _ in range(self._outgoing.qsize())]
            if not messages and self._connected:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        messages.append(await self._outgoing.get())
            await self._layer.group_send(self._group, {"origin": self._origin, "messages": messages})
            await asyncio.sleep(_GATHER_SECONDS if self._connected else 0.05)

    async def _receive(self, channel: str, silence: asyncio.Timeout) -> None:
        while True:
            packet = await self._layer.receive(channel)
            if packet["origin"] != self._origin:
                for message in packet["messages"]:
                    self._dispatch(message)
                continue
            if self._connected is False:
                logger.info("Redis answers again.")
            self._connected = True
            silence.reschedule(asyncio.get_running_loop().time() + _SILENCE_SECONDS)

    async def _poll(self) -> None:
        """Find the changes that no message announced: a lost message, or a write by a command."""
        started = timezone.now()
        recent = Thread.objects.filter(updated_at__gte=self._polled_at - _POLL_OVERLAP).values_list("pk", "version")
        versions = {str(pk): version for pk, version in await in_database(list, recent)}
        for thread, version in versions.items():
            if version > self._versions.get(thread, 0):
                self._dispatch({"type": THREAD_CHANGED, "thread": thread, "version": version, "streaming": False})
        self._versions = {thread: known for thread, known in self._versions.items() if thread in versions}
        self._polled_at = started


hub = Hub()


@receiver(thread_changed)
def _announce(thread_id: uuid.UUID, version: int, sequence: int, streaming: bool, **_: Any) -> None:
    facts = {"thread": str(thread_id), "version": version, "sequence": sequence, "streaming": streaming}
    hub.publish({"type": THREAD_CHANGED, **facts})
