"""Makes a database of its own on the PostgreSQL server at TEST_DATABASE_URL, and starts a Redis of its own."""

import argparse
import contextlib
import os
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.operations.rig import LOCAL_POSTGRESQL, Redis, readiness, through, twin
from tests.support.server import Console
from tests.support.waiting import eventually

from . import requests
from .agent import CountingAgent
from .faults import SETTINGS, Faults
from .guarded_agent import GuardedAgent
from .reviewers import Reviewers
from .verdict import broken_promises, needless_doubts, resumes_started_twice


def run(folder, batches, seed, seconds, *, guarded, lose_processes):
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(Redis(folder))
        first = stack.enter_context(Console(folder, REDIS_URL=redis.url, **SETTINGS))
        consoles = [first, stack.enter_context(twin(first))]
        agent = stack.enter_context(GuardedAgent(folder, seed, first.url) if guarded else CountingAgent(seed))
        clients = {name: [through(each, first.client(name)) for each in consoles] for name in ("ann", "bob")}
        slug, began = first.admin.register(agent.url), time.monotonic()
        reviewers = Reviewers(clients, slug, seed, began + seconds)
        faults = Faults(consoles, redis, seed, lose_processes=lose_processes)

        with ThreadPoolExecutor(13) as pool:
            striking = pool.submit(faults.strike_until, done := threading.Event(), reviewers.cases)
            try:
                list(pool.map(reviewers.drive, range(batches)))
            finally:
                done.set()
                reviewers.deadline = 0
            striking.result()
        eventually(lambda: all(readiness(each)[0] == 200 for each in consoles), "both processes to be ready")
        eventually(lambda: not (guarded and agent.is_reporting), "the guard's last receipts")

        broken = list(broken_promises(first.admin, reviewers.cases, agent))
        if not guarded:
            broken += resumes_started_twice(agent)
        elif not lose_processes:  # one that is lost before a reply has named its guarded tools must leave a doubt
            broken += needless_doubts(first.admin, agent)
        kind = f"{'with' if guarded else 'without'} the guard{', losing consoles' * lose_processes}"
        print(f"Seed {seed}, {kind}: {batches} batches in {time.monotonic() - began:.0f} s.")
        tallies = {
            "Faults": faults.counts,
            "The agent's mishaps": {name: count for name, count in agent.mishaps.items() if name},
            "Requests repeated after a status": reviewers.server_errors,
            "Chips": Counter(call["status"] for call in first.admin.all("tool-calls/")),
            "Permits": Counter(entry["action"] for entry in first.admin.all("audit/?action=permit")),
        }
        for title, tally in tallies.items():
            print(f"{title}: {', '.join(f'{name} {count}' for name, count in sorted(tally.items())) or 'none'}.")
        print(f"Executions: {agent.executions.total()}. Broken promises: {len(broken)}.", *broken, sep="\n")
        return broken


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--batches", type=int, default=2000, help="for the agent without the guard")
    parser.add_argument("--guarded-batches", type=int, default=2000, help="a fifth as many follow, losing consoles")
    parser.add_argument("--requests", type=int, default=2000, help="by programs that ask for themselves")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=3600, help="fail if any part takes longer than this")
    parser.add_argument("--keep-logs", action="store_true", help="they are kept anyway if it fails")
    options = parser.parse_args()
    os.environ.setdefault("TEST_DATABASE_URL", LOCAL_POSTGRESQL)
    folder, failed = tempfile.mkdtemp(prefix="console-chaos-"), True
    try:
        parts = [
            (options.batches, {"guarded": False, "lose_processes": True}),
            (options.guarded_batches, {"guarded": True, "lose_processes": False}),
            (options.guarded_batches // 5, {"guarded": True, "lose_processes": True}),
        ]
        results = [
            run(tempfile.mkdtemp(dir=folder), size, options.seed, options.seconds, **kind)
            for size, kind in parts
            if size
        ]
        if options.requests:
            results.append(requests.run(tempfile.mkdtemp(dir=folder), options.requests, options.seed, options.seconds))
        failed = any(results)
    finally:
        if failed or options.keep_logs:
            print(f"The logs are in {folder}.")
        else:
            shutil.rmtree(folder)
    sys.exit(failed)


if __name__ == "__main__":
    main()
