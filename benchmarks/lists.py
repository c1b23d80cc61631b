"""Pages and REST lists with 100,000 threads stored, against 10,000."""

import contextlib
import json
from collections.abc import AsyncIterator, Iterator
from functools import partial

import httpx

from tests.support.agent import Plain, ScriptedAgent
from tests.support.streams import asking_for

from .bench import AGENT, Row, milliseconds, new_console

PAGES = {
    "Inbox": ["/", "/?view=attention", "/?view=history"],
    "Thread page": ["/threads/{thread}/"],
    "REST lists": [
        *(f"/api/v1/{name}/" for name in ("threads", "batches", "tool-calls", "findings", "runs", "audit")),
        *(f"/api/v1/threads/?{query}" for query in ("status=waiting", "needs_attention=true", f"agent={AGENT}")),
        "/api/v1/batches/?status=open",
        "/api/v1/tool-calls/?thread={thread}",
    ],
}
PATHS = [path for paths in PAGES.values() for path in paths]


@contextlib.contextmanager
def _filled(agent: str, count: int) -> Iterator[dict[str, tuple[str, str, int]]]:
    """By path: its URL, a reviewer's session and its number of queries."""
    with new_console(agent) as console, ScriptedAgent(asking_for("a"), Plain(502)) as failing:
        root = console.admin
        console.client("ann")
        idle, waiting, blocked = (
            root.start(AGENT, "ask 1"),
            root.start(AGENT, "ask 2"),
            root.start(root.register_with_defaults(failing.url)),
        )
        idle.submit("approve"), waiting.rested(), blocked.submit("approve")
        shares = {idle.id: range(94), waiting.id: range(94, 99), blocked.id: range(99, 100)}
        paths = [path.format(thread=waiting.id) for path in PATHS]
        steps = f"inside.multiply({shares!r}, {count}); print(json.dumps(inside.survey('ann', {paths!r})))"
        found = json.loads(console.shell(f"import json; from benchmarks import inside; {steps}"))
        assert root.get("threads/?status=blocked")["next"]
        yield {
            name: (console.url + path, found["session"], queries)
            for name, path, queries in zip(PATHS, paths, found["queries"], strict=True)
        }


async def stored_threads(agent: str) -> AsyncIterator[Row]:
    async def get(url: str, session: str, _: int) -> None:
        (await http.get(url, headers={"Cookie": f"sessionid={session}"})).raise_for_status()

    with _filled(agent, 100_000) as large, _filled(agent, 10_000) as small:
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            for name, paths in PAGES.items():
                times = {
                    path: await milliseconds(partial(get, *large[path]), partial(get, *small[path]), rounds=21, pause=0)
                    for path in paths
                }
                assert all(large[path][2] == small[path][2] for path in paths), "the number of queries grew"
                worst = max(paths, key=lambda path: times[path][0] / times[path][1])
                note = f"{large[worst][2]} queries in both" + f"; the worst of {len(paths)}, `{worst}`" * (
                    len(paths) > 1
                )
                yield Row(f"{name} with 100,000 threads", *times[worst], "ms", 1.5, note)
