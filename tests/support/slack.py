"""A mock of Slack's Web API and Socket Mode, on loopback. It keeps Slack's limits on a message, and can misbehave."""

import contextlib
import itertools
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from approvals.core.values import walk

from .waiting import eventually

TEAM = "T1"


def parts_of(message, kind):
    return [part for part in walk(message["blocks"]) if isinstance(part, dict) and part.get("type") == kind][::-1]


def words_of(message):
    return "\n".join(part["text"] for kind in ("plain_text", "text") for part in parts_of(message, kind))


def buttons_of(message, label):
    return [each for each in parts_of(message, "button") if each["text"]["text"] == label]


def click_on(button, ts, member, team=TEAM):
    """Give the payload that Slack sends for a click."""
    return {
        "type": "block_actions",
        "team": {"id": TEAM},
        "user": {"id": member, "team_id": team},
        "channel": {"id": "C1"},
        "container": {"type": "message", "message_ts": ts},
        "trigger_id": uuid.uuid4().hex,
        "actions": [button],
    }


def fits(message):
    sections = [each["text"]["text"] for each in parts_of(message, "section")]
    is_small = len(message["blocks"]) <= 50 and len(json.dumps(message["blocks"])) <= 13_000
    return is_small and all(0 < len(text) <= 3000 for text in sections)


class Slack(ThreadingHTTPServer):
    """`fault(method)` may give a status, an error code, or "lost" for a call that is carried out and not answered."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Api)
        self.sockets, self._acknowledged, self._stamps = [], set(), itertools.count(1)
        self.reset()
        self._gate = serve(self._keep, "127.0.0.1", 0)
        threading.Thread(target=self._gate.serve_forever, daemon=True).start()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        self.settings = {
            "CONSOLE_SLACK_BOT_TOKEN": "xoxb-mock",
            "CONSOLE_SLACK_APP_TOKEN": "xapp-mock",
            "CONSOLE_SLACK_API_URL": f"http://127.0.0.1:{self.server_port}/api/",
        }

    def __exit__(self, *_):
        self._gate.shutdown()
        self.shutdown()
        self.server_close()

    def reset(self):
        self.calls, self.messages, self.fault = [], {}, lambda method: None

    def carry_out(self, method, body):
        self.calls.append((method, body))
        if method == "apps.connections.open":
            return {"ok": True, "url": f"ws://127.0.0.1:{self._gate.socket.getsockname()[1]}/"}
        if method not in ("chat.postMessage", "chat.update"):
            return {"ok": True}
        if not fits(body):
            return {"ok": False, "error": "invalid_blocks"}
        ts = body.get("ts") or f"{next(self._stamps)}.000100"
        self.messages[ts] = {**body, "ts": ts}
        return {"ok": True, "channel": "C1", "ts": ts}

    def _keep(self, socket):
        self.sockets.append(socket)
        with contextlib.suppress(ConnectionClosed):
            socket.send(json.dumps({"type": "hello"}))
            for text in socket:
                self._acknowledged.add(json.loads(text)["envelope_id"])
        self.sockets.remove(socket)

    def sent(self, method):
        return [body for name, body in self.calls if name == method]

    def message(self, saying="", position=-1):
        """Wait until the message at this position says this."""

        def found():
            posted = list(self.messages.values())
            return posted and len(posted) > position and saying in words_of(posted[position]) and posted[position]

        return eventually(found, f"a message that says {saying!r}", 40)

    def deliver(self, payload, envelope_id=None, position=-1):
        envelope_id = envelope_id or uuid.uuid4().hex
        self._acknowledged.discard(envelope_id)
        socket = eventually(lambda: self.sockets, "a socket")[position]
        socket.send(json.dumps({"type": "interactive", "envelope_id": envelope_id, "payload": payload}))
        eventually(lambda: envelope_id in self._acknowledged, "the acknowledgement")

    def click(self, message, label, member, *, item=0, team=TEAM):
        self.deliver(click_on(buttons_of(message, label)[item], message["ts"], member, team))

    def refusal(self, *click, **options):
        """Click, and give what the person alone is told."""
        before = len(self.sent("chat.postEphemeral"))
        self.click(*click, **options)
        return self.whisper(before, click[2])

    def whisper(self, before, member):
        told = eventually(lambda: self.sent("chat.postEphemeral")[before:], "a word to the person")[0]
        assert told["user"] == member
        return words_of(told)

    def fill_in(self, message, label, member, typed):
        """Click a button that opens a form, and send the form."""
        before = len(self.sent("views.open"))
        self.click(message, label, member)
        view = eventually(lambda: self.sent("views.open")[before:], "a form")[0]["view"]
        [box] = parts_of(view, "input")
        view["state"] = {"values": {box["block_id"]: {box["element"]["action_id"]: {"value": typed}}}}
        self.deliver({"type": "view_submission", "user": {"id": member, "team_id": TEAM}, "view": view})


class _Api(BaseHTTPRequestHandler):
    def do_POST(self):
        method = self.path.rpartition("/")[2]
        text = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(method)
        status, answer = 200, {"ok": False, "error": fault}
        if isinstance(fault, int):
            status, answer = fault, {"ok": False, "error": "ratelimited"}
        elif fault in (None, "lost"):
            answer = self.server.carry_out(method, json.loads(text) if text.startswith(b"{") else {})
        if fault != "lost":
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.send_header("Retry-After", "2")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
