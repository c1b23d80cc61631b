"""Jobs that ask for themselves, in processes that are killed, against consoles that are killed too."""

import contextlib
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.operations.rig import Redis, readiness, through, twin
from tests.support.client import target
from tests.support.requests import Program
from tests.support.server import Console
from tests.support.waiting import eventually

from .faults import SETTINGS, Faults
from .reviewers import Case, Reviewers
from .verdict import lost_decisions

_CALLERS = 8
_JOB = Path(__file__).with_name("job.py")


class Caller:
    """Keeps one job going until it has finished its requests. Its journal outlives each of its processes."""

    def __init__(self, program, console, folder, numbers, seed):
        self.journal = Path(folder, f"journal-{numbers.start}")
        self.journal.touch()
        self._command = [sys.executable, _JOB, self.journal, *map(str, (numbers.start, numbers.stop, numbers.step))]
        self._program, self._url, self._chance = program, console.url, random.Random(f"{seed} {numbers.start}")
        self.kills = 0

    def run(self, deadline):
        while time.monotonic() < deadline:
            process = self._program.start(*self._command, APPROVAL_CONSOLE_URL=self._url)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=self._chance.uniform(3, 40))
            if process.returncode == 0:
                return
            process.kill()
            process.communicate()
            self.kills += 1
        raise TimeoutError("The time ran out for a job.")


def review(reviewers, done):
    """Two reviewers race for each request that is waiting."""

    def decide(thread):
        reviewers.cases.append(case := Case(thread["title"], thread["id"], thread["current_batch"]))
        reviewers.decide(case, random.Random(f"{reviewers.seed} {thread['title']}"))

    with ThreadPoolExecutor(_CALLERS) as pool:
        while not done.wait(0.05):
            list(pool.map(decide, reviewers.ask("GET", "threads/?status=waiting").json()["results"]))


def run(folder, count, seed, seconds):
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(Redis(folder))
        first = stack.enter_context(Console(folder, REDIS_URL=redis.url, **SETTINGS))
        consoles = [first, stack.enter_context(twin(first))]
        program, began = stack.enter_context(Program(first)), time.monotonic()
        clients = {name: [through(each, first.client(name)) for each in consoles] for name in ("ann", "bob")}
        reviewers = Reviewers(clients, program.slug, seed, began + seconds)
        faults = Faults(consoles, redis, seed, lose_processes=True)
        callers = [
            Caller(program, consoles[each % 2], folder, range(each, count, _CALLERS), seed) for each in range(_CALLERS)
        ]

        with ThreadPoolExecutor(_CALLERS + 2) as pool:
            done = threading.Event()
            beside = [pool.submit(faults.strike_until, done, reviewers.cases), pool.submit(review, reviewers, done)]
            try:
                list(pool.map(lambda caller: caller.run(began + seconds), callers))
            finally:
                done.set()
            for each in beside:
                each.result()
        eventually(lambda: all(readiness(each)[0] == 200 for each in consoles), "both processes to be ready")
        program.change(permit_seconds=1)
        first.shell("Request.objects.exclude(lapses_at=None).update(lapses_at=now())")
        eventually(lambda: not program.threads("running"), "the last permits to lapse", 120)

        journal = [line.split() for caller in callers for line in caller.journal.read_text().splitlines()]
        calls = first.admin.all("tool-calls/")
        broken = list(broken_promises(first.admin, calls, reviewers.cases, journal, count))
        chips = Counter(call["status"] for call in calls)
        print(f"Seed {seed}, programs that ask: {count} requests in {time.monotonic() - began:.0f} s.")
        print(f"Faults: {dict(faults.counts)}. Callers killed: {sum(caller.kills for caller in callers)}.")
        print(f"Chips: {dict(chips)}. Executions: {sum(word == 'ran' for word, *_ in journal)}.")
        print(f"Broken promises: {len(broken)}.", *broken, sep="\n")
        return broken


def broken_promises(client, calls, cases, journal, count):
    executions = Counter(name for word, name in journal if word == "ran")
    starts = Counter(name for word, name in journal if word == "asking")
    approved = {name for case in cases for _, said in case.submits for name in said if said[name] == "approve"}
    batches = {batch["id"]: batch for batch in client.all("batches/")}
    if len(batches) != count:
        yield f"{count} requests were made, and {len(batches)} are stored."
    for case in cases:
        yield from lost_decisions(case, batches[case.batch])
    for name in executions.keys() - map(target, calls):
        yield f"{name} ran, and has no chip."
    for call in calls:
        name, status = target(call), call["status"]
        if executions[name] > (name in approved):
            yield f"{name} ran {executions[name]} times. Approved: {name in approved}."
        if status == "unconfirmed":
            has_permit = "permit" in [entry["kind"] for entry in call["evidence"]]
            if not (has_permit and starts[name.split("-")[0]] > 1):
                yield f"{name} is unconfirmed, though its caller did not die between permit and receipt."
        elif executions[name] != (status == "executed") or (name in approved and status != "executed"):
            yield f"{name} is {status}, and ran {executions[name]} times. Approved: {name in approved}."
