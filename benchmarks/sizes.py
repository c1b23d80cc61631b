"""Ten times the work, against a tenth. Each size gets a new console, so that its peak of memory is its own."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

import httpx

from .bench import Row, client_of, events, megabytes, milliseconds, new_console, run_input
from .streams import GATEWAY, hear, through_gateway

Work = Callable[[httpx.AsyncClient, int], Awaitable[float]]


async def _long_run(http: httpx.AsyncClient, size: int) -> float:
    return (await milliseconds(lambda: hear(http, GATEWAY, size), rounds=3))[0]


async def _large_batch(http: httpx.AsyncClient, size: int) -> float:
    return (await milliseconds(lambda: through_gateway(http, run_input(f"ask {size}"), size), rounds=5))[0]


async def _long_thread(http: httpx.AsyncClient, size: int) -> float:
    """The time of a turn at the thread's end. The client sends the whole history each time, as real ones do."""
    body = run_input("") | {"messages": []}

    async def turn() -> None:
        body["messages"].append({"id": f"user-{len(body['messages'])}", "role": "user", "content": "say 5"})
        *_, snapshot, last = [event async for event in events(http, GATEWAY, body)]
        assert last["type"] == "RUN_FINISHED"
        body["messages"] = snapshot["messages"]

    for number in range(size - 16):  # a new thread takes its earlier turns from the client
        for role, content in (("user", "say 5"), ("assistant", "word " * 5)):
            body["messages"].append({"id": f"earlier-{role}-{number}", "role": role, "content": content})
    await turn()
    (taken,) = await milliseconds(turn, rounds=15)
    assert len(body["messages"]) == 2 * size
    return taken


async def _measure(agent: str, work: Work, size: int) -> tuple[float, float, float]:
    """The time, the peak of memory, and how far that is above idle."""
    with new_console(agent) as console:
        idle = peak = megabytes(console)
        async with client_of(console) as http:
            task = asyncio.ensure_future(work(http, size))
            while not task.done():
                await asyncio.wait([task], timeout=0.01)
                peak = max(peak, megabytes(console))
    return task.result(), peak, peak - idle


async def _rows(agent: str, name: str, work: Work, size: int) -> AsyncIterator[Row]:
    whole, tenth = await _measure(agent, work, size), await _measure(agent, work, size // 10)
    yield Row(f"{name}: time", whole[0], tenth[0], "ms", 12)
    yield Row(f"{name}: peak memory", whole[1], tenth[1], "MB", 12, f"{whole[2]:.1f} and {tenth[2]:.1f} MB above idle")


def long_run(agent: str) -> AsyncIterator[Row]:
    return _rows(agent, "A run of 100,000 events", _long_run, 100_000)


def large_batch(agent: str) -> AsyncIterator[Row]:
    return _rows(agent, "A batch of 500 items", _large_batch, 500)


def long_thread(agent: str) -> AsyncIterator[Row]:
    return _rows(agent, "A turn in a thread of 1,000", _long_thread, 1000)
