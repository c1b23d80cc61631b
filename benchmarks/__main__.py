"""On SQLite, or with TEST_DATABASE_URL and TEST_REDIS_URL on PostgreSQL and Redis."""

import argparse
import asyncio
import os
import platform
import resource
from pathlib import Path

from . import browser, guard, lists, rules, sizes, sockets, statements, storage, streams
from .bench import ON_POSTGRESQL, listening

BENCHMARKS = {
    each.__name__: each
    for each in (
        statements.statements,
        *(streams.round_trip, streams.burst, streams.steady, sockets.fan_out, lists.stored_threads),
        *(sizes.long_run, sizes.large_batch, sizes.long_thread, sockets.memory, guard.guarded_call),
        *(rules.ruled_batch, rules.looking_back, browser.opened_batch, streams.beside_hanging),
        *(storage.storage, storage.storage_growth),
    )
}


async def main(names: list[str]) -> None:
    database = "PostgreSQL" if ON_POSTGRESQL else "SQLite"
    print(f"{database}, Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    print("| Work | Measured | Baseline | Ratio | Target | | |\n|---|--:|--:|--:|--:|---|---|", flush=True)
    with listening("agent") as port:
        for name in names:
            async for row in BENCHMARKS[name](f"http://127.0.0.1:{port}/"):
                print(row, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # for the processes that it starts
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))
    asyncio.run(main(parser.parse_args().only))
