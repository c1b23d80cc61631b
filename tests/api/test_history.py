"""The history and the state that the console sends back."""

from ag_ui.core import RunAgentInput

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
    says,
    snapshot,
)


def next_history(thread, agent):
    agent.replies.append(executing())
    thread.say("next")
    RunAgentInput.model_validate(agent.requests[-1])
    return agent.requests[-1]["messages"][:-1]


def test_the_snapshots_ids_are_kept_and_what_it_forgot_is_put_back(play):
    user = {"id": "their-user", "role": "user", "content": "go"}
    forgetful = snapshot(
        user, calling("a", message_id="their-calls"), {"id": "bye", "role": "assistant", "content": "Done."}
    )
    thread, agent = play(asking_for("a", "b"), [STARTED, reports("a"), *says("Done."), forgetful, FINISHED])
    thread.submit("approve", {"action": "reject", "reason": "Not b."})
    history = next_history(thread, agent)
    assert [message.get("toolCallId", message["id"]) for message in history] == [
        "their-user",
        "their-calls",
        "call-a",
        "call-b",
        "bye",
    ]
    assert (history[2]["content"], history[3]["content"].endswith("Reason: Not b.")) == ("deployed a", True)
    assert "resume" not in agent.requests[-1]


def test_helper_calls_echoes_and_repeats_are_left_out(play):
    guard = '{"function_name": "deploy", "function_call_id": "call-a"}'
    helper = {"id": "call-h", "type": "function", "function": {"name": "confirm_changes", "arguments": guard}}
    both = calling("a") | {"toolCalls": [*calling("a")["toolCalls"], helper]}
    noisy = snapshot(both, answering("h", '{"accepted": true}'), answering("a"), answering("a"), both)
    asking = [STARTED, *proposes("a"), *proposes("h", name="confirm_changes", arguments=guard), paused(approval("h"))]
    thread, agent = play(asking, [STARTED, noisy, FINISHED])
    assert [(item["tool"], item["arguments"]) for item in thread.batch["items"]] == [("deploy", {"target": "a"})]
    thread.submit("approve")
    assert thread.chips == [("a", "executed")]
    assert next_history(thread, agent)[1:] == [calling("a"), answering("a")]


def test_a_real_tool_may_have_a_helpers_name(play):
    thread, _ = play([STARTED, *proposes("a", name="request_info"), reports("a"), FINISHED])
    assert thread.chips == [("a", "executed")]


def test_texts_that_a_snapshot_joins_are_not_repeated(play):
    joined = snapshot({"id": "m1", "role": "assistant", "content": "One. Two."})
    thread, agent = play([STARTED, *says("One. ", "m1"), *says("Two.", "m2"), joined, FINISHED])
    assert [message["content"] for message in next_history(thread, agent)] == ["go", "One. Two."]


def test_reasoning_and_its_signature_go_back_to_the_agent(play):
    thinking = [
        {"type": "REASONING_MESSAGE_CONTENT", "messageId": "r", "delta": "Hmm."},
        {"type": "REASONING_ENCRYPTED_VALUE", "subtype": "message", "entityId": "r", "encryptedValue": "sealed"},
    ]
    thread, agent = play([STARTED, *thinking, *says("Hi."), FINISHED])
    assert next_history(thread, agent)[1] == {
        "id": "r",
        "role": "reasoning",
        "content": "Hmm.",
        "encryptedValue": "sealed",
    }


def test_the_state_follows_snapshots_and_the_deltas_that_apply(play):
    def delta(*operations):
        return {"type": "STATE_DELTA", "delta": list(operations)}

    add, broken = {"op": "add", "path": "/list/-", "value": 2}, {"op": "remove", "path": "/missing"}
    state = {"type": "STATE_SNAPSHOT", "snapshot": {"list": [1]}}
    thread, agent = play([STARTED, state, delta(add), delta(add, broken), FINISHED])
    next_history(thread, agent)
    assert agent.requests[-1]["state"] == {"list": [1, 2]}


def test_a_replayed_run_does_not_swallow_a_message_that_is_said_twice(play):
    thread, agent = play(executing(), [*executing(), *executing()])
    thread.say("go")
    assert [message["content"] for message in next_history(thread, agent)] == ["go", "go"]


def test_a_sub_agents_words_stay_its_own(play):
    start, *rest = says("Found it.", "m")
    thread, agent = play([STARTED, start | {"name": "scout", "subagentRunId": "s1"}, *rest, FINISHED])
    assert next_history(thread, agent)[1].items() >= {"name": "scout", "subagentRunId": "s1"}.items()
