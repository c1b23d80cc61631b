"""An agent that counts executions. Like the real ones, it executes again if a resume is replayed."""

import random
import sys
import threading
import time
from collections import Counter

from tests.support.agent import Plain, ScriptedAgent
from tests.support.streams import FINISHED, STARTED, asking_for, reports

MISHAPS = ["refuses", "cut before", "cut unreported", "cut after", "bad gateway"]


class CountingAgent(ScriptedAgent):
    def __init__(self, seed):
        self.seed, self.lock = seed, threading.Lock()
        self.executions, self.attempts, self.started, self.mishaps = Counter(), Counter(), Counter(), Counter()
        super().__init__(always=self.reply)

    def handle_error(self, *connection):
        if not isinstance(sys.exception(), ValueError | OSError):  # a console was killed in the middle of its request
            super().handle_error(*connection)

    def reply(self, request):
        name = request["messages"][0]["content"]
        if "resume" not in request:
            return asking_for(*name.split())
        with self.lock:
            self.attempts[name] += 1
            chance = random.Random(f"{self.seed} {name} {self.attempts[name]}")
            mishap = chance.choice(MISHAPS) if chance.random() < 0.25 else None
            self.mishaps[mishap] += 1
            self.started[name] += mishap != "refuses"
        if mishap in ("refuses", "cut before"):
            return Plain(429) if mishap == "refuses" else [STARTED]
        approved = [entry for entry in request["resume"] if entry.get("payload", {}).get("approved")]
        targets = [entry["interruptId"].removeprefix("ask-") for entry in approved]
        with self.lock:  # at once, so that it counts even if the console is gone by the time it would report
            self.executions.update(targets)
        return Plain(502) if mishap == "bad gateway" else self.report(targets, mishap, chance)

    def report(self, targets, mishap, chance):
        yield STARTED
        for target in targets[:-1] if mishap == "cut unreported" else targets:
            time.sleep(chance.random() * 0.2)
            yield reports(target)
        yield b'data: {"type": "RUN_FIN' if mishap else FINISHED
