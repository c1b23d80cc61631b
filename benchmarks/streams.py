"""Through the gateway, against straight to the agent."""

import asyncio
import statistics
from collections.abc import AsyncIterator

import httpx
import psutil

from tests.support.releases import release
from tests.support.server import Console
from tests.support.waiting import eventually

from .bench import AGENT, ON_POSTGRESQL, Row, approve_all, client_of, events, milliseconds, new_console, run_input

GATEWAY = f"/agui/{AGENT}/"
LAST_RELEASE = "a6a2b4c"
_TRIPS = 10


async def through_gateway(http: httpx.AsyncClient, body: dict, results: int) -> None:
    async for event in events(http, GATEWAY, body):
        results -= event["type"] == "TOOL_CALL_RESULT"
        if event["type"] == "CUSTOM":
            await approve_all(http, event["value"]["batch"])
    assert (event["type"], results) == ("RUN_FINISHED", 0)


async def hear(http: httpx.AsyncClient, url: str, words: int, seconds: float = 0) -> None:
    heard = [event.get("delta", "") async for event in events(http, url, run_input(f"say {words} {seconds}"))]
    assert "".join(heard) == "word " * words, "events were lost"


def recorded(console: Console) -> int:
    return int(console.shell("print(Event.objects.count())"))


async def round_trip(agent: str) -> AsyncIterator[Row]:
    async def direct() -> None:
        body = run_input("ask 1 0.2")
        *_, paused = [event async for event in events(http, agent, body)]
        resume = [{"interruptId": each["id"], "status": "resolved"} for each in paused["outcome"]["interrupts"]]
        assert [event async for event in events(http, agent, body | {"resume": resume})]

    with new_console(agent) as console:
        async with client_of(console) as http:
            times = await milliseconds(lambda: through_gateway(http, run_input("ask 1 0.2"), 1), direct, rounds=15)
    yield Row("Ask, pause, submit, finish", *times, "ms", 1.7 if ON_POSTGRESQL else 1.5)


async def burst(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as console:
        before = recorded(console)
        async with client_of(console) as http:
            times = await milliseconds(lambda: hear(http, GATEWAY, 2000), lambda: hear(http, agent, 2000), rounds=15)
        assert recorded(console) - before == 15 * 2004
    yield Row("2,000 events in a burst", *times, "ms", 7 if ON_POSTGRESQL else 5, "all recorded")


async def steady(agent: str) -> AsyncIterator[Row]:
    async def fifty(url: str) -> None:
        await asyncio.gather(*(hear(http, url, 500, 10) for _ in range(50)))

    with new_console(agent) as console:
        before = recorded(console)
        async with client_of(console) as http:
            times = await milliseconds(lambda: fifty(GATEWAY), lambda: fifty(agent), rounds=3)
        assert recorded(console) - before == 3 * 50 * 504
    yield Row("50 streams at 50 events a second", *times, "ms", 1.2, "none lost")


async def beside_hanging(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as crowded, new_console(agent) as quiet:
        slug = crowded.admin.register_with_defaults(agent)
        for _ in range(500):
            crowded.client("flood", "requester").start(slug, "hang 1")
        count = "print(Run.objects.filter(status='queued', queued_because='').count())"
        eventually(lambda: crowded.shell(count) == "0", "every run to hang or be held back", 120)
        hanging = len(crowded.admin.all("runs/?status=sent"))
        async with client_of(crowded) as first, client_of(quiet) as second:
            works = [lambda http=http: through_gateway(http, run_input("ask 1 0.2"), 1) for http in (first, second)]
            times = await milliseconds(*works, rounds=15)
    yield Row("A round trip beside 500 hanging runs", *times, "ms", 1.5, f"{hanging} sent, the rest queued")


async def processor_time(agent: str) -> AsyncIterator[Row]:
    async def spent(console: Console, http: httpx.AsyncClient) -> float:
        process = psutil.Process(console.process.pid)
        before = sum(process.cpu_times()[:2])
        for _ in range(_TRIPS):
            await through_gateway(http, run_input("ask 1 0.02"), 1)
        return (sum(process.cpu_times()[:2]) - before) / _TRIPS * 1000

    with new_console(agent) as ours, new_console(agent, command=release(LAST_RELEASE)) as earlier:
        async with client_of(ours) as first, client_of(earlier) as second:
            rounds = [(await spent(ours, first), await spent(earlier, second)) for _ in range(9)]
    times = map(statistics.median, zip(*rounds, strict=True))
    yield Row(f"Processor time of a round trip, against {LAST_RELEASE}", *times, "ms", 0.7)
