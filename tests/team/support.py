"""A browser without scripts, a receiver of notifications, and a socket."""

import contextlib
import json
import re
import threading
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from websockets.sync.client import connect

from tests.support.agent import Plain
from tests.support.client import Client
from tests.support.server import PASSWORD
from tests.support.waiting import eventually

AWKWARD = '<script>alert("x")</script> \0 \ud800 \u202e'


def unique(stem):
    return f"{stem}-{uuid.uuid4().hex[:8]}"


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def wait_past(moment):
    eventually(lambda: datetime.now(UTC) > datetime.fromisoformat(moment), f"{moment} to pass")


def listen(console, path, headers):
    return connect(f"ws://127.0.0.1:{console.port}/ws/v1/{path}/", additional_headers=headers, proxy=None)


class Browser(httpx.Client):
    def __init__(self, console, **options):
        super().__init__(base_url=console.url, trust_env=False, timeout=60, **options)

    def send_form(self, path, **fields):
        if "csrftoken" not in self.cookies:
            self.get("/login/")
        return self.post(path, data={"csrfmiddlewaretoken": self.cookies["csrftoken"], **fields})

    def sign_in(self, name, password=PASSWORD, path="/login/"):
        return self.send_form(path, username=name, password=password)

    def save(self, path, **fields):
        """Send a form of Django admin that must be accepted, and return the page of what was saved."""
        baseline = re.findall(r'name="baseline" value="(.*?)"', self.get(path).text)
        reply = self.send_form(path, _continue="1", baseline=baseline, **fields)
        assert reply.status_code == 302, re.findall(r"errorlist.*?</ul>|<title>.*?</title>", reply.text)
        return reply.headers["location"]


def pk_in(page):
    return page.split("/")[-3]


class Staff:
    """Makes and changes users and groups as an admin does, in Django admin."""

    def __init__(self, console, browser):
        self.console, self.browser = console, browser

    def group(self):
        name = unique("group")
        return Group(name, self.browser.save("/admin/auth/group/add/", name=name))

    def hire(self, role="reviewer", *groups, name=None, password=None):
        """A REST client for a new user, with the `page` on which the user is managed."""
        name, secret = name or unique(role), {"password1": password, "password2": password} if password else {}
        page = self.browser.save(
            "/admin/approvals/user/add/",
            username=name,
            role=role,
            groups=[group.pk for group in groups],
            usable_password="true" if password else "false",
            **secret,
        )
        token = self.console.admin.ok("POST", "tokens/", {"user": name, "name": "tests"})
        client = Client(self.console.url, name, token["secret"])
        client.page, client.token_id = page, token["id"]
        return client

    def change(self, client, role="reviewer", groups=(), active=True):
        fields = {"is_active": "on"} if active else {}
        self.browser.save(client.page, role=role, groups=[group.pk for group in groups], **fields)


@dataclass
class Group:
    name: str
    page: str

    @property
    def pk(self):
        return pk_in(self.page)


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Inbox(ThreadingHTTPServer):
    """A receiver on loopback. A reply is a `Plain`, or a function that writes one; after the last, it answers 200."""

    def __init__(self, *replies, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.replies, self.received, self.stopping = list(replies), [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def first(self, count):
        eventually(lambda: len(self.received) >= count, f"{count} notifications", 60)
        return self.received[:count]


def silence(handler):
    handler.server.stopping.wait()


def flood(handler):
    """A 200 whose body is a gigabyte long."""
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    for _ in range(1024):
        handler.wfile.write(b"x" * 2**20)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.replies.pop(0) if self.server.replies else Plain(200)
        self.server.received.append(Received(self.path, dict(self.headers), body))
        with contextlib.suppress(OSError):
            if callable(reply):
                return reply(self)
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)
        return None

    def log_message(self, *_):
        pass
