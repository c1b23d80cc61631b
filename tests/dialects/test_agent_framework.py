import pytest

from tests.support.streams import STARTED, executing, paused, proposes, run_error

FLAG = {"type": "boolean"}
CURRENT = {"approved": FLAG, "accepted": FLAG, "editedArgs": {"type": "object"}}


def asking(properties, required=None, arguments=None, **details):
    call = {"call_id": "call-a", "name": "deploy", "arguments": arguments or {"target": "a"}}
    schema = {"properties": properties} | ({"required": required} if required else {})
    interrupt = {"id": "ask", "reason": "tool_call", "toolCallId": "call-a", "responseSchema": schema}
    return [STARTED, paused(interrupt | {"metadata": {"agent_framework": {"function_call": call, **details}}})]


@pytest.mark.parametrize(
    ("run", "payload"),
    [
        (asking(CURRENT | {"reason": {"type": "string"}}), {"approved": True}),
        (asking({"accepted": FLAG, "approved": FLAG}, required=["accepted"]), {"accepted": True}),
    ],
)
def test_a_tools_argument_in_the_schema_is_never_filled_in_for_the_reviewer(play, run, payload):
    thread, agent = play(run, executing("a"))
    thread.submit({"action": "approve", "reason": "Looks fine"})
    assert agent.requests[-1]["resume"][0]["payload"] == payload


def test_only_the_steps_of_a_confirmation_can_be_edited(play):
    plan = {"title": "Plan", "steps": [{"description": "a", "status": "enabled"}]}
    schema = {"accepted": FLAG, "steps": {"type": "array"}}
    thread, _ = play(asking(schema, ["accepted"], plan, confirmation_tool_call_id="ask"))
    retitled = {"action": "approve", "edited_arguments": plan | {"title": "Other"}}
    assert thread.client.refusal(*thread.submission(retitled))[0] == 400
    assert thread.vote(0, "approve", edited_arguments=plan | {"steps": []})["decision"]


@pytest.mark.parametrize(("before", "chip"), [([], "not_run"), (proposes("k", name="lookup"), "unconfirmed")])
def test_a_workflow_has_forgotten_only_if_it_fails_before_doing_anything(play, before, chip):
    failure = run_error("Workflow execution failed.", code="RuntimeError")
    thread, _ = play(asking(CURRENT, request_id="ask"), [STARTED, *before, failure])
    thread.submit("approve")
    assert thread.chips[0] == ("a", chip)
