"""Waiting for a coroutine from plain code, whose thread may have an event loop of its own."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


def block_on(work: Coroutine[Any, Any, Result]) -> Result:
    """Give the coroutine's result. Ctrl-C cancels it, and is raised once the coroutine has cleaned up."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    has_ended = threading.Event()

    def run() -> None:
        try:
            loop.run_until_complete(asyncio.wait([task]))
        finally:
            has_ended.set()

    threading.Thread(target=run, name="approval-guard", daemon=True).start()
    try:
        has_ended.wait()
    finally:
        loop.call_soon_threadsafe(task.cancel)
        has_ended.wait()
        loop.close()
    return task.result()
