"""An agent with the guard, which repeats, replays and drops calls, runs refused ones, and is killed in mid-run.

It is a process of its own, which is started again each time. It appends what it does to a file that outlives it.
"""

import asyncio
import json
import logging
import os
import random
import re
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import uvicorn

from approval_guard import Guard, NotApproved
from tests.support.streams import FINISHED, STARTED, asking_for, reports

MISHAPS = ["repeats", "replays an old call", "runs a refused call", "drops", "drops and lies", "cut"]
KILLS = ["killed before the tool", "killed inside the tool", "killed after the tool"]
_TIMEOUT_SECONDS = 3  # less than the longer pauses and locks, so that some permits come too late


class GuardedAgent:
    def __init__(self, folder, seed, console_url):
        self._listener, self._ledger = socket.create_server(("127.0.0.1", 0), backlog=256), Path(folder, "ledger")
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        self._command = [
            sys.executable,
            "-m",
            __name__,
            str(self._listener.fileno()),
            self._ledger,
            str(seed),
            console_url,
        ]
        self._stopping, self._keeper, self.process = threading.Event(), threading.Thread(target=self._keep), None

    def __enter__(self):
        self._ledger.touch()
        self._keeper.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._keeper.join()
        self._listener.close()

    def _keep(self):
        while not self._stopping.is_set():
            with subprocess.Popen(self._command, pass_fds=[self._listener.fileno()]) as self.process:
                while self.process.poll() is None and not self._stopping.wait(0.02):
                    pass
                self.process.kill()

    def _noted(self, kind):
        rows = map(json.loads, self._ledger.read_text().splitlines())
        return [(value, pid) for noted, value, pid in rows if noted == kind]

    @property
    def executions(self):
        return Counter(target for target, _ in self._noted("ran"))

    @property
    def mishaps(self):
        return Counter(mishap for mishap, _ in self._noted("mishap"))

    @property
    def _unfinished(self):
        return Counter(self._noted("asking")) - Counter(self._noted("finished"))

    @property
    def is_reporting(self):
        return any(pid == self.process.pid for _, pid in self._unfinished)

    @property
    def interrupted(self):
        """The targets for which a process asked the guard, and then died before the guard had finished."""
        return {target for target, pid in self._unfinished if pid != self.process.pid}


def serve(descriptor, ledger, seed, console_url):
    logging.getLogger("approval_guard").setLevel(logging.ERROR)  # it warns of each refusal, and many are expected
    guard, earlier, responding = Guard(console_url, timeout=_TIMEOUT_SECONDS), ["never proposed"], set()

    def note(kind, value):
        with open(ledger, "a") as file:
            file.write(json.dumps([kind, value, os.getpid()]) + "\n")

    async def die():
        """A host that dies before its response begins has named no tool. So every run is let begin first."""
        # Closing the server would reset a connection that asyncio has accepted and not yet handed over.
        asyncio.get_running_loop().remove_reader(int(descriptor))
        await asyncio.sleep(0.02)
        while len(server.server_state.connections) > len(responding):  # noqa: ASYNC110
            await asyncio.sleep(0.002)
        os.kill(os.getpid(), signal.SIGKILL)

    @guard.protect(ignore=["dies"])
    async def deploy(target, dies):
        note("ran", target)
        await (die() if dies else asyncio.sleep(0.01))

    async def attempt(target, *, dies=False):
        note("asking", target)
        with suppress(NotApproved):
            await deploy(target, dies)
        # A slow console gets its receipt in the background, so the guard may not have finished yet.
        sending = [thread for thread in threading.enumerate() if thread.name == "approval-guard"]
        threading.Thread(target=note_when_finished, args=(target, sending)).start()

    def note_when_finished(target, threads):
        for thread in threads:
            thread.join()
        note("finished", target)

    async def resume(request):
        chance = random.Random(f"{seed} {request['messages'][0]['content']} {len(request['messages'])}")
        roll = chance.random()
        mishap = chance.choice(KILLS) if roll < 0.03 else chance.choice(MISHAPS) if roll < 0.45 else None
        note("mishap", mishap)
        said = {each["interruptId"].removeprefix("ask-"): each.get("payload", {}) for each in request["resume"]}
        approved = [target for target in said if said[target].get("approved")]
        targets = {
            "repeats": approved * 2,
            "replays an old call": [chance.choice(earlier), *approved],
            "runs a refused call": list(said),
            **dict.fromkeys(("drops", "drops and lies", "cut"), approved[:-1]),
        }.get(mishap, approved)
        if mishap == "killed before the tool":
            await die()
        await asyncio.gather(*(attempt(target, dies=mishap == "killed inside the tool") for target in targets))
        if mishap == "killed after the tool":
            await die()
        earlier.extend(approved)
        return [] if mishap == "cut" else [*map(reports, approved[:-1] if mishap == "drops" else approved), FINISHED]

    async def app(scope, receive, send):
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message.get("body", b""), message.get("more_body")
        if not body:
            return
        request = json.loads(body)

        async def say(events, more_body):
            ids = {"threadId": request["threadId"], "runId": request["runId"]}
            text = "".join(f"data: {json.dumps(event | ids)}\n\n" for event in events)
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more_body})

        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        await say([STARTED], True)
        responding.add(send)
        text = request["messages"][-1].get("content", "")
        events = await resume(request) if "resume" in request else asking_for(*re.findall(r"\d+-[0-9a-f]+", text))[1:]
        responding.remove(send)
        await say(events, False)

    server = uvicorn.Server(uvicorn.Config(guard.wrap(app), log_level="critical", lifespan="off"))
    server.run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    serve(*sys.argv[1:])
