"""Who has a thread open. Only sockets that ask for it are counted or told."""

import asyncio
import time
import uuid
from collections import defaultdict
from typing import Protocol

from approvals.common.background import every, in_database, spawn
from approvals.core.values import Json, dumps
from approvals.threads.hub import hub

from .broadcast import Socket, read_threads
from .credentials import current_rights

_PRESENT = "presence"
_REPEAT_SECONDS = 20
_LAPSE_SECONDS = 50  # After this long, the people of a process that has died are gone.


class Viewer(Socket, Protocol):
    told: list[str] | None


class Presence:
    """Each process says who it has on a thread, whenever that changes and every so often."""

    def __init__(self) -> None:
        self._process = uuid.uuid4().hex
        self._viewers: dict[str, set[Viewer]] = defaultdict(set)
        self._heard: dict[str, dict[str, tuple[float, list[str]]]] = {}  # These are by thread, then by process.
        self._changed = asyncio.Event()
        self._started = False

    def join(self, viewer: Viewer, thread: str) -> None:
        if not self._started:
            self._started = True
            hub.listen(_PRESENT, self._hear)
            spawn(every(_REPEAT_SECONDS, self._repeat))
            spawn(every(_REPEAT_SECONDS, self._tell, self._changed))
        self._viewers[thread].add(viewer)
        self._say(thread, asking=True)

    def leave(self, viewer: Viewer, thread: str) -> None:
        if viewer in self._viewers.get(thread, ()):
            self._viewers[thread].remove(viewer)
            if not self._viewers[thread]:
                del self._viewers[thread]
                self._heard.pop(thread, None)
            self._say(thread)

    def _say(self, thread: str, *, asking: bool = False) -> None:
        names = sorted({viewer.credential.name for viewer in self._viewers.get(thread, ())})
        hub.publish({"type": _PRESENT, "thread": thread, "process": self._process, "names": names, "asking": asking})

    async def _repeat(self) -> None:
        for thread in self._viewers:
            self._say(thread)

    def _hear(self, message: Json) -> None:
        if (thread := message["thread"]) in self._viewers:
            self._heard.setdefault(thread, {})[message["process"]] = (time.monotonic(), message["names"])
            self._changed.set()
            if message["asking"] and message["process"] != self._process:
                self._say(thread)

    async def _tell(self) -> None:
        since = time.monotonic() - _LAPSE_SECONDS
        due = []
        for thread, heard in self._heard.items():
            names = sorted({name for at, each in heard.values() if at > since for name in each})
            due += [(viewer, thread, names) for viewer in self._viewers[thread] if viewer.told != names]
        if not due:
            return
        credentials = {viewer.credential for viewer, _, _ in due}
        threads = {thread for _, thread, _ in due}
        rights, found = await in_database(lambda: (current_rights(credentials), read_threads(threads)))
        for viewer, thread, names in due:
            allowed = rights.get(viewer.credential)
            about = found.get(thread)
            if allowed and about and allowed.sees(about):
                viewer.told = names
                await viewer.send(dumps({"type": "presence", "names": names}))


presence = Presence()
