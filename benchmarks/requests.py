"""Programs that ask for themselves, beside a bare authenticated request."""

import asyncio
import contextlib
import itertools
import statistics
import time
from collections.abc import AsyncIterator

import httpx

from tests.support.requests import calls_for
from tests.support.server import Console

from .bench import AGENT, Row, approve_all, client_of, milliseconds, new_console

_PROGRAM = "program"
_ROUNDS = 41
_WAITERS, _WAITERS_FOR_A_TOKEN = 2000, 500


async def _bare(http: httpx.AsyncClient) -> None:
    (await http.get(f"/api/v1/agents/{AGENT}/")).raise_for_status()


async def _ask(http: httpx.AsyncClient, **headers: str) -> dict:
    body = {"agent": _PROGRAM, "calls": calls_for("a")}
    return (await http.post("/api/v1/requests/", json=body, headers=headers)).raise_for_status().json()


async def woken_caller(agent: str) -> AsyncIterator[Row]:
    async def answered_at(request: dict) -> float:
        reply = await http.get(f"/api/v1/requests/{request['id']}/?wait=30")
        assert reply.json()["status"] == "decided"
        return time.perf_counter()

    delays, bare = [], []
    with new_console(agent) as console:
        console.admin.ok("POST", "agents/", {"slug": _PROGRAM})
        async with client_of(console) as http:
            for _ in range(_ROUNDS):
                request = await _ask(http)
                waiting = asyncio.create_task(answered_at(request))
                await asyncio.sleep(0.1)
                await approve_all(http, request["batch"])
                submitted_at = time.perf_counter()
                delays.append(max(await waiting - submitted_at, 0) * 1000)
                bare += await milliseconds(lambda: _bare(http), rounds=1)
    yield Row("A waiting caller's answer, after the submit's", *map(statistics.median, (delays, bare)), "ms", 2)


async def ruled_request(agent: str) -> AsyncIterator[Row]:
    async def whole_call() -> None:
        [call] = (await _ask(http, **{"Idempotency-Key": str(next(keys))}))["calls"]
        path = f"/api/v1/tool-calls/{call['id']}"
        (await http.post(f"{path}/permit/", json={"attempt": "1"})).raise_for_status()
        (await http.put(f"{path}/receipt/", json={"status": "executed", "result": "done"})).raise_for_status()

    keys = itertools.count()
    with new_console(agent) as console:
        rules = [{"name": "All", "tool": "deploy", "then": "approve"}]
        console.admin.ok("POST", "agents/", {"slug": _PROGRAM, "rules": rules})
        async with client_of(console) as http:
            times = await milliseconds(whole_call, lambda: _bare(http), rounds=_ROUNDS)
    yield Row("Asking, permit and receipt under a rule", *times, "ms", 8)


async def waiting_callers(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as crowded, new_console(agent) as quiet:
        votes = [_vote_on(console) for console in (crowded, quiet)]
        async with client_of(crowded) as first, client_of(quiet) as second, _crowd_waiting_at(crowded):
            actions = itertools.cycle(["approve", "approve", "reject", "reject"])

            async def vote(http: httpx.AsyncClient, path: str) -> None:
                (await http.put(path, json={"action": next(actions)})).raise_for_status()

            # The rounds last a minute, in which every caller's wait ends and begins again.
            times = await milliseconds(
                lambda: vote(first, votes[0]), lambda: vote(second, votes[1]), rounds=101, pause=0.3
            )
    yield Row(f"A vote beside {_WAITERS:,} waiting callers", *times, "ms", 1.5)


def _vote_on(console: Console) -> str:
    return f"/api/v1/items/{console.admin.start(AGENT, 'ask 1').batch['items'][0]['id']}/vote/"


@contextlib.asynccontextmanager
async def _crowd_waiting_at(console: Console) -> AsyncIterator[None]:
    """Each caller waits as the guard does, 50 seconds at a time. It has a bare socket, which costs the least."""

    async def wait(request: dict, token: str, is_held: asyncio.Event) -> None:
        head = f"GET /api/v1/requests/{request['id']}/?wait=50 HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close"
        while True:
            reader, writer = await asyncio.open_connection("127.0.0.1", console.port)
            with contextlib.closing(writer):
                writer.write(f"{head}\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
                await writer.drain()
                is_held.set()
                assert b'"waiting"' in await reader.read()

    console.admin.ok("POST", "agents/", {"slug": _PROGRAM})
    tokens = [console.client(f"job-{each}", "requester").token for each in range(_WAITERS // _WAITERS_FOR_A_TOKEN)]
    waiters = []
    async with client_of(console) as http:
        for token in itertools.islice(itertools.cycle(tokens), _WAITERS):
            request = await _ask(http, Authorization=f"Bearer {token}")
            waiters.append(asyncio.create_task(wait(request, token, is_held := asyncio.Event())))
            await is_held.wait()
    try:
        yield
        assert not any(waiter.done() for waiter in waiters)
    finally:
        for waiter in waiters:
            waiter.cancel()
