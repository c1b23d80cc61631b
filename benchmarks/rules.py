"""What rules add to a batch, and their trial and Insights on a long history."""

import contextlib
import json
from collections.abc import AsyncIterator, Iterator
from functools import partial

import httpx

from tests.support.server import Console

from .bench import AGENT, Row, client_of, events, milliseconds, new_console, run_input
from .streams import GATEWAY

# None matches, so that every call meets all of them.
RULES = [
    {"name": f"rule {number}", "tool": "deploy", "when": f'args.target == "none-{number}"', "then": "approve"}
    for number in range(50)
]


async def ruled_batch(agent: str) -> AsyncIterator[Row]:
    async def open_batch(http: httpx.AsyncClient) -> None:
        async with contextlib.aclosing(events(http, GATEWAY, run_input("ask 500"))) as stream:
            async for event in stream:
                if event["type"] == "RUN_FINISHED":
                    return

    with new_console(agent) as ruled, new_console(agent) as plain:
        ruled.admin.ok("PATCH", f"agents/{AGENT}/", {"rules": RULES, "hold_seconds": 0})
        plain.admin.ok("PATCH", f"agents/{AGENT}/", {"hold_seconds": 0})
        async with client_of(ruled) as first, client_of(plain) as second:
            works = (partial(open_batch, first), partial(open_batch, second))
            await milliseconds(*works, rounds=1)
            times = await milliseconds(*works, rounds=15, pause=0.3)
        assert len(ruled.admin.get("batches/?status=open&page_size=1")["results"][0]["items"]) == 500
    yield Row("Opening a batch of 500 under 50 rules", *times, "ms", 1.25)


@contextlib.contextmanager
def _with_history(agent: str, count: int) -> Iterator[tuple[Console, str]]:
    """Gives an admin's session too."""
    with new_console(agent) as console:
        (thread := console.admin.start(AGENT, "ask 1")).submit("approve")
        steps = [
            f"inside.multiply({{{thread.id!r}: range(100)}}, {count})",
            f"inside.count_calls({count})",
            f"print(json.dumps(inside.survey({console.admin.name!r}, [])))",
        ]
        found = console.shell("; ".join(["import json", "from benchmarks import inside", *steps]))
        yield console, json.loads(found)["session"]


async def looking_back(agent: str) -> AsyncIterator[Row]:
    async def insights(console: Console, session: str) -> None:
        (await http.get(f"{console.url}/insights/", headers={"Cookie": f"sessionid={session}"})).raise_for_status()

    async def trial(console: Console, _: str) -> None:
        url = f"{console.url}/api/v1/agents/{AGENT}/rules/try/"
        assert (await http.post(url, json={"rules": RULES}, headers=console.admin.headers)).json()["sampled"]

    with _with_history(agent, 100_000) as large, _with_history(agent, 10_000) as small:
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            times = await milliseconds(partial(insights, *large), partial(insights, *small), rounds=21, pause=0)
            yield Row("Insights with 100,000 threads", *times, "ms", 2)
            times = await milliseconds(partial(trial, *large), partial(trial, *small), rounds=5)
            yield Row("A trial of 50 rules with 100,000 items", *times, "ms", 2, "both say that they sampled")
