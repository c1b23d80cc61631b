"""A thousand inbox sockets: how soon the last one hears of a change, and what they weigh."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Awaitable

import httpx

from .bench import AGENT, Row, client_of, events, listening, megabytes, milliseconds, new_console, run_input
from .streams import GATEWAY

SOCKETS = 1000
_PING, _PONG = 0x89, 0x8A


class Listener(asyncio.Protocol):
    """The least that passes for a websocket client, so that the time measured is the server's."""

    def __init__(self, crowd: "Crowd") -> None:
        self.crowd, self.ready = crowd, asyncio.Event()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        transport.write(self.crowd.handshake)

    def data_received(self, data: bytes) -> None:
        if data[0] == _PING:
            self.transport.write(bytes([_PONG, 0x80 | data[1], 0, 0, 0, 0]) + data[2 : 2 + data[1]])
        if b'"ready"' in data:
            self.ready.set()
        elif b"thread.updated" in data:
            self.crowd.waiting.discard(self)
            if not self.crowd.waiting:
                self.crowd.all_heard.set()


class Crowd:
    def __init__(self, port: int, token: str) -> None:
        self.port, self.listeners = port, []
        self.waiting, self.all_heard = set(), asyncio.Event()
        self.handshake = (
            f"GET /ws/v1/inbox/ HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
            f"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n"
        ).encode()

    async def __aenter__(self) -> "Crowd":
        for _ in range(SOCKETS):
            _, listener = await asyncio.get_running_loop().create_connection(
                lambda: Listener(self), "127.0.0.1", self.port
            )
            self.listeners.append(listener)
            await asyncio.wait_for(listener.ready.wait(), 30)
        return self

    async def __aexit__(self, *_: object) -> None:
        for listener in self.listeners:
            listener.transport.abort()

    async def hears(self, change: Awaitable[httpx.Response]) -> None:
        self.waiting, self.all_heard = set(self.listeners), asyncio.Event()
        (await change).raise_for_status()
        await asyncio.wait_for(self.all_heard.wait(), 30)


async def fan_out(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as console, listening("stock_channels") as port:
        thread, actions = console.admin.start(AGENT, "ask 1"), itertools.cycle(["approve", "reject"])
        vote = f"/api/v1/items/{thread.batch['items'][0]['id']}/vote/"
        update = json.dumps({"type": "thread.updated", "thread": thread.now()})
        async with (
            client_of(console) as http,
            Crowd(console.port, console.admin.token) as ours,
            Crowd(port, "") as stock,
        ):
            times = await milliseconds(
                lambda: ours.hears(http.put(vote, json={"action": next(actions)})),
                lambda: stock.hears(http.post(f"http://127.0.0.1:{port}/", content=update)),
                rounds=21,
                pause=0.2,
            )
    yield Row("One change to 1,000 inbox sockets", *times, "ms", 1 / 3, "with the vote's request")


async def memory(agent: str) -> AsyncIterator[Row]:
    with new_console(agent) as console:
        idle = megabytes(console)
        async with contextlib.AsyncExitStack() as stack:
            http = await stack.enter_async_context(client_of(console))
            await stack.enter_async_context(Crowd(console.port, console.admin.token))
            for _ in range(200):
                stream = await stack.enter_async_context(contextlib.aclosing(events(http, GATEWAY, run_input("ask 1"))))
                while (await anext(stream))["type"] != "CUSTOM":
                    pass
            loaded = megabytes(console)
    yield Row("Memory with 1,000 sockets and 200 held clients", loaded, idle, "MB", 3)
