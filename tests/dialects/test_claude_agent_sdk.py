"""The Claude Agent SDK's adapter, in streams that were seen from 0.2.3. The real one is in tests/interop/."""

import json

from tests.support.streams import FINISHED, STARTED, executing, paused, proposes, reports

NOT_THE_FIRST = (
    "A PreToolUse hook deferred this call, but another call from the same response is already waiting. "
    "This call did not run. Make it again after that one finishes."
)
DETAILS = {"source": "claude-sdk-deferred", "toolName": "deploy", "input": {"target": "a"}}
DEFERRED = paused({"id": "call-a", "toolCallId": "call-a", "reason": "tool_approval", "metadata": DETAILS})
ASKING = [STARTED, *proposes("a"), DEFERRED]


def error(target, text):
    return reports(target, json.dumps({"error": True, "content": text}))


def test_a_call_that_was_not_the_first_did_not_run_and_no_resume_ends_with_its_note(play):
    run = [STARTED, *proposes("a"), *proposes("b"), error("b", NOT_THE_FIRST), DEFERRED]
    thread, agent = play(run, [STARTED, error("a", "It broke."), FINISHED])
    assert thread.chips == [("a", "waiting"), ("b", "not_run")]
    thread.submit("approve")
    assert agent.requests[1]["resume"][0]["payload"] == {"behavior": "allow"}
    assert agent.requests[1]["messages"][-1]["role"] == "assistant"
    assert thread.chips == [("a", "failed"), ("b", "not_run")]


def test_the_same_words_from_an_unknown_framework_prove_nothing(play):
    thread, _ = play([STARTED, *proposes("b"), error("b", NOT_THE_FIRST), FINISHED])
    assert thread.chips == [("b", "unconfirmed")]


def test_a_call_that_is_asked_about_again_has_no_tool_message_in_the_resume(play):
    thread, agent = play(ASKING, [STARTED, DEFERRED], executing("a"))
    thread.submit("reject")
    thread.submit("approve")
    assert "tool" not in [message["role"] for message in agent.requests[2]["messages"]]


def test_an_agents_own_templates_are_still_sent(play):
    templates = {"approve": {"behavior": "allow"}, "reject": {"behavior": "deny", "message": "No: {{reason}}"}}
    thread, agent = play(ASKING, [STARTED, FINISHED], answer_templates=templates)
    thread.submit({"action": "reject", "reason": "too late"})
    assert agent.requests[1]["resume"][0]["payload"] == {"behavior": "deny", "message": "No: too late"}
