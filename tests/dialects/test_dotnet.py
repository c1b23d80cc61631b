"""Agent Framework on .NET. No release is run, so the streams have the shapes that `AGUI.Server`'s source writes."""

import pytest

from tests.support.streams import FINISHED, STARTED, approval, paused, proposes, question, reports


def request_for(target):
    return approval(target, id=f"ficc_call-{target}", message="Approval required for tool call: deploy")


def asking(*targets, arguments=None):
    calls = [event for target in targets for event in proposes(target, arguments=arguments)]
    return [STARTED, *calls, paused(*map(request_for, targets))]


def echo(target, *, approved):
    call = {"callId": f"call-{target}", "name": "deploy", "arguments": {"target": target}}
    return {"approved": approved, "toolCall": call}


def payloads(agent):
    return [entry.get("payload") for entry in agent.requests[1]["resume"]]


def test_the_first_answer_echoes_each_call_and_a_cancel_goes_as_a_rejection(play):
    refusals = [reports(target, "Tool call invocation rejected.") for target in "bc"]
    thread, agent = play(asking("a", "b", "c"), [STARTED, *refusals, reports("a", '"deployed a"'), FINISHED])
    assert thread.batch["dialect"] == "agent-framework-dotnet"
    thread.submit("approve", {"action": "reject", "reason": "Not b."}, "cancel")
    assert payloads(agent) == [echo("a", approved=True), echo("b", approved=False), echo("c", approved=False)]
    assert (thread.chips, thread.findings) == ([("a", "executed"), ("b", "rejected"), ("c", "cancelled")], set())


def test_a_tool_that_throws_has_failed(play):
    thread, _ = play(asking("a"), [STARTED, reports("a", "Error: Function failed."), FINISHED])
    thread.submit("approve")
    assert thread.chips == [("a", "failed")]


def test_no_edit_is_taken(play):
    thread, _ = play(asking("a"))
    edit = {"action": "approve", "edited_arguments": {"target": "z"}}
    assert thread.client.refusal(*thread.submission(edit)) == (400, "not_editable")


def test_an_agents_own_templates_are_still_sent(play):
    call = {"callId": "{{call_id}}", "name": "{{tool}}", "arguments": "{{arguments}}"}
    templates = {
        "approve": {"approved": True, "toolCall": call, "own": 1},
        "reject": {"approved": False, "toolCall": call},
    }
    thread, agent = play(asking("a", "b"), [STARTED, reports("a"), FINISHED], answer_templates=templates)
    thread.submit("approve", "reject")
    assert payloads(agent) == [echo("a", approved=True) | {"own": 1}, echo("b", approved=False)]


@pytest.mark.parametrize(("arguments", "vote"), [("null", "approve"), ('{"target": ', "reject")])
def test_missing_arguments_are_echoed_as_null(play, arguments, vote):
    thread, agent = play(asking("a", arguments=arguments), [STARTED, FINISHED])
    thread.submit(vote)
    assert payloads(agent)[0]["toolCall"]["arguments"] is None


def test_no_approval_is_sent_with_arguments_that_the_server_could_not_read(play):
    thread, agent = play(asking("a", arguments="[1]"))
    assert thread.submit("approve")["status"] == "blocked"
    assert len(agent.requests) == 1


def test_a_question_beside_an_approval_gets_its_answer_alone(play):
    run = [STARTED, *proposes("a"), paused(request_for("a"), question({"type": "string"}))]
    thread, agent = play(run, [STARTED, reports("a"), FINISHED])
    thread.submit("approve", {"action": "respond", "payload": "blue"})
    assert payloads(agent) == [echo("a", approved=True), "blue"]
