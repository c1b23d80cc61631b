"""The processor time that one run may use, so that a hostile stream stops only itself."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.conf import settings

T = TypeVar("T")

_SHARE_OF_A_CORE = 0.25  # A run earns this while it waits, so that a long and quiet one never runs out.

# These are apart from the database's workers, and many, so that a slow fold keeps no other run waiting.
_workers = ThreadPoolExecutor(64, thread_name_prefix="fold")


class Abandoned(Exception):
    """An event was only half applied, so the run must end from what was stored before. The message says why."""


class CpuBudget:
    def __init__(self) -> None:
        self.used = self._waited = self._step_began = 0.0

    @property
    def exhausted(self) -> bool:
        return self.used > settings.MAX_RUN_CPU_SECONDS + _SHARE_OF_A_CORE * self._waited

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        before = time.monotonic()
        try:
            yield
        finally:
            self._waited += time.monotonic() - before

    @contextlib.contextmanager
    def counted(self) -> Iterator[None]:
        self._step_began = time.thread_time()
        try:
            yield
        finally:
            self.used += time.thread_time() - self._step_began

    async def compute(self, work: Callable[[], T]) -> T:
        """Do one step of work that takes no lock and does no I/O, off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(_workers, self.counted()(work))

    def check_deadline(self) -> None:
        """Call this inside a step. It raises `Abandoned` once that step alone has used half the budget."""
        if time.thread_time() - self._step_began > (allowed := settings.MAX_RUN_CPU_SECONDS / 2):
            raise Abandoned(f"one event took more than {allowed:g} seconds to process")
