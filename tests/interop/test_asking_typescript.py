"""The recipe for TypeScript, around a tool of Vercel's AI SDK."""

import json
import shutil
import signal
import uuid
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from tests.support.server import Console
from tests.support.waiting import eventually

from .asking import ASKERS, PINS, Asker, blocks, no_console, serving
from .releases import node_environment
from .trial import edit, reject


class LossyRelay(BaseHTTPRequestHandler):
    """It passes each request on to the console, and loses the first answer to each one that writes."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type", "Idempotency-Key")}
        url = self.server.console_url + self.path
        reply = httpx.request(self.command, url, content=body, headers=headers, timeout=60, trust_env=False)
        if self.command != "GET" and self.path not in self.server.lost:
            self.server.lost[self.path] = json.loads(body)
            return
        self.send_response(reply.status_code)
        self.end_headers()
        self.wfile.write(reply.content)

    do_GET = do_POST = do_PUT = relay

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def packages():
    return node_environment(PINS / "ai-6.0.346.txt") / "node_modules"


@pytest.fixture
def folder(packages, tmp_path):
    ask, agent = blocks("TypeScript", "ts")
    (tmp_path / "ask.mts").write_text(ask)
    (tmp_path / "agent.mts").write_text(agent)
    shutil.copy(ASKERS / "vercel_project.mts", tmp_path / "myproject.mts")
    (tmp_path / "node_modules").symlink_to(packages)
    return tmp_path


@pytest.fixture
def asker(console, folder):
    with Asker(console, folder) as asker:
        yield asker


def start(asker, **variables):
    return asker.start("node", "--import", "tsx", "agent.mts", env=asker.environment(**variables))


def test_it_waits_through_a_restart_of_the_console_and_runs_with_the_edit(folder):
    with Console(folder) as console, Asker(console, folder) as asker:
        agent = start(asker)
        request = asker.request()
        eventually((folder / "polling").exists, "the agent to wait")
        console.kill()
        console.start()
        assert (request.chips, asker.ledger()) == ([("staging", "waiting")], [])

        request.decide(edit(target="canary"))
        assert "The model read: deployed canary" in agent.output()
        assert (request.chips, asker.ledger()) == ([("canary", "executed")], ["canary"])
        assert request.results == ["deployed canary"]


def test_lost_answers_make_neither_a_second_request_nor_a_second_run(console, asker):
    with serving(LossyRelay) as relay:
        relay.console_url, relay.lost = console.url, {}
        agent = start(asker, APPROVAL_CONSOLE_URL=relay.url)
        request = asker.request()
        request.decide("approve")
        assert "The model read: deployed staging" in agent.output()
    assert [path.split("/")[-2] for path in relay.lost] == ["requests", "permit", "receipt"]
    _, permit, _ = relay.lost.values()
    assert uuid.UUID(permit["attempt"]).version == 4
    assert (len(asker.requests()), request.chips, asker.ledger()) == (1, [("staging", "executed")], ["staging"])


def test_the_model_reads_why_its_call_was_rejected(asker):
    agent = start(asker)
    request = asker.request()
    request.decide(reject("Not on a Friday."))
    assert "The model read: deploy did not run (reject). Not on a Friday." in agent.output()
    assert (request.chips, asker.ledger()) == ([("staging", "rejected")], [])


def test_a_tool_that_throws_is_reported_as_failed(asker):
    agent = start(asker, TARGET="boom")
    request = asker.request()
    request.decide("approve")
    assert "The model read: boom exploded" in agent.output()
    assert (request.chips, asker.ledger()) == ([("boom", "failed")], ["boom"])


def test_an_abort_withdraws_the_request(asker):
    agent = start(asker)
    request = asker.request()
    eventually((asker.folder / "polling").exists, "the agent to wait")
    agent.process.send_signal(signal.SIGINT)
    assert "AbortError" in agent.output(status=1)
    assert (request.status, request.chips, asker.ledger()) == ("idle", [("staging", "cancelled")], [])


def test_nothing_runs_without_a_console(asker):
    with no_console() as url:
        assert "The model read: The console did not answer." in start(asker, APPROVAL_CONSOLE_URL=url).output()
    assert asker.ledger() == []


def test_nothing_runs_if_the_console_refuses_the_token(asker):
    assert "The model read: The console refused" in start(asker, APPROVAL_CONSOLE_TOKEN="wrong").output()
    assert (asker.requests(), asker.ledger()) == ([], [])
