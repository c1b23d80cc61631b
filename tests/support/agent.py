"""An AG-UI endpoint on loopback that plays a script."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Plain:
    """A reply that is not an event stream."""

    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


class ScriptedAgent(ThreadingHTTPServer):
    """Answers each POST with the next reply.

    A reply is a `Plain`, a function from the request's body to a reply, or the steps of a stream. A step is an event,
    raw bytes, or a `threading.Event` to wait for. With `always`, that reply answers whatever the script does not.
    """

    request_queue_size = 256

    def __init__(self, *replies, always=None, port=0, reply_headers=None, tls=None):
        super().__init__(("127.0.0.1", port), _Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/"
        self.replies, self.always = list(replies), always or Plain(500, b"The script has run out.")
        self.requests, self.headers, self.reply_headers = [], [], reply_headers or {}
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if not (body := self.rfile.read(int(self.headers["Content-Length"]))):
            return  # the console took its last look after the headers, and sent no more
        agent, request = self.server, json.loads(body)
        agent.headers.append({name.lower(): value for name, value in self.headers.items()})
        agent.requests.append(request)
        reply = agent.replies.pop(0) if agent.replies else agent.always
        reply = reply(request) if callable(reply) else reply
        plain = reply if isinstance(reply, Plain) else Plain(200, headers={"Content-Type": "text/event-stream"})
        with contextlib.suppress(OSError):
            self.send_response(plain.status)
            for name, value in (agent.reply_headers | plain.headers).items():
                self.send_header(name, value)
            self.end_headers()
            for step in [plain.body] if plain is reply else reply:
                if agent.stopping.is_set():
                    return
                self._play(step, request)

    def _play(self, step, request):
        if isinstance(step, threading.Event):
            while not (step.wait(0.02) or self.server.stopping.is_set()):
                pass
            return
        if isinstance(step, dict):
            if step.get("type") in ("RUN_STARTED", "RUN_FINISHED"):
                step = {"threadId": request["threadId"], "runId": request["runId"]} | step
            step = b"data: %s\n\n" % json.dumps(step).encode()
        self.wfile.write(step)

    def log_message(self, *_):
        pass
