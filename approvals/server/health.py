"""Readiness. It reports what background checks last found, so it answers at once whatever is stuck."""

import asyncio
import logging
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psycopg
from django.core.management.base import CommandError
from django.db import DatabaseError, connection

from approvals.agui.runner.loop import runner
from approvals.common import outages
from approvals.common.background import every, spawn
from approvals.core.values import dumps
from approvals.threads.hub import hub

from .locks import ProcessLock

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 0.5
_STALE_SECONDS = 5
_ROOM_NEEDED = 256 * 1024


class DatabaseWatch:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="watch")  # Busy workers are no outage.
        self._good_until = 0.0

    @property
    def healthy(self) -> bool:
        return outages.disk_was_full_at + _STALE_SECONDS < time.monotonic() < self._good_until

    def start(self, process_lock: ProcessLock) -> None:
        self._process_lock = process_lock
        self._good_until = time.monotonic() + _STALE_SECONDS
        spawn(every(_CHECK_SECONDS, self._check))

    async def _check(self) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._worker, self._probe)
        except (CommandError, DatabaseError, psycopg.Error, OSError) as error:
            if self._good_until:
                logger.error("Not ready: %s", outages.cause_of(error))
            self._good_until = 0
        else:
            self._good_until = time.monotonic() + _STALE_SECONDS

    def _probe(self) -> None:
        self._process_lock.check()
        if connection.vendor == "sqlite":  # A scratch file finds a full disk without waiting for the write lock.
            with tempfile.TemporaryFile(dir=Path(connection.settings_dict["NAME"]).parent) as scratch:
                scratch.write(bytes(_ROOM_NEEDED))


database_watch = DatabaseWatch()


async def readiness(scope: Any, receive: Any, send: Any) -> None:
    """Answer probes beside Django, since they come by address and without TLS."""
    checks = {"database": database_watch.healthy, "layer": hub.healthy, "runner": runner.healthy}
    body = dumps(checks).encode()
    headers = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(body)),
        (b"cache-control", b"no-store"),
    ]
    await send({"type": "http.response.start", "status": 200 if all(checks.values()) else 503, "headers": headers})
    await send({"type": "http.response.body", "body": body})
