"""A chip says that a call ran, or did not, only where something proves it."""

import pytest

from tests.rules.support import SMALL, decisions, refunds
from tests.support.streams import (
    FINISHED,
    STARTED,
    answering,
    approval,
    asking_for,
    calling,
    executing,
    paused,
    proposes,
    question,
    reports,
    snapshot,
)

BLOCKS = [
    "Permission denied by rules",
    "Tool execution was not approved.",
    "Error: Tool call blocked by policy.",
    "Blocked by a guardrail",
    "Tool execution denied by user.",
]
STAND_INS = [
    "[Awaiting external execution]",
    "Tool call deploy with id call-a was cancelled - another message came in before it could be completed.",
    '{"status": "stopped", "reason": "stop_requested", "message": "Run stopped by user"}',
]


def result_of(thread):
    thread.rested()
    [call] = thread.rows("tool-calls")
    return call["status"], call["result"]


def test_giving_up_proves_nothing_and_no_rule_approves_the_repeat(play, root):
    calls = [*proposes("a", name="refund", arguments='{"amount": 20}'), *proposes("b")]
    first, second = [STARTED, *calls, paused(approval("a"))], [STARTED, paused(approval("b"))]
    thread, _ = play(first, second, refunds(20), rules=[SMALL])
    assert thread.chips == [(20, "waiting"), ("b", "waiting")]
    root.ok("POST", f"threads/{thread.id}/abandon/", {})
    assert thread.chips == [(20, "unconfirmed"), ("b", "cancelled")]
    thread.say("again")
    assert decisions(thread) == [("small", None)]


@pytest.mark.parametrize(
    "steps",
    [
        [reports("a", "warming up"), reports("a", "half way"), reports("a", "done")],
        [reports("a", "warming up"), reports("a", "done"), snapshot(calling("a"), answering("a", "warming up"))],
        [reports("a", "warming up"), reports("a", "done"), snapshot(calling("a"), answering("a", '"done"'))],
        [snapshot(calling("a"), answering("a", "warming up"), answering("a", "done"))],
        [reports("a", "warming up"), snapshot(calling("a"), answering("a", "done"))],
    ],
)
def test_the_last_result_of_a_run_is_shown_and_sent_on(play, steps):
    thread, agent = play(asking_for("a"), [STARTED, *steps, FINISHED], executing())
    thread.submit("approve")
    assert (result_of(thread), thread.warnings) == (("executed", "done"), set())
    kept = [each["text"] for each in thread.rows("tool-calls")[0]["evidence"] if each["kind"] == "earlier_result"]
    assert kept[0] == "warming up"
    thread.say("And?")
    assert [each["content"] for each in agent.requests[2]["messages"] if each["role"] == "tool"] == ["done"]


@pytest.mark.parametrize(
    ("last", "status"),
    [
        (reports("a", "disk full") | {"error": "disk full"}, "failed"),
        (reports("a", "Error: Function failed."), "failed"),
        (reports("a", "The tool call was denied."), "executed"),
        (reports("a", "Permission denied by rules"), "executed"),
    ],
)
def test_a_later_result_can_fail_a_call_and_never_undo_it(play, last, status):
    thread, _ = play(asking_for("a"), [STARTED, reports("a", "warming up"), last, FINISHED])
    thread.submit("approve")
    assert thread.chips == [("a", status)]


@pytest.mark.parametrize("text", [*BLOCKS, *STAND_INS, "Tool execution was cancelled: the user left"])
def test_a_hosts_words_for_a_call_that_it_did_not_run_are_no_execution(play, text):
    unasked, _ = play([STARTED, *proposes("a"), reports("a", text), FINISHED])
    approved, _ = play(asking_for("a"), [STARTED, reports("a", text), FINISHED])
    approved.submit("approve")
    assert unasked.chips == approved.chips == [("a", "unconfirmed")]
    assert approved.needs_attention


@pytest.mark.parametrize("text", [*BLOCKS, *STAND_INS])
def test_and_they_are_expected_after_a_rejection(play, text):
    thread, _ = play(asking_for("a"), [STARTED, reports("a", text), FINISHED])
    thread.submit("reject")
    assert (thread.chips, thread.warnings) == ([("a", "rejected")], set())


@pytest.mark.parametrize(
    "text",
    [
        "Permission denied",
        "3 users were blocked by policy",
        "Order cancelled",
        '{"instance": "i-1", "state": "stopped", "reason": "stop_requested"}',
    ],
)
def test_a_tools_own_words_are_still_its_result(play, text):
    thread, _ = play(asking_for("a"), [STARTED, reports("a", text), FINISHED])
    thread.submit("approve")
    assert result_of(thread) == ("executed", text)


def test_a_stand_in_before_the_pause_leaves_the_call_to_be_decided(play):
    thread, _ = play([STARTED, *proposes("a"), reports("a", STAND_INS[0]), paused(approval("a"))], executing("a"))
    assert (thread.chips, thread.warnings) == ([("a", "waiting")], set())


@pytest.mark.parametrize(
    ("stream", "is_warned"),
    [
        ([*asking_for("a"), *executing()], True),
        ([*asking_for("a"), *executing("a")], True),
        ([*asking_for("a"), *asking_for("b")], True),
        ([STARTED, paused(question()), *executing()], True),
        ([*asking_for("a"), STARTED, paused(approval("a"))], False),
    ],
)
def test_a_pause_that_a_later_run_wipes_is_a_warning(play, stream, is_warned):
    thread, _ = play(stream)
    assert ("pause_wiped" in thread.warnings) == is_warned


def test_a_replayed_question_is_no_wiped_pause(play):
    asked = [STARTED, paused(question())]
    thread, _ = play(asked, executing(), [*asked, *executing(), *executing()])
    thread.submit({"action": "respond", "payload": "that one"})
    thread.say("next")
    assert thread.warnings == set()
