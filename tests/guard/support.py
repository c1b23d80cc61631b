"""Agents with a guard: one that speaks its protocol by hand, and one that has the package."""

import asyncio
import json
import socket
import threading
import uuid

import httpx
import uvicorn

from tests.support.streams import EDITABLE, FINISHED, STARTED, approval, paused, proposes

GUARDED = {"Approval-Console-Guard": "deploy"}
SILENT, CUT = [STARTED, FINISHED], [STARTED]


def running(*targets, then=SILENT, **receipt):
    def reply(grant):
        for target in targets:
            grant.run(target, **receipt)
        return then

    return reply


def standing(thread):
    thread.rested()
    return [(call["status"], call["confirmed_by"]) for call in thread.rows("tool-calls")]


def stall(thread):
    return thread.batch["stall"], thread.batch["recovery"] and thread.batch["recovery"]["action"]


class Grant:
    """The guard's routes, with the grant of the scripted agent's latest request, or of the one at this position."""

    def __init__(self, console, agent, position=-1):
        self.secret = agent.headers[position]["approval-console-grant"]
        self._routes = f"{console.url}/api/v1/guard/permits/"

    def send(self, method, path, body):
        headers = {"Authorization": f"Bearer {self.secret}", "Content-Type": "application/json"}
        return httpx.request(method, self._routes + path, content=json.dumps(body), headers=headers, trust_env=False)

    def ask(self, target, **fields):
        return self.send(
            "POST", "", {"tool": "deploy", "arguments": {"target": target}, "attempt": uuid.uuid4().hex} | fields
        )

    def verdict(self, target, **fields):
        reply = self.ask(target, **fields)
        return "permit" if reply.status_code == 201 else reply.json()["errors"][0]["code"]

    def report(self, permit, status="executed", result="done", **fields):
        return self.send("PUT", f"{permit.json()['id']}/receipt/", {"status": status, "result": result, **fields})

    def void(self, attempt):
        return self.send("POST", "void/", {"attempt": attempt})

    def run(self, target, **receipt):
        self.report(self.ask(target).raise_for_status(), **receipt).raise_for_status()


class Host:
    """An ASGI agent in this process. A message is a JSON list of arguments, and it proposes `deploy` with each.

    On a resume it awaits `act()`, and keeps what that returns or raises in `outcomes`. It reports no result.
    `guard` is anything that can `wrap` it.
    """

    def __init__(self, guard, act):
        self.act, self.outcomes, self.headers = act, [], []
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self._server = uvicorn.Server(uvicorn.Config(guard.wrap(self._app), log_config=None, lifespan="off"))
        self._thread = threading.Thread(target=lambda: asyncio.run(self._server.serve([listener])), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.should_exit = True

    async def _app(self, scope, receive, send):
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        self.headers.append(dict(scope["headers"]))
        request, events = json.loads(body), [STARTED, FINISHED]
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        if "resume" in request:
            try:
                self.outcomes.append(await self.act())
            except Exception as error:
                self.outcomes.append(error)
        else:
            calls = dict(enumerate(json.loads(request["messages"][-1]["content"])))
            announced = [event for at, each in calls.items() for event in proposes(at, arguments=json.dumps(each))]
            events = [STARTED, *announced, paused(*[approval(at, responseSchema=EDITABLE) for at in calls])]
        ids = {"threadId": request["threadId"], "runId": request["runId"]}
        frames = "".join(f"data: {json.dumps(event | ids)}\n\n" for event in events)
        await send({"type": "http.response.body", "body": frames.encode()})
