"""What earlier calls add to a thread's page, and masking to a large batch."""

import json
from collections.abc import AsyncIterator

from .bench import AGENT, Row, client_of, milliseconds, new_console, run_input
from .streams import through_gateway


async def earlier_calls(agent: str) -> AsyncIterator[Row]:
    """Every copy repeats the page's own calls, so that each has tens of thousands of earlier ones."""
    with new_console(agent) as console:
        console.client("ann")
        idle, waiting = (console.admin.start(AGENT, "ask 3") for _ in range(2))
        idle.submit("approve", "approve", "reject"), waiting.rested()
        shares = {idle.id: range(95), waiting.id: range(95, 100)}
        steps = f"inside.multiply({shares!r}, 100_000); print(inside.time_earlier_calls('ann', '{waiting.id}'))"
        times = json.loads(console.shell(f"from benchmarks import inside; {steps}"))
    yield Row("A thread's page with earlier calls, 100,000 threads", *times, "ms", 1.2)


async def masked_batch(agent: str) -> AsyncIterator[Row]:
    """Each call has a value of its own, under a key that names a secret or under one that does not."""
    with new_console(agent) as console:
        async with client_of(console) as http:
            works = [
                lambda key=key: through_gateway(http, run_input(f"ask 500 0 {key}"), 500) for key in ("token", "label")
            ]
            await milliseconds(*works, rounds=1)
            times = await milliseconds(*works, rounds=9)
    yield Row("A batch of 500 with a secret in each call", *times, "ms", 1.2)
