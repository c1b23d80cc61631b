"""Two reviewers who race each other, and keep their own books of what the console acknowledged."""

import random
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import httpx


@dataclass
class Case:
    """One thread, with at most one batch that people decide."""

    message: str
    thread: str
    batch: str = ""
    votes: dict = field(default_factory=dict)  # acknowledged, by item and name
    submits: list = field(default_factory=list)  # acknowledged: who, and the action for each target


class Reviewers:
    def __init__(self, clients, agent, seed, deadline):
        """`clients` has, by name, a client for each process."""
        self.clients, self.agent, self.seed, self.deadline = clients, agent, seed, deadline
        self.cases, self.server_errors = [], Counter()

    def ask(self, method, path, body=None, *, name="ann", process=0):
        """Repeat the request, under one key and at each process in turn, until it gets a definite answer."""
        key = uuid.uuid4().hex
        while time.monotonic() < self.deadline:
            try:
                reply = self.clients[name][process % 2].request(method, path, body, Idempotency_Key=key)
                if reply.status_code < 500:
                    return reply
                self.server_errors[reply.status_code] += 1
            except httpx.TransportError:
                pass
            process += 1
            time.sleep(0.05)
        raise TimeoutError(f"The time ran out at {method} {path}.")

    def rested(self, case, process):
        pause = 0.2
        while True:  # each look takes processor time from the run that it waits for
            time.sleep(pause := min(pause * 1.5, 1.5))
            if (thread := self.ask("GET", f"threads/{case.thread}/", process=process).json())["status"] != "running":
                return thread

    def race(self, path, bodies):
        """The names of those whose POST was accepted. Each is at another process."""
        with ThreadPoolExecutor() as pool:
            replies = {
                name: pool.submit(self.ask, "POST", path, body, name=name, process=process)
                for process, (name, body) in enumerate(bodies.items())
            }
        assert {reply.result().status_code for reply in replies.values()} <= {202, 409}
        return [name for name, reply in replies.items() if reply.result().is_success]

    def drive(self, number):
        """Take one batch from its message to its end. A crash can cut the message's run, so that may take several."""
        chance, batch_id = random.Random(f"{self.seed} {number}"), None
        while not batch_id:
            message = " ".join(f"{number}-{chance.getrandbits(32):x}" for _ in range(chance.randint(1, 3)))
            started = self.ask("POST", "threads/", {"agent": self.agent, "message": message}, process=number)
            self.cases.append(case := Case(message, started.raise_for_status().json()["id"]))
            batch_id = case.batch = self.rested(case, number)["current_batch"]
        self.decide(case, chance)
        while (thread := self.rested(case, number))["status"] == "blocked":
            batch_id = thread["current_batch"]  # a reask leads to another
            batch = self.ask("GET", f"batches/{batch_id}/").json()
            if not batch["recovery"] and chance.random() < 0.5:
                return
            action = "recover" if batch["recovery"] else "close"
            self.race(f"batches/{batch_id}/{action}/", {name: {"version": batch["version"]} for name in self.clients})

    def decide(self, case, chance):
        path = f"batches/{case.batch}/"
        targets = {item["id"]: item["arguments"]["target"] for item in self.ask("GET", path).json()["items"]}
        actions = ["approve"] * 4 + ["reject", "cancel"]
        wishes = {name: {item: chance.choice(actions) for item in targets} for name in self.clients}
        if chance.random() < 0.5:  # each submits their own decisions
            bodies = {
                name: {"decisions": [{"item": item, "action": action} for item, action in wish.items()]}
                for name, wish in wishes.items()
            }
        else:  # one votes, and both submit that
            wishes = dict.fromkeys(wishes, wishes["ann"])
            for item, action in wishes["ann"].items():
                self.ask(
                    "PUT", f"items/{item}/vote/", {"action": action}, process=chance.randrange(2)
                ).raise_for_status()
                case.votes[item, "ann"] = action
            version = self.ask("GET", path).json()["version"]
            bodies = {name: {"version": version} for name in wishes}
        for name in self.race(f"{path}submit/", bodies):
            case.submits.append((name, {targets[item]: action for item, action in wishes[name].items()}))
