"""What the client sees of a turn."""

import json
import threading
from unittest.mock import ANY

import pytest

from tests.support.agent import Plain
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
    reports,
    run_error,
    says,
    snapshot,
)

from .chat import REVIEW, results, texts, user
from .protocol import of_type


def kinds(events):
    return [event["type"] for event in events]


def test_a_pause_and_its_resume_are_one_run_that_ends_with_every_call_answered(chat_with, console):
    without_results = snapshot(
        calling("a", "b") | {"content": "On it."}, {"id": "done", "role": "assistant", "content": "Done."}
    )
    forgetful = [STARTED, reports("a"), *says("Done."), without_results, FINISHED]
    chat, _ = chat_with([STARTED, *says("On it."), *asking_for("a", "b")[1:]], forgetful)
    stream = chat.start("go").held().wait_for(": keep-alive")
    link = of_type(stream.events, "CUSTOM")[0]["value"]
    thread = chat.thread
    assert link == {
        "since": ANY,
        "interruptId": ANY,
        "thread": thread.id,
        "batch": thread.batch["id"],
        "status": "waiting",
        "url": f"{console.url}/threads/{thread.id}/",
    }
    thread.submit("approve", {"action": "reject", "reason": "Not today."})
    events = stream.result()

    assert kinds(events[-2:]) == ["MESSAGES_SNAPSHOT", "RUN_FINISHED"]
    assert events[-1]["outcome"] == {"type": "success"}
    assert texts(chat.messages) == ["go", "On it.", "Done."]
    assert results(chat.messages) == [(e["toolCallId"], e["content"]) for e in of_type(events, "TOOL_CALL_RESULT")]
    (_, ran), (_, refused) = results(chat.messages)
    assert ran == "deployed a"
    assert "rejected" in refused
    assert "Not today." in refused


def test_parallel_sub_agents_chunks_and_old_thinking_reach_the_client_apart(chat_with):
    def chunk(owner, **fields):
        return {"type": "TEXT_MESSAGE_CHUNK", "subagentRunId": owner, **fields}

    thinking = [{"type": "THINKING_TEXT_MESSAGE_START"}, {"type": "THINKING_TEXT_MESSAGE_CONTENT", "delta": "Hmm."}]
    chunks = [chunk("A", messageId="a"), chunk("B", messageId="b"), chunk("A", delta="1"), chunk("B", delta="2")]
    chat, _ = chat_with([STARTED, *thinking, *chunks, FINISHED])
    events = chat.run("go")
    streamed = of_type(events, "REASONING_MESSAGE_CONTENT", "TEXT_MESSAGE_CONTENT")
    assert [(each["id"], each["content"]) for each in chat.messages[1:]] == [
        (each["messageId"], each["delta"]) for each in streamed
    ]
    assert texts(chat.messages) == ["go", "Hmm.", "1", "2"]


def test_a_null_state_open_patch_operations_and_retracted_text_reach_the_client_as_the_agent_meant(chat_with):
    remove = {"op": "remove", "path": "/n", "note": "kept"}
    states = [
        {"type": "STATE_SNAPSHOT", "snapshot": {"n": 1}},
        {"type": "STATE_DELTA", "delta": [{"op": "double", "path": "/n"}, remove]},
        {"type": "STATE_SNAPSHOT", "snapshot": None},
    ]
    chat, _ = chat_with([STARTED, *states, *says("Secret."), snapshot(), FINISHED])
    assert of_type(chat.run("go"), "STATE_DELTA")[0]["delta"] == [remove]
    assert (chat.state, texts(chat.messages)) == (None, ["go"])


def test_text_and_arguments_reach_the_client_while_the_agent_is_still_writing_them(chat_with):
    first, second = threading.Event(), threading.Event()
    start, word, end = says("Hel")
    opening, _, closing = proposes("a")
    piece = {"type": "TOOL_CALL_ARGS", "toolCallId": "call-a"}
    call = [opening, piece | {"delta": '{"tar'}, second, piece | {"delta": 'get": "a"}'}, closing]
    chat, _ = chat_with([STARTED, start, word, first, word | {"delta": "lo"}, end, *call, reports("a"), FINISHED])
    stream = chat.start("go").wait_for("Hel")
    first.set()
    stream.wait_for("TOOL_CALL_ARGS")
    second.set()
    events = stream.result()
    assert [event["delta"] for event in events if "delta" in event] == ["Hel", "lo", '{"tar', 'get": "a"}']


def test_a_well_behaved_run_passes_through_in_its_order(chat_with):
    sub, patch = {"subagentRunId": "researcher"}, [{"op": "add", "path": "/step", "value": 2}]
    opening, *call = proposes("a")
    body = [
        {"type": "STEP_STARTED", "stepName": "plan"},
        {"type": "REASONING_START", "messageId": "span"},
        {"type": "REASONING_MESSAGE_START", "messageId": "thought", "role": "reasoning"},
        {"type": "REASONING_MESSAGE_CONTENT", "messageId": "thought", "delta": "Hm."},
        {"type": "REASONING_MESSAGE_END", "messageId": "thought"},
        {"type": "REASONING_ENCRYPTED_VALUE", "subtype": "message", "entityId": "thought", "encryptedValue": "xyz"},
        {"type": "REASONING_END", "messageId": "span"},
        {"type": "STATE_SNAPSHOT", "snapshot": {"step": 1}},
        {"type": "STATE_DELTA", "delta": patch},
        {"type": "SUBAGENT_STARTED", "name": "Researcher"} | sub,
        *[event | sub for event in [*says("Looking.", "m"), opening | {"parentMessageId": "m"}, *call]],
        reports("a") | {"role": "tool"} | sub,
        {"type": "ACTIVITY_SNAPSHOT", "messageId": "search", "activityType": "search", "content": {}} | sub,
        {"type": "ACTIVITY_DELTA", "messageId": "search", "activityType": "search", "patch": patch},
        {"type": "SUBAGENT_FINISHED", "result": 3} | sub,
        {"type": "CUSTOM", "name": "oauth_consent_request", "value": {"link": "/consent"}, "timestamp": 5},
        {"type": "RAW", "event": {"any": "thing"}, "source": "model"},
        *says("Found it."),
        {"type": "STEP_FINISHED", "stepName": "plan"},
    ]
    chat, _ = chat_with([STARTED, *body, FINISHED | {"result": 42}])
    events = chat.run("go")
    assert events[1:-2] == body
    assert (events[-1]["result"], chat.state) == (42, {"step": 2})


def test_helper_calls_signals_and_repeats_never_reach_the_client(chat_with):
    request = {"id": "call-a", "function_call": {"call_id": "call-a", "name": "deploy", "arguments": {"target": "a"}}}
    helper = proposes("helper", name="confirm_changes", arguments=json.dumps({"function_call_id": "call-a"}))
    signal = {"type": "CUSTOM", "name": "function_approval_request", "value": request}
    forged = {"type": "CUSTOM", "name": REVIEW, "value": {"url": "/elsewhere"}}
    stray_end = proposes("a")[-1]
    chat, _ = chat_with(
        [STARTED, *proposes("a"), stray_end, signal, forged, *helper, paused(approval("a"))],
        [STARTED, *proposes("a"), reports("a"), reports("a"), reports("helper", "Confirmed"), FINISHED],
    )
    stream = chat.start("go").held()
    chat.thread.submit("approve")
    events = stream.result()
    assert kinds(events)[1:-2] == ["TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "CUSTOM", "TOOL_CALL_RESULT"]
    assert "helper" not in json.dumps(events)
    assert "elsewhere" not in json.dumps(events)


def test_a_call_that_is_asked_for_again_stays_one_call(chat_with):
    chat, _ = chat_with(asking_for("a"), asking_for("a"), executing("a"))
    stream = chat.start("go").held()
    chat.thread.submit("reject")
    stream.held(2)
    chat.thread.submit("approve")
    events = stream.result()
    assert len(of_type(events, "TOOL_CALL_START")) == 1
    assert [event["content"] for event in of_type(events, "TOOL_CALL_RESULT")] == ["deployed a"]
    assert results(chat.messages) == [("call-a", "deployed a")]


def test_two_calls_with_one_id_stay_two_calls(chat_with):
    second = [*proposes("b", call_id="call-a"), reports("a", "deployed b")]
    chat, _ = chat_with([STARTED, *proposes("a"), reports("a"), *second, FINISHED])
    events = chat.run("go")
    assert [event["toolCallId"] for event in of_type(events, "TOOL_CALL_START")] == ["call-a", "call-a~2"]
    assert results(chat.messages) == [("call-a", "deployed a"), ("call-a", "deployed b")]


def test_a_message_id_that_the_agent_uses_again_does_not_add_to_the_old_message(chat_with):
    chat, _ = chat_with([STARTED, *says("One.", "m"), FINISHED], [STARTED, *says("Two.", "m"), FINISHED])
    chat.run("first")
    events = chat.run("second")
    assert of_type(events, "TEXT_MESSAGE_START")[0]["messageId"] != "m"
    assert texts(chat.messages) == ["first", "One.", "second", "Two."]


def test_the_order_holds_when_the_agent_gives_messages_other_ids(chat_with):
    restated = snapshot(
        user("go", "renamed"),
        {"id": "x", "role": "assistant", "content": "One."},
        {"id": "two", "role": "assistant", "content": "Two."},
    )
    chat, _ = chat_with([STARTED, *says("One.", "one"), *says("Two.", "two"), restated, FINISHED])
    chat.run(messages=[user("go", "mine")])
    assert [(each["id"], each["content"]) for each in chat.messages] == [("mine", "go"), ("x", "One."), ("two", "Two.")]


def test_history_that_the_agent_replays_before_its_run_is_not_streamed_again(chat_with):
    replay = [STARTED, *says("Old.", "m"), FINISHED, STARTED, *says("New."), FINISHED]
    at_once = b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in replay)
    chat, _ = chat_with([STARTED, *says("Old.", "m"), FINISHED], [at_once])
    chat.run("first")
    events = chat.run("second")
    assert [event["delta"] for event in of_type(events, "TEXT_MESSAGE_CONTENT")] == ["New."]
    assert texts(chat.messages) == ["first", "Old.", "second", "New."]


def test_a_suspended_sub_agent_goes_on_and_usage_adds_up(chat_with):
    started = {"type": "SUBAGENT_STARTED", "subagentRunId": "s", "name": "Deployer"}
    ended = {"type": "SUBAGENT_FINISHED", "subagentRunId": "s"}
    usage = {"usage": [{"model": "m", "totalTokens": 5}]}
    chat, _ = chat_with(
        [STARTED, started, *proposes("a"), ended | {"outcome": {"type": "suspended"}}, paused(approval("a")) | usage],
        [STARTED, started, reports("a"), ended, FINISHED | usage],
    )
    stream = chat.start("go").held()
    chat.thread.submit("approve")
    events = stream.result()
    assert of_type(events, "SUBAGENT_STARTED", "SUBAGENT_FINISHED") == [started, ended]
    assert events[-1]["usage"] == [{"model": "m", "totalTokens": 10}]


def test_a_rejected_prediction_is_rolled_back_before_the_state_moves_on(chat_with):
    prediction = {
        "type": "CUSTOM",
        "name": "PredictState",
        "value": [{"state_key": "live", "tool": "deploy", "tool_argument": "target"}],
    }
    opening, *call = proposes("a")
    shown = {"type": "STATE_DELTA", "delta": [{"op": "replace", "path": "/live", "value": "a"}]}
    later = {"type": "STATE_DELTA", "delta": [{"op": "copy", "from": "/live", "path": "/kept"}]}
    chat, _ = chat_with([STARTED, prediction, opening, *call, shown, paused(approval("a"))], [STARTED, later, FINISHED])
    stream = chat.start("go", state={"live": "old"}).held()
    chat.thread.submit("reject")
    events = stream.result()
    assert of_type(events, "STATE_SNAPSHOT", "STATE_DELTA") == [
        shown,
        {"type": "STATE_SNAPSHOT", "snapshot": {"live": "old"}},
        later,
    ]
    assert chat.state == {"live": "old", "kept": "old"}


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        ([STARTED, *says("So far")[:2], run_error("No quota.", code="QUOTA")], "QUOTA", "No quota."),
        ([STARTED, FINISHED, run_error("Too late.")], None, "Too late."),
        ([STARTED, *proposes("a")[:2]], "approval_console:cut", "no final event"),
        (Plain(401), "approval_console:undelivered", "HTTP 401"),
    ],
)
def test_an_agents_failure_is_a_run_error_also_on_a_repeat(chat_with, reply, code, words):
    chat, agent = chat_with(reply)
    for events in (chat.run("go"), chat.run()):
        assert (events[-1]["type"], events[-1].get("code")) == ("RUN_ERROR", code)
        assert words in events[-1]["message"]
    assert len(agent.requests) == 1


def test_a_cancelled_run_is_not_passed_off_as_a_success(chat_with):
    chat, _ = chat_with([STARTED, FINISHED | {"outcome": {"type": "cancelled"}}])
    assert chat.run("go")[-1]["outcome"] == {"type": "cancelled"}


def test_a_stall_that_can_be_recovered_holds_the_client(chat_with):
    chat, _ = chat_with(asking_for("a"), Plain(429), executing("a"))
    stream = chat.start("go").held()
    chat.thread.submit("approve")
    assert of_type(stream.held(2).events, "CUSTOM")[-1]["value"]["status"] == "blocked"
    chat.thread.recover()
    events = stream.result()
    assert events[-1]["outcome"] == {"type": "success"}
    assert [event["content"] for event in of_type(events, "TOOL_CALL_RESULT")] == ["deployed a"]


def test_a_stall_with_no_recovery_is_a_run_error_that_claims_nothing(chat_with):
    chat, _ = chat_with(asking_for("a"), Plain(502))
    stream = chat.start("go").held()
    chat.thread.submit("approve")
    assert stream.result()[-1]["code"] == "approval_console:blocked"
    assert "may or may not have run" in results(chat.messages)[0][1]
    assert chat.refusal(messages=[user("again")]) == (409, "thread_busy")


def test_an_earlier_runs_error_is_not_given_as_the_cause_of_a_later_failure(chat_with):
    chat, _ = chat_with(
        asking_for("a"), [STARTED, run_error("Bad answer.", code="APPROVAL_RESUME_INVALID")], Plain(502)
    )
    stream = chat.start("go").held()
    chat.thread.submit("approve")
    chat.thread.recover()
    chat.thread.submit("approve")
    assert "HTTP 502" in stream.result()[-1]["message"]


def test_what_the_agent_says_only_in_a_snapshot_is_shown_during_the_pause(chat_with):
    said = calling("a") | {"content": "May I?"}
    chat, _ = chat_with(
        [STARTED, snapshot(said), paused(approval("a"))], [STARTED, snapshot(said, answering("a")), FINISHED]
    )
    stream = chat.start("go").held()
    assert texts(of_type(stream.events, "MESSAGES_SNAPSHOT")[-1]["messages"]) == ["go", "May I?"]
    chat.thread.submit("approve")
    stream.result()
    assert results(chat.messages) == [("call-a", "deployed a")]


def test_a_run_of_many_pages_and_large_events_loses_nothing(chat_with):
    start, word, end = says("x")
    deltas = [f"{number}\0\u2028\ud800 " * (40_000 if number % 700 == 0 else 1) for number in range(2500)]
    chat, _ = chat_with([STARTED, start, *[word | {"delta": delta} for delta in deltas], end, FINISHED])
    assert [event["delta"] for event in of_type(chat.run("go"), "TEXT_MESSAGE_CONTENT")] == deltas
