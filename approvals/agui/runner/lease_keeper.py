"""Keeping this process's leases, and watching those of the others, on a thread and a connection of their own.

The wall clock only says which leases to watch. One lapses when this process has seen it go unrenewed for half a lease
more, awake and with a database that takes writes. So an outage, a pause or a clock that steps costs no live runner its
runs, and a process never ends a lease of its own.
"""

import asyncio
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import connection

from ..runs import leases
from ..runs.claims import Claim
from ..runs.leases import Lease
from .clock import clock


class LeaseKeeper:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="leases")
        self._overdue_since: dict[Lease, float] = {}
        self._looked_at = 0.0

    @property
    def interval(self) -> float:
        return settings.LEASE_SECONDS / 8

    async def keep(self, own: Collection[Claim]) -> set[Claim]:
        """This returns those of the claims that are lost."""
        return await asyncio.get_running_loop().run_in_executor(self._worker, self._keep, own)

    def _keep(self, own: Collection[Claim]) -> set[Claim]:
        try:
            if own:
                lost = leases.renew(own)
            else:
                lost = set()
            self._watch_others(own)
        except Exception:
            self._overdue_since = {}
            connection.close()  # It may be broken.
            raise
        return lost

    def _watch_others(self, own: Collection[Claim]) -> None:
        overdue = leases.overdue(own)
        now = clock.now()
        was_held_up = now - self._looked_at > self.interval + max(settings.LEASE_SECONDS / 4, 1)
        if was_held_up:
            known = {}
        else:
            known = self._overdue_since
        self._overdue_since = {lease: known.get(lease, now) for lease in overdue}
        self._looked_at = now
        for lease, since in self._overdue_since.items():
            if now - since >= settings.LEASE_SECONDS / 2 - self.interval:  # It was noticed up to an interval late.
                leases.lapse(overdue[lease], lease)
