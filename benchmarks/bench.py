"""What the benchmarks share."""

import asyncio
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass

import httpx
import psutil

from tests.support.process import free_port
from tests.support.server import Console
from tests.support.waiting import eventually

AGENT = "bench"
ON_POSTGRESQL = bool(os.environ.get("TEST_DATABASE_URL"))


@dataclass(frozen=True)
class Row:
    work: str
    measured: float
    baseline: float
    unit: str
    target: float  # the most that the ratio may be
    note: str = ""

    def __str__(self) -> str:
        ratio = self.measured / self.baseline
        said = "{:.2f}x".format if self.target >= 1 else lambda value: f"{1 / value:.1f}x faster"
        figures = [f"{value:,.{int(value < 100)}f} {self.unit}" for value in (self.measured, self.baseline)]
        verdict = "holds" if ratio <= self.target else "MISSED"
        return f"| {' | '.join([self.work, *figures, said(ratio), said(self.target), verdict, self.note])} |"


@contextlib.contextmanager
def listening(module: str) -> Iterator[int]:
    """Run one of this package's servers, and give its port."""
    port = free_port()

    def accepts() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, "-m", f"benchmarks.{module}", str(port)]) as process:
        try:
            eventually(accepts, module, 120)
            yield port
        finally:
            process.kill()


@contextlib.contextmanager
def new_console(agent_url: str, command: str = "", **settings: object) -> Iterator[Console]:
    settings = {"CONSOLE_LOG_LEVEL": "WARNING", "CONSOLE_TOKEN_REQUESTS_PER_MINUTE": 1_000_000, **settings}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        console = Console(folder, **settings)
        console.command = command or console.command
        stack.enter_context(console)
        console.admin.register_with_defaults(agent_url, slug=AGENT)
        console.admin.start(AGENT, "ask 1").submit("approve")  # loads what the first request loads
        yield console


def megabytes(console: Console) -> float:
    return psutil.Process(console.process.pid).memory_info().rss / 2**20


def client_of(console: Console) -> httpx.AsyncClient:
    limits = httpx.Limits(max_connections=None)
    return httpx.AsyncClient(
        base_url=console.url, headers=console.admin.headers, limits=limits, timeout=300, trust_env=False
    )


def run_input(message: str) -> dict:
    return {"threadId": uuid.uuid4().hex, "runId": "run", "messages": [{"id": "1", "role": "user", "content": message}]}


async def events(http: httpx.AsyncClient, url: str, body: dict) -> AsyncIterator[dict]:
    """The same client reads the gateway and the agent."""
    async with http.stream("POST", url, json=body) as reply:
        async for line in reply.raise_for_status().aiter_lines():
            if line.startswith("data:"):
                yield json.loads(line[5:])


async def approve_all(http: httpx.AsyncClient, batch: str) -> None:
    items = (await http.get(f"/api/v1/batches/{batch}/")).json()["items"]
    decisions = [{"item": item["id"], "action": "approve"} for item in items]
    (await http.post(f"/api/v1/batches/{batch}/submit/", json={"decisions": decisions})).raise_for_status()


async def milliseconds(*works: Callable[[], Awaitable[object]], rounds: int, pause: float = 0.05) -> list[float]:
    """The median time of each. They take turns, so that a noisy moment falls on all."""
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, times in zip(works, samples, strict=True):
            await asyncio.sleep(pause)
            began = time.perf_counter()
            await work()
            times.append((time.perf_counter() - began) * 1000)
    return [statistics.median(times) for times in samples]
