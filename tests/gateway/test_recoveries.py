"""A client never sees a recovery."""

import threading

import pytest

from tests.support.streams import FINISHED, STARTED, executing, gate, gating, paused, proposes, reports, run_error, says
from tests.support.waiting import eventually

from .chat import results, texts
from .protocol import of_type

ASKS_AGAIN = [STARTED, paused(gate("b"))]
RELEASED = [STARTED, *says("Everything was refused."), FINISHED]
ANEW = [STARTED, *proposes("a", call_id="call-2"), paused(gate("a", "2"))]
RAN = [STARTED, reports("2", "deployed a"), *says("Done."), FINISHED]


def calls(messages):
    return [call["id"] for message in messages for call in message.get("toolCalls", ())]


def assert_one_plain_turn(chat):
    assert (texts(chat.messages), calls(chat.messages)) == (["go", "Done."], ["call-a", "call-b"])
    assert results(chat.messages)[0] == ("call-a", "deployed a")


def test_a_reask_streams_as_one_call_with_one_result(chat_with):
    chat, _ = chat_with(gating("a", "b"), ASKS_AGAIN, RELEASED, ANEW, RAN, executing(), recovery="automatic")
    stream = chat.start("go").held()
    chat.thread.submit("approve", "reject")
    events = stream.result()
    assert [each["toolCallId"] for each in of_type(events, "TOOL_CALL_START")] == ["call-a", "call-b"]
    assert [each["content"] for each in of_type(events, "TOOL_CALL_RESULT") if each["toolCallId"] == "call-a"] == [
        "deployed a"
    ]
    assert not any(words in "".join(stream.lines) for words in ("was refused", "Make exactly", "call-2"))
    assert_one_plain_turn(chat)
    chat.run("thanks")
    assert (texts(chat.messages), len(calls(chat.messages))) == (["go", "Done.", "thanks"], 2)


def test_a_client_that_comes_back_at_any_step_sees_the_call_still_open(chat_with):
    steps = [threading.Event() for _ in range(3)]
    paced = [[*run[:-1], step, run[-1]] for run, step in zip((RELEASED, ANEW, RAN), steps, strict=True)]
    chat, agent = chat_with(gating("a", "b"), ASKS_AGAIN, *paced, hold_seconds=0)
    chat.run("go")
    chat.thread.submit("approve", "reject")
    chat.run()
    assert [call_id for call_id, _ in results(chat.messages)] == ["call-b"]
    chat.admin.ok("POST", f"batches/{chat.thread.batch['id']}/recover/", {})
    streams = []
    for sent, step in enumerate(steps, 3):
        eventually(lambda sent=sent: len(agent.requests) == sent, "the next run")
        streams.append(chat.start().wait_for("MESSAGES_SNAPSHOT"))
        step.set()
    for stream in streams:
        stream.result()
        assert not any(words in "".join(stream.lines) for words in ("was refused", "Make exactly", "call-2"))
        assert_one_plain_turn(chat)


@pytest.mark.parametrize(
    ("code", "replies"), [("NOT_FOUND", [ANEW, RAN]), ("INVALID", [[STARTED, reports("a"), *RAN[2:]]])]
)
def test_a_call_that_people_decide_afresh_is_still_one_call(chat_with, code, replies):
    chat, _ = chat_with(gating("a", "b"), [STARTED, run_error(code=f"APPROVAL_RESUME_{code}")], *replies)
    stream = chat.start("go").held()
    chat.thread.submit("approve", "reject")
    chat.thread.recover()
    chat.thread.submit("approve", "reject")
    assert len(of_type(stream.result(), "TOOL_CALL_START")) == 2
    assert_one_plain_turn(chat)


def test_a_call_that_the_agent_does_not_repeat_ends_as_not_run(chat_with):
    chat, _ = chat_with(gating("a", "b"), ASKS_AGAIN, RELEASED, executing(), recovery="automatic")
    stream = chat.start("go").held()
    chat.thread.submit("approve", "reject")
    stream.result()
    assert results(chat.messages)[0] == ("call-a", "[Approval Console] This call did not run.")


def test_a_client_that_asks_is_told_each_calls_status_and_reason(chat_with):
    chat, _ = chat_with(gating("a", "b"), ASKS_AGAIN, RELEASED, ANEW, RAN, recovery="automatic")
    chat.endpoint += "?calls=true"
    stream = chat.start("go").held()
    chat.thread.submit("approve", {"action": "reject", "reason": "Frozen"})
    told = [each["value"] for each in of_type(stream.result(), "CUSTOM") if each["name"] == "approval_console:calls"]
    assert [[(call["toolCallId"], call["status"], call["reason"]) for call in told[at]] for at in (0, -1)] == [
        [("call-a", "waiting", ""), ("call-b", "waiting", "")],
        [("call-a", "executed", ""), ("call-b", "rejected", "Frozen")],
    ]
