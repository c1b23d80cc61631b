"""Running the recipes of docs/asking-recipes.md as they are written there, and looking at what they did.

A recipe's `myproject` is one of the files `askers/*_project.*`.
"""

import re
import shutil
import socket
import subprocess
import threading
import uuid
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

from tests.support.client import Conversation, target
from tests.support.server import clean_environment
from tests.support.waiting import eventually

from .releases import GUARD, NO_TELEMETRY

ASKERS = Path(__file__).with_name("askers")
PINS = ASKERS / "pins"
PAGE = Path(__file__).parents[2] / "docs" / "asking-recipes.md"


def blocks(heading, language):
    """Give the code of each block in this language under the heading."""
    section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


class Asker:
    """A new agent that asks for itself, and the folder in which its programs run. Leaving it kills those."""

    def __init__(self, console, folder):
        self.folder = folder
        self._reviewer = console.client("ann")
        self._agent = console.admin.ok("POST", "agents/", {"slug": f"asker-{uuid.uuid4().hex[:10]}"})["slug"]
        self._programs = []
        self._forgotten = 0
        self.settings = {
            "APPROVAL_CONSOLE_URL": console.url,
            "APPROVAL_CONSOLE_TOKEN": console.client("app", "requester").token,
            "APPROVAL_CONSOLE_AGENT": self._agent,
        }
        (folder / "ledger").touch()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for program in self._programs:
            program.kill()

    def save_python(self, heading, name, project):
        (code,) = blocks(heading, "python")
        (self.folder / name).write_text(code)
        shutil.copy(ASKERS / project, self.folder / "myproject.py")

    def environment(self, **variables):
        python = {"PYTHONPATH": f"{GUARD}:{ASKERS}", "PYTHONDONTWRITEBYTECODE": ""}  # Cached bytecode halves a start.
        return clean_environment() | NO_TELEMETRY | python | self.settings | variables

    def start(self, *command, env=None):
        log = self.folder / f"program-{len(self._programs)}.log"
        self._programs.append(Program(command, log, env or self.environment()))
        return self._programs[-1]

    def ledger(self):
        """List every target that was really deployed, in order."""
        return (self.folder / "ledger").read_text().split()

    def requests(self):
        rows = self._reviewer.all(f"requests/?agent={self._agent}")
        return [Request(self._reviewer, row["id"]) for row in rows[self._forgotten :]]

    def forget(self):
        """Leave out the programs, requests and deployments so far, for a test that shares this with earlier ones."""
        self.__exit__()
        self._programs = []
        self._forgotten += len(self.requests())
        (self.folder / "ledger").write_text("")

    def request(self, position=0):
        """Wait until the agent has made this request."""

        def made():
            requests = self.requests()[position:]
            if not requests and self._programs:
                self._programs[-1].require_running()
            return requests

        return eventually(made, "a request", 60)[0]


class Request(Conversation):
    """A request, as a reviewer sees it. Its steps do not wait for the program, which a test may have killed."""

    def decide(self, *votes):
        self.client.ok(*self.submission(*votes))

    @property
    def chips(self):
        return [(target(call), call["status"]) for call in self.rows("tool-calls")]

    @property
    def results(self):
        return [call["result"] for call in self.rows("tool-calls")]


class Program:
    def __init__(self, command, log, env):
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                command, cwd=log.parent, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )

    def require_running(self):
        assert self.process.poll() is None, self._log.read_text()

    def output(self, status=0):
        """Wait until it exits with this status, and give all that it printed."""
        assert self.process.wait(60) == status, self._log.read_text()
        return self._log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def no_console():
    """Give an address that refuses connections. Its port is held, so nothing else can come to listen there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def serving(handler):
    """Serve on loopback, in a thread of this process."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
