"""Once an agent's address has changed, only a reviewer, who is warned, sends an approval there."""

import threading

import pytest

from tests.rules.support import SMALL, decisions, refunds
from tests.support.streams import executing
from tests.support.waiting import eventually


@pytest.fixture
def move(root, scripted):
    def move_agent(thread):
        elsewhere = scripted(always=executing())
        root.ok("PATCH", f"agents/{thread.now()['agent']}/", {"url": elsewhere.url})
        return elsewhere

    return move_agent


def test_an_expiry_does_not_send_a_rules_approval(console, play, move):
    thread, _ = play(refunds(20, 300), rules=[SMALL])
    thread.rested()
    elsewhere = move(thread)
    console.expire(thread, 1)
    eventually(lambda: "item.expired" in [entry["action"] for entry in thread.rows("audit")], "the expiry")
    assert (thread.status, elsewhere.requests) == ("waiting", [])
    thread.submit()
    assert len(elsewhere.requests) == 1


def test_nor_does_a_pause_that_came_from_the_old_address(play, move):
    may_pause = threading.Event()
    *proposal, pause = refunds(20)
    thread, agent = play([*proposal, may_pause, pause], rules=[SMALL])
    eventually(lambda: agent.requests, "the message")
    elsewhere = move(thread)
    may_pause.set()
    assert (thread.status, decisions(thread), elsewhere.requests) == ("waiting", [("small", "approve")], [])


def test_an_expiry_still_cancels(console, play, move):
    thread, _ = play(refunds(300))
    thread.rested()
    move(thread)
    console.expire(thread, 0)
    eventually(lambda: thread.chips == [(300, "expired")], "the cancel")
