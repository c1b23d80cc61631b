"""Waiting for a coroutine from plain code, whose thread may have an event loop of its own."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

Result = TypeVar("Result")


def block_on(work: Coroutine[Any, Any, Result]) -> Result:
    """Give the coroutine's result. Ctrl-C cancels it, and is raised once the coroutine has cleaned up."""
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1, "approval-guard") as thread:
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
