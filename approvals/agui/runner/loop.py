"""The runner of one process. It claims queued runs, and ends those whose lease has lapsed."""

import asyncio
import math
import time
from collections.abc import Coroutine
from typing import Any

from django.conf import settings

from approvals.common import outbound
from approvals.common.background import every, in_database, spawn
from approvals.common.signals import run_queued, run_stopped

from ..runs import claims
from ..runs.claims import Claim
from ..runs.slots import Owner
from . import delivery
from .clock import clock
from .lease_keeper import LeaseKeeper

_POLL_SECONDS = 0.5
_STALE_SECONDS = 20
_CLOSING_SECONDS = 5


class Runner:
    def __init__(self) -> None:
        self._working: dict[Claim, asyncio.Task[None]] = {}
        self._slots: dict[Claim, Owner] = {}
        self._leases = LeaseKeeper()
        self._claiming = asyncio.Lock()
        self._stopping = False
        self._last_round = -math.inf

    @property
    def healthy(self) -> bool:
        return not self._stopping and time.monotonic() - self._last_round < _STALE_SECONDS

    def start(self) -> None:
        """Call on the server's event loop."""
        outbound.tls_context("")  # Loading it takes a moment, which the first run should not wait for.
        clock.start()
        self._loop = asyncio.get_running_loop()
        self._wake = asyncio.Event()
        self._closing: asyncio.Future[None] = self._loop.create_future()
        self._renew_now = asyncio.Event()
        run_queued.connect(self._on_queued)
        run_stopped.connect(self._on_stopped)
        spawn(every(_POLL_SECONDS, self._claim, self._wake))
        spawn(every(_POLL_SECONDS, self._sweep))
        spawn(every(self._leases.interval, self._renew, self._renew_now))

    async def stop(self, grace_seconds: float, hurry: asyncio.Future[Any]) -> None:
        """Take no more work, let what is running finish for a while, and end the rest as cut."""
        run_queued.disconnect(self._on_queued)
        run_stopped.disconnect(self._on_stopped)
        self._stopping = True
        finished = spawn(self._finished())
        await asyncio.wait([finished, hurry], timeout=grace_seconds, return_when=asyncio.FIRST_COMPLETED)
        self._closing.set_result(None)
        await asyncio.wait([finished], timeout=_CLOSING_SECONDS)  # Otherwise their leases lapse.

    async def _finished(self) -> None:
        async with self._claiming:  # A claim that is under way is still ours to deliver.
            if self._working:
                await asyncio.wait(self._working.values())

    def _on_queued(self, **_: Any) -> None:
        self._loop.call_soon_threadsafe(self._wake.set)

    def _on_stopped(self, **_: Any) -> None:
        """Renewing finds the lost claim and hangs up on the agent. Another process does so at its next renewal."""
        self._loop.call_soon_threadsafe(self._renew_now.set)

    async def _claim(self) -> None:
        async with self._claiming:
            if self._stopping:
                return
            claimed = await in_database(claims.claim_queued, list(self._slots.values()))
            self._slots |= claimed
            for claim in claimed:
                self._work_on(claim, delivery.deliver(claim, self._closing))
        self._last_round = time.monotonic()

    async def _sweep(self) -> None:
        if self._stopping:
            return
        for claim in await in_database(claims.claim_lapsed):
            self._work_on(claim, delivery.abort(claim, delivery.STOPPED))

    async def _renew(self) -> None:
        for claim in await self._leases.keep(list(self._working)):
            # A run that has only just ended looks lost too, and its task is about to return.
            if task := self._working.get(claim):
                self._loop.call_later(1, task.cancel)

    def _work_on(self, claim: Claim, work: Coroutine[Any, Any, None]) -> None:
        def forget(_: object) -> None:
            del self._working[claim]
            # One may be waiting for it.
            if self._slots.pop(claim, None) and len(self._slots) >= settings.MAX_RUNS // 4:
                self._wake.set()

        self._working[claim] = spawn(work)
        self._working[claim].add_done_callback(forget)


runner = Runner()
