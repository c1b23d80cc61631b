"""Frameworks that no pinned release stands for, and streams that only look like a known framework's."""

import json

import pytest

from approvals.agui.protocol.dialects import named
from tests.gateway.chat import Chat
from tests.support.streams import FINISHED, STARTED, approval, asking_for, paused, proposes, reports, run_error, says


def signal(value):
    return {"type": "CUSTOM", "name": "on_interrupt", "value": value}


def test_on_interrupt_alone_is_a_question_from_an_unknown_framework(play):
    thread, _ = play([STARTED, *proposes("a"), signal({"ask": "May I?"}), FINISHED])
    assert (thread.batch["dialect"], [item["kind"] for item in thread.batch["items"]]) == ("standard", ["question"])


def test_langchains_typescript_middleware_is_answered_in_its_own_spelling(play):
    value = {
        "actionRequests": [{"name": "deploy", "args": {"target": target}} for target in "ab"],
        "reviewConfigs": [{"actionName": "deploy", "allowedDecisions": ["approve", "edit"]}],
    }
    asks = signal(json.dumps(value)) | {"rawEvent": {"id": "pause"}}
    thread, agent = play([STARTED, *proposes("a"), *proposes("b"), asks, FINISHED], [STARTED, FINISHED])
    assert "reject" not in thread.batch["items"][0]["actions"]
    thread.submit("approve", {"action": "approve", "edited_arguments": {"target": "z"}})
    assert agent.requests[1]["resume"][0]["payload"]["pause"]["decisions"] == [
        {"type": "approve"},
        {"type": "edit", "editedAction": {"name": "deploy", "args": {"target": "z"}}},
    ]


@pytest.mark.parametrize("text", ["Tool call invocation rejected.", "Tool call invocation rejected. Not on a Friday"])
def test_dotnets_refusal_is_no_result(play, text):
    thread, _ = play(asking_for("a", "b"), [STARTED, reports("a", text), reports("b", text), FINISHED])
    thread.submit("reject", "approve")
    assert (thread.chips, thread.warnings) == ([("a", "rejected"), ("b", "unconfirmed")], {"approval_unconfirmed"})


def test_an_older_mastra_adapters_event_shows_the_call(play):
    details = {"type": "mastra_suspend", "runId": "run", "toolCallId": "call-a", "toolName": "deploy"}
    thread, _ = play([STARTED, signal(json.dumps(details | {"args": {"target": "a"}})), FINISHED])
    [item] = thread.batch["items"]
    assert (thread.batch["dialect"], item["tool"], item["arguments"]) == ("mastra", "deploy", {"target": "a"})


def test_no_cancel_reaches_crewai_even_when_an_admin_has_chosen_the_standard_dialect(play):
    interrupt = {"id": "flow", "reason": "crewai:human_feedback", "metadata": {"crewai": {}}}
    thread, agent = play([STARTED, *proposes("a"), paused(interrupt)], dialect="standard")
    assert thread.submit("cancel")["status"] == "blocked"
    assert len(agent.requests) == 1


def test_an_unknown_agent_that_forgets_its_pause_may_have_run_an_earlier_approval(play):
    first = [STARTED, *proposes("a"), *proposes("b"), paused(approval("a"))]
    lost = [STARTED, run_error(code="AGUI_CREWAI_NO_PENDING_FEEDBACK")]
    thread, _ = play(first, [STARTED, paused(approval("b"))], lost)
    thread.submit("approve")
    thread.submit("approve")
    assert thread.chips == [("a", "unconfirmed"), ("b", "not_run")]


def test_a_new_address_is_not_taken_for_the_old_framework(play):
    thread, agent = play(asking_for("a"))
    path = f"agents/{thread.rested()['agent']}/"
    assert thread.client.ok("PATCH", path, {"name": "Renamed"})["last_dialect"] == "standard"
    assert thread.client.ok("PATCH", path, {"url": f"{agent.url}other"})["last_dialect"] == ""


def test_an_agent_that_asks_outside_the_protocol_is_sent_no_cancel(play):
    thread, agent = play([STARTED, signal("Deploy?"), FINISHED])
    assert thread.submit("cancel")["status"] == "blocked"
    assert len(agent.requests) == 1


FEEDBACK = {
    "id": "flow",
    "reason": "crewai:human_feedback",
    "responseSchema": {"type": "string", "enum": ["approved", "rejected"]},
    "metadata": {"crewai": {"output": "The draft"}},
}


def test_a_crewai_pause_about_a_draft_is_tied_to_no_earlier_call_and_can_be_cancelled(play):
    thread, agent = play([STARTED, *proposes("a"), *says("The draft"), paused(FEEDBACK)], [STARTED, FINISHED])
    assert [(item["tool"], item["facts"]) for item in thread.batch["items"]] == [(None, "The draft")]
    thread.submit("cancel")
    assert (agent.requests[1]["resume"][0]["payload"], thread.chips) == ("rejected", [("a", "unconfirmed")])


def test_a_crewai_pause_is_not_about_a_clients_tool(console, scripted):
    agent = scripted([STARTED, *proposes("a"), *proposes("b", name="chart"), paused(FEEDBACK)])
    chat = Chat(console, agent.url, hold_seconds=0)
    chat.run("go", tools=[{"name": "chart", "description": "Draws."}])
    assert [item["tool"] for item in chat.thread.batch["items"]] == ["deploy"]


def test_agnos_request_for_input_is_a_question_that_no_cancel_is_sent_for(play):
    words = says("I have tools to execute, but I need user input.")
    thread, agent = play([STARTED, *words, *proposes("a"), *proposes("b", name="transfer"), FINISHED])
    assert [item["kind"] for item in thread.batch["items"]] == ["approval", "question"]
    assert thread.submit("reject", "cancel")["status"] == "blocked"
    assert len(agent.requests) == 1


@pytest.mark.parametrize("text", ['{"values": {"amount": 9}}', 'so {"selections": {"a": []}}', '{"accepted": true}'])
def test_a_clients_result_that_agno_would_take_for_an_answer_is_wrapped_and_keeps_its_image(text):
    image = {"type": "image", "source": {"type": "url", "value": "chart.png"}}
    wrapped, kept = named("agno").client_result([{"type": "text", "text": text}, image])
    assert (list(json.loads(wrapped["text"])), kept) == (["result"], image)
    assert named("agno").client_result('{"values": [1, 2]}') == '{"values": [1, 2]}'


def test_mastras_result_with_an_empty_error_is_no_failure():
    assert named("mastra").meaning('{"error": null}') is None


def test_a_dialect_that_an_admin_set_is_not_recorded_as_recognised(play):
    thread, _ = play(asking_for("a"), dialect="mastra")
    assert thread.client.get(f"agents/{thread.rested()['agent']}/")["last_dialect"] == ""
