"""Ten times the work, against a tenth. Each size gets a new console, so that its peak of memory is its own."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

import httpx

from .bench import Row, client_of, events, megabytes, milliseconds, new_console, run_input
from .streams import GATEWAY, hear, through_gateway

Round = Callable[[], Awaitable[None]]
Work = Callable[[httpx.AsyncClient, int], Round]

_TURNS_TIMED = 15


def _long_run(http: httpx.AsyncClient, size: int) -> Round:
    return lambda: hear(http, GATEWAY, size)


def _large_batch(http: httpx.AsyncClient, size: int) -> Round:
    return lambda: through_gateway(http, run_input(f"ask {size}"), size)


def _long_thread(http: httpx.AsyncClient, size: int) -> Round:
    """A turn near the thread's end. The client sends the whole history each time, as real ones do."""
    body = run_input("") | {"messages": []}
    for number in range(size - _TURNS_TIMED - 1):  # a new thread takes its earlier turns from the client
        for role, content in (("user", "say 5"), ("assistant", "word " * 5)):
            body["messages"].append({"id": f"earlier-{role}-{number}", "role": role, "content": content})

    async def turn() -> None:
        body["messages"].append({"id": f"user-{len(body['messages'])}", "role": "user", "content": "say 5"})
        *_, snapshot, last = [event async for event in events(http, GATEWAY, body)]
        assert (last["type"], len(snapshot["messages"])) == ("RUN_FINISHED", len(body["messages"]) + 1)
        body["messages"] = snapshot["messages"]

    return turn


async def _rows(agent: str, name: str, work: Work, size: int, rounds: int) -> AsyncIterator[Row]:
    async def measure() -> list[float]:
        async with client_of(whole) as large, client_of(tenth) as small:
            works = (work(large, size), work(small, size // 10))
            await milliseconds(*works, rounds=1)
            return await milliseconds(*works, rounds=rounds)

    with new_console(agent) as whole, new_console(agent) as tenth:
        idle = peaks = [megabytes(whole), megabytes(tenth)]
        task = asyncio.ensure_future(measure())
        while not task.done():
            await asyncio.wait([task], timeout=0.01)
            peaks = [max(peak, megabytes(each)) for peak, each in zip(peaks, (whole, tenth), strict=True)]
    yield Row(f"{name}: time", *task.result(), "ms", 12)
    grown = [peak - before for peak, before in zip(peaks, idle, strict=True)]
    yield Row(f"{name}: memory above idle", *grown, "MB", 12)


def long_run(agent: str) -> AsyncIterator[Row]:
    return _rows(agent, "A run of 100,000 events", _long_run, 100_000, rounds=7)


def large_batch(agent: str) -> AsyncIterator[Row]:
    return _rows(agent, "A batch of 500 items", _large_batch, 500, rounds=7)


def long_thread(agent: str) -> AsyncIterator[Row]:
    return _rows(agent, "A turn in a thread of 1,000", _long_thread, 1000, rounds=_TURNS_TIMED)
