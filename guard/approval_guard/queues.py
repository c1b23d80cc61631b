"""Sending the console a few requests at a time, and deciding how long a caller waits for one.

The console answers a run's requests one by one, so sending hundreds at once only makes each of them late. They queue
here instead. A caller's patience starts again whenever the console answers a request ahead of its own. So a long queue
fails nobody, and a console that stops answering fails everybody in time.
"""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_AT_ONCE = 6
_AT_ONCE_FOR_A_RUN = 2  # It is lower, so that a full batch leaves room for other runs.


class Queue:
    def __init__(self) -> None:
        self.answered_at = 0.0
        self._places = threading.Semaphore(_AT_ONCE)
        self._places_by_grant: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    @contextmanager
    def place(self, grant: str) -> Iterator[None]:
        """Wait for a place. A block that ends without an error counts as an answer from the console."""
        with self._lock:
            places_of_the_run = self._places_by_grant.setdefault(grant, threading.Semaphore(_AT_ONCE_FOR_A_RUN))
        with places_of_the_run, self._places:
            yield
            self.answered_at = time.monotonic()


class Errand(Generic[T]):
    """Work that needs the console. It has a thread of its own, so that its caller can stop waiting for it."""

    def __init__(self, queue: Queue, grant: str) -> None:
        self.outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
        self.has_failed_once = False
        self._queue = queue
        self._grant = grant
        self._waiting_since = time.monotonic()

    def start(self, work: Callable[[], T], on_failure: Callable[[Exception], T]) -> None:
        def run() -> None:
            try:
                outcome = work()
            except Exception as error:
                outcome = on_failure(error)
            if not self.outcome.cancelled():
                self.outcome.set_result(outcome)

        threading.Thread(target=run, name="approval-guard", daemon=True).start()

    @property
    def _is_queued(self) -> bool:
        """Say whether it has yet to get its first turn.

        Until then, `outcome.cancel()` makes sure that it sends nothing.
        """
        return not (self.outcome.running() or self.outcome.done())

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The work sends its requests inside this."""
        with self._queue.place(self._grant):
            if self._is_queued:
                self._waiting_since = max(self._waiting_since, self._queue.answered_at)
                self.outcome.set_running_or_notify_cancel()
            if self.outcome.cancelled():
                raise concurrent.futures.CancelledError
            try:
                yield
            except Exception:
                self.has_failed_once = True
                raise

    def deadline(self, patience: float) -> float:
        if self._is_queued:
            return max(self._waiting_since, self._queue.answered_at) + patience
        return self._waiting_since + patience

    def wait(self, patience: float) -> None:
        while not self.outcome.done() and (seconds := self.deadline(patience) - time.monotonic()) > 0:
            concurrent.futures.wait([self.outcome], seconds)

    async def wait_async(self, patience: float) -> None:
        outcome: asyncio.Future[Any] = asyncio.wrap_future(self.outcome)
        while not self.outcome.done() and (seconds := self.deadline(patience) - time.monotonic()) > 0:
            await asyncio.wait([outcome], timeout=seconds)
