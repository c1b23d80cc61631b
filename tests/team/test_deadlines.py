from datetime import datetime, timedelta

import pytest

from tests.support.agent import Plain
from tests.support.server import Console
from tests.support.streams import STARTED, approval, asking_for, executing, paused, proposes
from tests.support.waiting import eventually
from tests.team.support import in_seconds


def statuses(request):
    return [(entry["status"], entry.get("payload")) for entry in request["resume"]]


def test_the_agents_deadline_cancels_a_batch_whatever_its_votes(console, root, ann, agent):
    server = agent(deadline_seconds=3600)
    thread = root.start(server.slug, "a b")
    thread.seen_by(ann).vote(0, "approve")
    console.expire(thread, 0, 1)
    eventually(lambda: thread.now()["status"] == "idle")
    assert statuses(server.requests[1]) == [("cancelled", None)] * 2
    assert thread.chips == [("a", "expired"), ("b", "expired")]
    by_the_console = [entry["action"] for entry in thread.rows("audit") if entry["actor_kind"] == "console"]
    assert by_the_console == [
        "item.expired",
        "item.expired",
        "batch.submitted",
        "resume.sent",
        "resume.ended",
        *["call.ended"] * 2,
    ]


def test_the_earlier_of_the_two_deadlines_holds(play):
    soon, late = in_seconds(600), in_seconds(90_000)
    asked = paused(approval("a", expiresAt=soon), approval("b", expiresAt=late), approval("c", expiresAt="whenever"))
    thread, _ = play([STARTED, *proposes("a"), *proposes("b"), *proposes("c"), asked], deadline_seconds=3600)
    batch = thread.batch
    first, *others = [datetime.fromisoformat(item["expires_at"]) for item in batch["items"]]
    assert first == datetime.fromisoformat(soon)
    for deadline in others:
        assert timedelta(minutes=59) < deadline - datetime.fromisoformat(batch["created_at"]) < timedelta(minutes=61)


def test_an_expired_item_can_only_be_cancelled_and_its_sibling_still_waits_for_people(console, play, root):
    def asking(request):
        interrupts = approval("a", expiresAt=in_seconds(3600)), approval("b")
        return [STARTED, *proposes("a"), *proposes("b"), paused(*interrupts)]

    thread, server = play(asking, executing("b"))
    item = thread.vote(0, "approve")
    thread.vote(1, "approve")
    as_seen = thread.submission()
    console.expire(thread, 0)
    assert root.refusal(*as_seen) == (409, "stale_batch")
    eventually(lambda: root.all(f"audit/?thread={thread.id}&action=item.expired"))
    assert thread.batch["items"][0]["decision"]["action"] == "expire"
    assert root.refusal("PUT", f"items/{item['id']}/vote/", {"action": "approve"}) == (409, "expired")
    assert root.refusal(*thread.submission("approve", "approve")) == (409, "conflicting_decision")
    assert len(server.requests) == 1
    thread.submit()
    assert statuses(server.requests[1]) == [("cancelled", None), ("resolved", {"approved": True})]


def test_an_interrupt_that_arrives_expired_is_cancelled(play):
    thread, server = play(asking_for("a", expiresAt="2001-01-01T00:00:00Z"), executing())
    eventually(lambda: thread.now()["status"] == "idle")
    assert statuses(server.requests[1]) == [("cancelled", None)]


def test_a_resend_does_not_deliver_an_approval_that_has_expired(console, play, root):
    thread, server = play(asking_for("a"), Plain(401))
    thread.submit("approve")
    batch = thread.batch
    console.expire(thread, 0)
    assert root.refusal("POST", f"batches/{batch['id']}/recover/", {}) == (409, "no_recovery")
    assert len(server.requests) == 2


def test_a_deadline_that_passed_while_the_console_was_down_cancels_once(tmp_path, scripted):
    server = scripted(asking_for("a"), executing())
    with Console(tmp_path) as console:
        thread = console.admin.start(console.admin.register(server.url))
        thread.vote(0, "approve")
        submission = thread.submission()
        console.kill()
        console.expire(thread, 0)
        console.start()
        assert console.admin.request(*submission).status_code == 409
        eventually(lambda: thread.now()["status"] == "idle")
        assert [statuses(request) for request in server.requests[1:]] == [[("cancelled", None)]]
        assert thread.chips == [("a", "expired")]


@pytest.mark.parametrize(
    ("fields", "settings"), [({"expiresAt": "2001-01-01T00:00:00Z"}, {}), ({}, {"deadline_seconds": 1})], ids=str
)
def test_one_message_leads_to_at_most_five_cancels_and_then_needs_a_person(root, scripted, fields, settings):
    server = scripted(*[asking_for(target, **fields) for target in "abcdef"], executing())
    thread = root.start(root.register(server.url, **settings))
    eventually(lambda: thread.now()["needs_attention"])
    assert (thread.status, thread.warnings, len(server.requests)) == ("waiting", {"loop_stopped"}, 6)
    assert not thread.submit()["needs_attention"]
    assert statuses(server.requests[6]) == [("cancelled", None)]
