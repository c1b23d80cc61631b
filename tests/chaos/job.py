"""A job that makes a range of requests. After a crash it starts again at the first one that it had not finished."""

import os
import random
import signal
import sys
from functools import partial
from pathlib import Path

from approval_guard import Guard

JOURNAL = Path(sys.argv[1])


def note(*words):
    with JOURNAL.open("a") as journal:
        print(*words, file=journal)


def may_die():
    if random.random() < 0.005:
        os.kill(os.getpid(), signal.SIGKILL)


def deploy(target):
    may_die()
    note("ran", target)
    may_die()


finished = JOURNAL.read_text().splitlines()
guard = Guard(timeout=120)  # A console on a busy machine can take long to start.
for number in range(*map(int, sys.argv[2:])):
    if f"finished {number}" not in finished:
        note("asking", number)
        calls = [partial(deploy, f"{number}-{each}") for each in range(1 + number % 3)]
        guard.ask_all(calls, key=str(number), message=str(number))
        note("finished", number)
