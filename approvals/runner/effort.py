"""The processor time that one run may use, so that a hostile stream stops only itself."""

import asyncio
import contextlib
import ctypes
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.conf import settings

T = TypeVar("T")

_SHARE_OF_A_CORE = 0.25  # earned while waiting for the agent, so that a long and quiet run never runs out
_WATCH_SECONDS = 0.25

# Apart from the database's workers, and many, so that a slow fold keeps no other run waiting.
_workers = ThreadPoolExecutor(64, thread_name_prefix="fold")


class _Interrupted(BaseException):
    """Not an `Exception`, so that no tolerant reader swallows it."""


class Abandoned(Exception):
    """The fold is unfit to store, so the run ends from what was stored before. The message says why."""


class Effort:
    def __init__(self) -> None:
        self.used = self._waited = 0.0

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
        before = time.thread_time()
        try:
            yield
        finally:
            self.used += time.thread_time() - before

    async def compute(self, work: Callable[[], T]) -> T:
        """Run work that takes no lock and does no I/O. Raises `Abandoned` if it alone uses half the allowance."""
        step, allowed = _Step(), settings.MAX_RUN_CPU_SECONDS / 2
        future = asyncio.get_running_loop().run_in_executor(_workers, step.run, self.counted()(work))
        try:
            while not future.done() and step.seconds() < allowed:
                await asyncio.wait([future], timeout=_WATCH_SECONDS)
            if future.done():
                return future.result()
            raise Abandoned(f"one event took more than {allowed:g} seconds to process")
        finally:
            future.cancel()
            step.interrupt()


class _Step:
    """Python has no other way to stop a thread than to have the interpreter raise an exception in it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: int | None = None
        self._interrupted = False

    def run(self, work: Callable[[], T]) -> T:
        with self._lock:
            self._thread = threading.get_ident()
            self._began = _clock(self._thread)
        try:
            return work()
        finally:
            with self._lock:
                self._thread = None
                if self._interrupted:  # too late, so it must not strike the thread's next work
                    _raise_in(threading.get_ident(), None)

    def seconds(self) -> float:
        with self._lock:
            return _clock(self._thread) - self._began if self._thread else 0

    def interrupt(self) -> None:
        with self._lock:
            if self._thread:
                self._interrupted = True
                _raise_in(self._thread, ctypes.py_object(_Interrupted))


def _raise_in(thread: int, error: object) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), error)


def _clock(thread: int) -> float:
    """The thread's processor time, where the system tells it."""
    if hasattr(time, "pthread_getcpuclockid"):
        return time.clock_gettime(time.pthread_getcpuclockid(thread))
    return time.monotonic()
