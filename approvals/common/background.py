"""Tasks and database work for code that lives on the server's event loop."""

import asyncio
import contextvars
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar, TypeVarTuple

from django.db import connection

from . import outages

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_workers = ThreadPoolExecutor(4, thread_name_prefix="database")
_tasks: set[asyncio.Task[Any]] = set()


async def in_database(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Run blocking work on a worker thread. The caller holds no connection before or after."""

    def call() -> T:
        try:
            return work(*arguments)
        finally:
            # This hands a pooled connection back. SQLite's stays open, since closing the last one checkpoints.
            if connection.vendor != "sqlite":
                connection.close()

    return await asyncio.get_running_loop().run_in_executor(_workers, call)


async def in_own_thread(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Run work that waits for someone else's server. That could fill a pool, which is also waited for at exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def call() -> None:
        try:
            outcome.set_result(work(*arguments))
        except Exception as error:
            outcome.set_exception(error)
        finally:
            connection.close()

    threading.Thread(target=call, name="outbound", daemon=True).start()
    return await asyncio.wrap_future(outcome)


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that outlives the request that caused it, and shares nothing with it."""
    task = asyncio.get_running_loop().create_task(work, context=contextvars.Context())
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


async def every(
    seconds: float, work: Callable[[], Coroutine[Any, Any, None]], wake: asyncio.Event | None = None
) -> None:
    """Repeat the work for ever, sooner when woken. A failure is logged, and the next round tries again."""
    wake = wake or asyncio.Event()
    cause = ""
    while True:
        wake.clear()
        try:
            await work()
            cause = ""
        except Exception as error:
            if not outages.is_outage(error):
                logger.exception("%s failed", work.__qualname__)
            elif cause != (cause := outages.cause_of(error)):  # Each outage is logged once, with no traceback.
                logger.warning("%s could not use the database (%s)", work.__qualname__, cause)
        timer = asyncio.get_running_loop().call_later(seconds, wake.set)
        try:
            await wake.wait()
        finally:
            timer.cancel()
