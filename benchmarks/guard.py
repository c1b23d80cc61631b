"""The time that the guard adds to a call, against two bare requests to the console."""

import asyncio
import json
import statistics
import threading
import time
from collections.abc import AsyncIterator, Callable

from approval_guard import Guard
from tests.guard.support import Host

from .bench import AGENT, Row, new_console

_CALLS_IN_A_BATCH, _BATCHES = 3, 34


async def guarded_call(agent: str) -> AsyncIterator[Row]:
    added, bare, acted = [], [], threading.Semaphore(0)

    def timed(work: Callable[[], object]) -> float:
        time.sleep(0.02)
        began = time.perf_counter()
        work()
        return (time.perf_counter() - began) * 1000

    def act() -> None:
        for target in range(_CALLS_IN_A_BATCH):
            added.append(timed(lambda target=target: deploy(target)))
            bare.append(timed(lambda: [admin.http.get(f"agents/{AGENT}/").raise_for_status() for _ in range(2)]))
        acted.release()

    with new_console(agent) as console:
        guard, admin = Guard(console.url), console.admin
        deploy = guard.protect(lambda target: "deployed", name="deploy")
        with Host(guard, lambda: asyncio.to_thread(act)) as host:
            slug = admin.register_with_defaults(host.url)
            for _ in range(_BATCHES):
                thread = admin.start(slug, json.dumps([{"target": target} for target in range(_CALLS_IN_A_BATCH)]))
                admin.ok(*thread.submission(*["approve"] * _CALLS_IN_A_BATCH))
                assert acted.acquire(
                    timeout=60
                )  # asking the console whether the run is over would fall into the measurement
                thread.rested()
    assert host.outcomes == [None] * _BATCHES
    yield Row("A guarded call", statistics.median(added), statistics.median(bare), "ms", 1.5)
