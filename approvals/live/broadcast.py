"""Sending each change to the sockets that may see it: one read per change, however many sockets there are."""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from approvals.access import Rights
from approvals.api.serializers import ThreadSerializer
from approvals.common.background import every, in_database, spawn
from approvals.core.values import Json, dumps
from approvals.models import Agent, Thread
from approvals.threads.hub import THREAD_CHANGED, hub

from .credentials import Credential, current_rights

# A socket that may no longer be open is closed with one of these, and its client should not retry.
SIGNED_OUT = 4401
FORBIDDEN = 4403
_RECHECK_SECONDS = 5


# A user's rights, and the agents that those let them review.
Reach = tuple[Rights, frozenset[str]]


def read_agents() -> list[Agent]:
    return list(Agent.objects.only("slug").prefetch_related("scope"))


def reach_of(rights: Rights, agents: Collection[Agent]) -> Reach:
    return rights, frozenset(agent.slug for agent in agents if rights.reviews(agent))


class Socket(Protocol):
    credential: Credential
    reach: Reach | None  # It is kept only if the socket wants to hear when it changes.

    async def send(self, text_data: str) -> None: ...

    async def close(self, code: int) -> None: ...


@dataclass(frozen=True)
class ThreadUpdate:
    thread: Thread
    text: str


def read_threads(thread_ids: Collection[str]) -> dict[str, Thread]:
    """Read the threads with all that `Rights.sees` needs, so that it can be asked on the event loop."""
    threads = Thread.objects.filter(pk__in=thread_ids).select_related("agent", "requester")
    return {str(thread.pk): thread for thread in threads.prefetch_related("agent__scope")}


def _read_updates(thread_ids: Collection[str]) -> dict[str, ThreadUpdate]:
    threads = read_threads(thread_ids)
    shown = ThreadSerializer(threads.values(), many=True).data
    return {
        each["id"]: ThreadUpdate(threads[each["id"]], dumps({"type": "thread.updated", "thread": each}))
        for each in shown
    }


class Broadcast:
    def __init__(self) -> None:
        self._sockets: dict[str | None, set[Socket]] = defaultdict(set)  # These are by thread id; None is the inbox.
        self._pending: dict[str, bool] = {}  # These are by thread id: whether the inbox cares.
        self._wake = asyncio.Event()
        self._checked_at = 0.0

    def start(self) -> None:
        hub.listen(THREAD_CHANGED, self._note)
        spawn(every(1, self._deliver, self._wake))

    def join(self, socket: Socket, thread_id: str | None) -> None:
        self._sockets[thread_id].add(socket)

    def leave(self, socket: Socket, thread_id: str | None) -> None:
        self._sockets[thread_id].discard(socket)
        if not self._sockets[thread_id]:
            del self._sockets[thread_id]

    def _note(self, message: Json) -> None:
        thread = message["thread"]
        for_inbox = not message["streaming"]
        if thread in self._sockets or (for_inbox and None in self._sockets):
            self._pending[thread] = for_inbox or self._pending.get(thread, False)
            self._wake.set()

    async def _deliver(self) -> None:
        now = asyncio.get_running_loop().time()
        pending = self._pending
        self._pending = {}
        rooms = {*pending, *([None] if any(pending.values()) else [])}
        if rechecks := now - self._checked_at > _RECHECK_SECONDS:  # A quiet socket must be closed too.
            self._checked_at, rooms = now, set(self._sockets)
        audience = {room: list(self._sockets[room]) for room in rooms if room in self._sockets}
        if not audience:
            return
        credentials = {socket.credential for sockets in audience.values() for socket in sockets}
        thread_ids = {*pending, *filter(None, audience)}
        try:
            updates, rights = await in_database(lambda: (_read_updates(thread_ids), current_rights(credentials)))
        except Exception:
            self._pending |= {thread: cares or self._pending.get(thread, False) for thread, cares in pending.items()}
            raise
        for_inbox = [updates[thread] for thread, cares in pending.items() if cares and thread in updates]
        for room, sockets in audience.items():
            if room:
                own = updates.get(room)
            else:
                own = None
            if room is None:
                due = for_inbox
            elif own and room in pending:
                due = [own]
            else:
                due = []
            for socket in sockets:
                await self._tell(socket, rights.get(socket.credential), own, due)
        if rechecks and (asking := [socket for socket in audience.get(None, ()) if socket.reach]):
            await self._tell_of_new_rights(asking, rights)

    async def _tell_of_new_rights(self, sockets: list[Socket], rights: dict[Credential, Rights]) -> None:
        agents = await in_database(read_agents)
        reaches = {credential: reach_of(each, agents) for credential, each in rights.items()}
        for socket in sockets:
            if (reach := reaches.get(socket.credential)) and reach != socket.reach:
                socket.reach = reach
                await socket.send(dumps({"type": "rights.changed"}))

    async def _tell(
        self, socket: Socket, rights: Rights | None, own: ThreadUpdate | None, updates: list[ThreadUpdate]
    ) -> None:
        if rights is None:
            await socket.close(SIGNED_OUT)
        elif own and not rights.sees(own.thread):
            await socket.close(FORBIDDEN)
        else:
            for update in updates:
                if rights.sees(update.thread):
                    await socket.send(update.text)


broadcast = Broadcast()
