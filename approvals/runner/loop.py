"""The runner of one process. A commit wakes it; polling is only the fallback."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from django.conf import settings

from approvals.background import every, in_database, spawn
from approvals.services import claims, expiry
from approvals.services.changes import run_queued
from approvals.services.claims import Claim

from . import delivery, transport

_POLL_SECONDS = 0.5
_STOPPED = "the console stopped while the agent was working"


class Runner:
    def __init__(self) -> None:
        self._working: dict[Claim, asyncio.Task[None]] = {}
        self._intake: list[asyncio.Task[None]] = []
        self._last_round = 0.0

    @property
    def healthy(self) -> bool:
        return bool(self._intake) and time.monotonic() - self._last_round < settings.LEASE_SECONDS

    def start(self) -> None:
        """Call on the server's event loop."""
        transport.connections()
        self._loop, self._wake = asyncio.get_running_loop(), asyncio.Event()
        run_queued.connect(self._on_queued)
        self._intake = [spawn(every(_POLL_SECONDS, self._claim, self._wake)), spawn(every(_POLL_SECONDS, self._sweep))]
        self._renewing = spawn(every(settings.LEASE_SECONDS / 4, self._renew))

    async def stop(self, grace_seconds: float) -> None:
        """Take no more work, let what is running finish for a while, and end the rest as cut."""
        run_queued.disconnect(self._on_queued)
        while self._intake:
            self._intake.pop().cancel()
        if self._working:
            await asyncio.wait(self._working.values(), timeout=grace_seconds)
        unfinished = dict(self._working)
        for task in unfinished.values():
            task.cancel()
        await asyncio.gather(*(delivery.abort(claim, _STOPPED) for claim in unfinished))
        self._renewing.cancel()

    def _on_queued(self, **_: Any) -> None:
        self._loop.call_soon_threadsafe(self._wake.set)

    async def _claim(self) -> None:
        for claim in await in_database(claims.claim_queued, max(settings.MAX_RUNS - len(self._working), 0)):
            self._work_on(claim, delivery.deliver(claim))
        self._last_round = time.monotonic()

    async def _sweep(self) -> None:
        for claim in await in_database(claims.claim_lapsed, 100):
            self._work_on(claim, delivery.abort(claim, _STOPPED))
        due = await in_database(expiry.due)
        for thread_id, batch_id in due:
            await in_database(expiry.expire, thread_id, batch_id)

    async def _renew(self) -> None:
        if self._working:
            for claim in await in_database(claims.renew, list(self._working)):
                if task := self._working.get(claim):
                    task.cancel()

    def _work_on(self, claim: Claim, work: Coroutine[Any, Any, None]) -> None:
        self._working[claim] = spawn(work)
        self._working[claim].add_done_callback(lambda _: self._working.pop(claim))


runner = Runner()
