"""One agent that hangs, or one client that asks too much, keeps nobody else waiting."""

import threading

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.browser import chromium, new_page, sign_in  # noqa: F401
from tests.support.client import codes
from tests.support.server import Console
from tests.support.streams import FINISHED, STARTED, obedient
from tests.support.waiting import eventually

from .rig import socket_of

RATE = 400


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory):
    limits = {"CONSOLE_MAX_RUNS": 5, "CONSOLE_TOKEN_STREAMS": 2, "CONSOLE_TOKEN_REQUESTS_PER_MINUTE": RATE}
    with Console(tmp_path_factory.mktemp("shares"), **limits) as console:
        yield console


def post(console, client, slug, thread="t", **fields):
    body = {"threadId": thread, "runId": "r", "messages": [{"id": "1", "role": "user", "content": "a"}]} | fields
    url = f"{console.url}/agui/{slug}/"
    return httpx.stream("POST", url, json=body, headers=client.headers, trust_env=False, timeout=60)


def test_a_hanging_agent_leaves_room_and_its_queued_runs_say_why(console, root, app, scripted, sign_in):  # noqa: F811
    gate = threading.Event()
    hanging, healthy = scripted(always=[STARTED, gate, FINISHED]), root.register(scripted(always=obedient).url)
    slug = root.register(hanging.url)
    threads = [app.start(slug) for _ in range(8)]
    eventually(lambda: threads[-1].rows("runs")[0]["queued_because"] == "agent_busy")
    assert len(hanging.requests) == 2

    others = [app.start(healthy, "a").seen_by(root)]
    others[0].submit("approve")
    assert others[0].chips == [("a", "executed")]
    others.append(console.client("other-app", "requester").start(slug))
    eventually(lambda: len(hanging.requests) == 3, "another requester's turn")

    metrics = httpx.get(f"{console.url}/metrics", headers=root.headers, trust_env=False).text
    assert f'approval_console_queued_runs{{agent="{slug}"}} 6.0' in metrics
    page = sign_in(root, f"/threads/{threads[-1].id}/")
    page.get_by_text("Waiting for its turn, because this agent already has as many threads under way").wait_for()
    page.goto(f"{console.url}/agents/{slug}/")
    page.locator("dd", has_text="3, and 6 queued").get_by_role("link").first.click()
    page.get_by_text("The agent is working… It began").wait_for()
    gate.set()
    assert {thread.status for thread in threads + others} == {"idle"}
    assert threads[-1].rows("runs")[0]["queued_because"] == ""


def test_a_token_past_its_rate_is_told_when_to_come_back_and_nobody_else_is(console, root, scripted):
    eager, slug = console.client("eager", "requester"), root.register(scripted().url)
    assert {eager.request("GET", "agents/").status_code for _ in range(RATE)} == {200}
    reply = eager.request("POST", "threads/", {"agent": slug, "message": "go"})
    assert (reply.status_code, codes(reply)) == (429, ["too_many_requests"])
    assert 1 <= int(reply.headers["Retry-After"]) <= 60
    with post(console, eager, slug) as reply:
        assert (reply.status_code, "Retry-After" in reply.headers) == (429, True)
    assert root.all(f"threads/?agent={slug}") == []


def test_a_token_has_only_so_many_streams_and_sockets_at_once(console, root, scripted):
    chat, slug = console.client("chat", "requester"), root.register(scripted(always=obedient).url, hold_seconds=60)

    def status_of_a_new_stream():
        with post(console, chat, slug, "third") as reply:
            return reply.status_code

    with socket_of(console, chat) as socket, post(console, chat, slug) as held:
        assert (socket.recv(30), held.status_code) == ('{"type":"ready"}', 200)
        with post(console, chat, slug, "third") as refused:
            refused.read()
        assert (refused.status_code, codes(refused), refused.headers["Retry-After"]) == (
            429,
            ["too_many_streams"],
            "10",
        )
        with socket_of(console, chat) as third, pytest.raises(ConnectionClosed) as closed:
            third.recv(30)
        assert closed.value.rcvd.code == 4429
        assert len(root.all(f"threads/?agent={slug}")) == 1
    for _ in range(4):  # each that is closed gives its place back
        eventually(lambda: status_of_a_new_stream() == 200)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"messages": [{"role": "user", "content": "x"}] * 10_001}, "too_many_messages"),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": "x"}] * 50_001}]}, "too_many_parts"),
        ({"tools": [{"name": "x"}] * 10_001}, "too_many_tools"),
        ({"resume": [{}] * 10_001}, "too_many_answers"),
        ({"messages": [{"role": "user", "content": "x"}] * 25_000}, "too_many_messages"),
    ],
)
def test_a_list_that_is_too_long_is_refused_with_the_limit(console, root, scripted, fields, code):
    slug = root.register(scripted().url)
    with post(console, root, slug, **fields) as reply:
        reply.read()
    assert (reply.status_code, codes(reply)) == (413, [code])
    assert "at most" in reply.json()["errors"][0]["detail"]
    assert root.all(f"threads/?agent={slug}") == []


def test_a_thread_cannot_be_grown_past_the_limit_in_several_requests(console, root, scripted):
    slug = root.register(scripted(always=[STARTED, FINISHED]).url)
    statuses = []
    for turn in "ab":
        messages = [{"id": f"{turn}{number}", "role": "user", "content": turn} for number in range(5001)]
        with post(console, root, slug, messages=messages) as reply:
            reply.read()
        statuses.append(reply.status_code)
    assert statuses == [200, 413]


def test_a_thread_cannot_be_filled_with_tiny_values(console, root, scripted):
    messages = [{"role": "user", "content": "x", "metadata": {"a": [0] * 2_000_000}}]
    with post(console, root, root.register(scripted().url), messages=messages) as reply:
        reply.read()
    assert (reply.status_code, codes(reply)) == (413, ["thread_too_long"])
