"""A resume that does not arrive, or may not have."""

import gzip
import json

import pytest

from tests.support.agent import Plain
from tests.support.process import free_port
from tests.support.server import Console
from tests.support.streams import FINISHED, STARTED, answering, asking_for, calling, executing, reports, says, snapshot
from tests.support.waiting import eventually


def only_finding(thread, code):
    (finding,) = [row for row in thread.rows("findings") if row["code"] == code]
    return finding


@pytest.mark.parametrize("status", [400, 401, 404, 429])
def test_a_resume_that_the_agent_never_started_can_be_resent(play, root, status):
    thread, agent = play(asking_for("a", "b"), Plain(status, b"Not now."), executing("a"))
    assert thread.submit("approve", "reject")["status"] == "blocked"
    assert thread.chips == [("a", "not_run"), ("b", "rejected")]
    assert f"HTTP {status}" in only_finding(thread, "not_deliverable")["message"]
    assert root.refusal("POST", f"threads/{thread.id}/messages/", {"message": "hi"}) == (409, "thread_busy")

    plan = root.get(f"batches/{thread.batch['id']}/recovery/")
    assert not thread.recover()["needs_attention"]
    _, first, second = agent.requests
    assert first["runId"] != second["runId"]
    assert first | {"runId": ""} == second | {"runId": ""} == plan["request"] | {"runId": ""}
    assert (plan["action"], thread.chips) == ("resend", [("a", "executed"), ("b", "rejected")])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Plain(504), "HTTP 504"),
        (Plain(200, b"<h1>Welcome</h1>", {"Content-Type": "text/html"}), "not an event stream but text/html"),
        ([STARTED], "no final event"),
    ],
)
def test_a_resume_that_may_have_arrived_is_never_sent_again(play, root, reply, cause):
    thread, agent = play(asking_for("a"), reply, recovery="automatic")
    assert thread.submit("approve")["status"] == "blocked"
    assert cause in only_finding(thread, "delivery_unknown")["message"]
    assert root.refusal("POST", f"batches/{thread.batch['id']}/recover/", {}) == (409, "no_recovery")
    assert thread.close()["status"] == "idle"
    assert (thread.chips, thread.needs_attention, len(agent.requests)) == ([("a", "unconfirmed")], True, 2)


def test_later_evidence_settles_an_unknown_delivery(play):
    proof = [STARTED, snapshot(calling("a", "b"), answering("a"), answering("b")), FINISHED]
    thread, _ = play(asking_for("a", "b"), [STARTED, reports("a")], proof)
    thread.submit("approve", "approve")
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed")]
    thread.close()
    assert not thread.say("did it work?")["needs_attention"]


def test_only_a_stalled_batch_is_recovered_or_closed_and_only_once(play, root):
    thread, _ = play(asking_for("a"), Plain(401), executing("a"))
    path = f"batches/{thread.batch['id']}/"
    assert root.refusal("POST", path + "close/", {}) == (409, "not_stalled")
    thread.submit("approve")
    seen = {"version": thread.batch["version"]}
    root.ok("POST", path + "recover/", seen)
    assert root.refusal("POST", path + "recover/", seen) == (409, "stale_batch")


def test_a_redirect_is_not_followed(play, scripted):
    elsewhere = scripted()
    thread, _ = play(Plain(307, headers={"Location": elsewhere.url}), headers={"X-Key": "secret"})
    assert (thread.findings, elsewhere.requests) == ({"run_failed"}, [])
    assert "redirects are not followed" in only_finding(thread, "run_failed")["message"]


def test_a_failure_to_connect_is_named_and_retried(root, scripted):
    port = free_port()
    slug = root.register(f"http://127.0.0.1:{port}/")
    thread = root.start(slug)
    assert "could not connect" in eventually(lambda: thread.rows("runs")[0]["error"])
    assert "could not connect" in root.get(f"agents/{slug}/")["last_error"]
    agent = scripted(asking_for("a"), port=port)
    assert (thread.status, len(agent.requests)) == ("waiting", 1)


@pytest.mark.slow
def test_an_agent_that_stays_unreachable_stalls_the_batch_and_loses_no_vote(tmp_path, scripted):
    with Console(tmp_path, CONSOLE_CONNECT_PATIENCE_SECONDS=1) as console:
        agent = scripted(asking_for("a"))
        thread = console.admin.start(console.admin.register(agent.url))
        thread.vote(0, "approve")
        agent.stop()
        assert thread.submit()["status"] == "blocked"
        assert (thread.chips, thread.findings) == ([("a", "not_run")], {"not_deliverable"})
        scripted(executing("a"), port=agent.server_port)
        thread.recover()
        assert thread.chips == [("a", "executed")]


@pytest.mark.parametrize("padding", [b"", b"\0" * 8], ids=["bare", "padded"])
def test_a_reply_in_several_gzip_members_is_read_whole(play, padding):
    frames = [
        b"data: %s\n\n" % json.dumps(event).encode() for event in [STARTED, *says("x" * 200_000), *asking_for("a")[1:]]
    ]
    body = b"".join(gzip.compress(frame) + padding for frame in frames) + b"\r\n"
    thread, _ = play(Plain(200, body, {"Content-Type": "text/event-stream", "Content-Encoding": "gzip"}))
    assert thread.chips == [("a", "waiting")]
