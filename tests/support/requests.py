"""A program that asks for itself."""

import os
import subprocess
import sys
import uuid
from pathlib import Path

from .client import Conversation, codes
from .server import clean_environment
from .waiting import eventually

GUARD = str(Path(sys.executable).with_name("approval-guard"))


def calls_for(*targets, **fields):
    return [{"tool": "deploy", "arguments": {"target": target}, **fields} for target in targets]


def outcome(reply):
    """The status of a reply, with its first code if it is an error."""
    return (reply.status_code, codes(reply)[0]) if reply.is_error else reply.status_code


class Asked:
    """One request, made over REST with no guard."""

    def __init__(self, client, shown):
        self.client, self.shown, self.id = client, shown, shown["id"]
        self.calls = [call["id"] for call in shown["calls"]]
        self.thread = Conversation(client, self.id)

    @classmethod
    def by(cls, client, agent, *targets, **fields):
        return cls(client, client.ok("POST", "requests/", {"agent": agent, "calls": calls_for(*targets), **fields}))

    def now(self, wait=0):
        return self.client.get(f"requests/{self.id}/?wait={wait}")

    @property
    def statuses(self):
        return [call["status"] for call in self.now()["calls"]]

    def permit(self, position, attempt="first"):
        return self.client.request("POST", f"tool-calls/{self.calls[position]}/permit/", {"attempt": attempt})

    def void(self, position, attempt="first"):
        return self.client.request("POST", f"tool-calls/{self.calls[position]}/void/", {"attempt": attempt})

    def receipt(self, position, status="executed", result="done"):
        body = {"status": status, "result": result}
        return self.client.request("PUT", f"tool-calls/{self.calls[position]}/receipt/", body)


class Program:
    """A new agent with no URL. The user `app` asks for it, and `ann` decides."""

    def __init__(self, console, **settings):
        self.console, self.asker, self.reviewer = console, console.client("app", "requester"), console.client("ann")
        self.slug = console.admin.ok("POST", "agents/", {"slug": f"job-{uuid.uuid4().hex[:10]}", **settings})["slug"]
        named = {"URL": console.url, "TOKEN": self.asker.token, "AGENT": self.slug}
        self.variables = {f"APPROVAL_CONSOLE_{name}": value for name, value in named.items()}
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with process:
                process.kill()

    def ask(self, *targets, **fields):
        return Asked.by(self.asker, self.slug, *targets, **fields)

    def change(self, **settings):
        self.console.admin.ok("PATCH", f"agents/{self.slug}/", settings)

    def threads(self, status=""):
        rows = self.reviewer.all(f"threads/?agent={self.slug}&status={status}")
        return [Conversation(self.reviewer, row["id"]) for row in rows]

    def waiting(self):
        """The one request that is waiting, once there is one."""
        [thread] = eventually(lambda: self.threads("waiting"), "a request", 60)
        return thread

    def decide(self, *votes):
        thread = self.waiting()
        thread.send(*votes)
        return thread

    def start(self, *command, stdin=subprocess.DEVNULL, **variables):
        environment = clean_environment() | self.variables | variables
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._processes.append(subprocess.Popen(list(map(os.fspath, command)), env=environment, text=True, **pipes))
        return self._processes[-1]
