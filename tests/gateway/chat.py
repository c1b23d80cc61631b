"""A chat application on one thread, which talks to the gateway as it would to an agent."""

import contextlib
import json
import threading
import uuid

import httpx

from tests.support.client import Conversation, codes
from tests.support.waiting import eventually

from . import protocol

REVIEW = "approval_console:review"
END_USER = "X-On-Behalf-Of"
_http = httpx.Client(
    timeout=60, trust_env=False, limits=httpx.Limits(max_connections=None, max_keepalive_connections=0)
)


def user(content, message_id=None):
    return {"id": message_id or uuid.uuid4().hex, "role": "user", "content": content}


def results(messages):
    return [(message["toolCallId"], message["content"]) for message in messages if message["role"] == "tool"]


def texts(messages):
    return [message["content"] for message in messages if message["role"] != "tool" and message.get("content")]


class Chat:
    def __init__(self, console, url, end_user=None, **settings):
        self.admin, self.thread_id = console.admin, uuid.uuid4().hex
        self.slug = self.admin.register(url, **settings)
        self.endpoint = f"{console.url}/agui/{self.slug}/"
        self.headers = dict(console.client("app", "requester").headers)
        self.headers |= {END_USER: end_user} if end_user else {}
        self.messages, self.state, self.interrupts = [], {}, []

    def body(self, **fields):
        ids = {"threadId": self.thread_id, "runId": uuid.uuid4().hex}
        return ids | {"messages": list(self.messages), "state": self.state, "tools": [], "context": []} | fields

    def post(self, **fields):
        return _http.post(self.endpoint, content=json.dumps(self.body(**fields)), headers=self.headers)

    def refusal(self, **fields):
        reply = self.post(**fields)
        assert reply.is_error, reply.text
        return reply.status_code, codes(reply)[0]

    def start(self, text=None, **fields):
        """Begin a run, with a new message if there is text. It answers any interrupt, as the protocol demands."""
        self.messages += [user(text)] if text else []
        if self.interrupts:
            fields.setdefault("resume", [{"interruptId": each["id"], "status": "resolved"} for each in self.interrupts])
        return Stream(self, self.body(**fields))

    def run(self, text=None, **fields):
        return self.start(text, **fields).result()

    def answering(self, payload=None, status="resolved"):
        """A `resume` that says the same to each of the last run's interrupts."""
        said = {"status": status} | ({} if payload is None else {"payload": payload})
        return [{"interruptId": each["id"], **said} for each in self.interrupts]

    def hang_up_early(self):
        """Send the history, and hang up before the reply begins."""
        with contextlib.suppress(httpx.ReadTimeout):
            _http.post(self.endpoint, json=self.body(), headers=self.headers, timeout=httpx.Timeout(10, read=1))

    def leave(self, text, after):
        """Send a message, and hang up once the stream has brought this text."""
        self.messages.append(user(text))
        with _http.stream("POST", self.endpoint, json=self.body(), headers=self.headers) as reply:
            next(line for line in reply.iter_lines() if after in line)

    @property
    def thread(self):
        """The thread, as an admin sees it."""
        rows = eventually(lambda: self.admin.all(f"threads/?external_id={self.thread_id}"), "the thread")
        return Conversation(self.admin, rows[0]["id"])


class Stream:
    """A run that is read in the background."""

    def __init__(self, chat, body):
        self._chat, self._body, self.lines, self._error = chat, body, [], None
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        try:
            with _http.stream(
                "POST", self._chat.endpoint, content=json.dumps(self._body), headers=self._chat.headers
            ) as reply:
                assert reply.status_code == 200, reply.read()
                assert reply.headers["content-type"] == "text/event-stream"
                for line in reply.iter_lines():
                    self.lines.append(line)
        except Exception as error:
            self._error = error

    def wait_for(self, text, times=1):
        eventually(lambda: self._error or sum(text in line for line in self.lines) >= times, f"{text} in the stream")
        assert not self._error, self._error
        return self

    def held(self, times=1):
        return self.wait_for(f'"name":"{REVIEW}"', times)

    @property
    def events(self):
        return protocol.parse("\n".join(self.lines))

    def ended(self):
        self._reader.join(60)
        assert not self._error, self._error
        assert not self._reader.is_alive(), self.lines[-5:]
        return self.events

    def result(self):
        """The whole run, checked against the protocol, and applied to the chat."""
        chat, body, events = self._chat, self._body, self.ended()
        protocol.check(events, body["threadId"], body["runId"])
        chat.messages, chat.state = protocol.apply(events, body["messages"], body["state"] or {})
        assert chat.messages == protocol.of_type(events, "MESSAGES_SNAPSHOT")[-1]["messages"]
        chat.interrupts = events[-1].get("outcome", {}).get("interrupts", [])
        return events
