"""On SQLite, or with TEST_DATABASE_URL and TEST_REDIS_URL on PostgreSQL and Redis."""

import argparse
import asyncio
import os
import platform
import resource
import sys
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

from tests.support.releases import release
from tests.support.server import Console

from . import browser, cards, guard, lists, requests, rules, sizes, sockets, statements, storage, streams
from .bench import ON_POSTGRESQL, Row, listening

BENCHMARKS = {
    each.__name__: each
    for each in (
        statements.statements,
        streams.processor_time,
        *(streams.round_trip, streams.burst, streams.steady, sockets.fan_out, lists.stored_threads),
        *(sizes.long_run, sizes.large_batch, sizes.long_thread, sockets.memory, guard.guarded_call),
        *(rules.ruled_batch, rules.looking_back, browser.opened_batch, streams.beside_hanging),
        *(requests.woken_caller, requests.ruled_request, requests.waiting_callers),
        *(cards.earlier_calls, cards.masked_batch),
        *(storage.storage, storage.storage_growth),
    )
}


async def beside(commit: str, name: str, agent: str) -> AsyncIterator[Row]:
    """Run a benchmark on this checkout and then on the commit, whose measurement becomes the baseline."""
    ours = [row async for row in BENCHMARKS[name](agent)]
    with mock.patch.object(Console, "command", release(commit)):
        earlier = [row async for row in BENCHMARKS[name](agent)]
    for row, before in zip(ours, earlier, strict=True):
        yield replace(row, baseline=before.measured, target=1, note=f"against {commit}")


async def main(names: list[str], commit: str | None) -> None:
    database = "PostgreSQL" if ON_POSTGRESQL else "SQLite"
    print(f"{database}, Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    print("| Work | Measured | Baseline | Ratio | Target | | |\n|---|--:|--:|--:|--:|---|---|", flush=True)
    with listening("agent") as port:
        for name in names:
            agent = f"http://127.0.0.1:{port}/"
            rows = BENCHMARKS[name](agent)
            if commit and name not in ("statements", "processor_time"):
                rows = beside(commit, name, agent)
            async for row in rows:
                print(row, flush=True)


def _importable_benchmarks() -> str:
    """Give a path on which the processes that it starts find these modules, and not this checkout's console."""
    folder = Path(sys.prefix, "benchmarks-path")
    folder.mkdir(exist_ok=True)
    for name in ("benchmarks", "tests"):
        if not (folder / name).exists():
            (folder / name).symlink_to(Path(__file__).parents[1] / name)
    return str(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--beside", metavar="COMMIT", help="Take the same work at this commit as each baseline.")
    os.environ["PYTHONPATH"] = _importable_benchmarks()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    arguments = parser.parse_args()
    asyncio.run(main(arguments.only, arguments.beside))
