import pytest

from tests.support.streams import STARTED, approval, executing, paused, proposes, run_error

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


def request(target, request_id):
    call = {"call_id": f"call-{target}", "name": "deploy", "arguments": {"target": target}}
    return {"type": "CUSTOM", "name": "function_approval_request", "value": {"id": request_id, "function_call": call}}


@pytest.mark.parametrize("interrupt", [approval("a"), {"id": "ask-a"}, {"id": "call-a"}])
def test_an_interrupt_that_does_not_describe_its_call_takes_it_from_the_request(play, interrupt):
    thread, _ = play([STARTED, request("a", "ask-a"), paused(interrupt)])
    [item] = thread.batch["items"]
    assert (item["kind"], item["tool"], item["arguments"]) == ("approval", "deploy", {"target": "a"})


def test_two_requests_with_one_id_and_different_calls_are_two_items(play):
    thread, _ = play([STARTED, request("a", "ask-b"), request("b", "ask-b"), paused(approval("b"))])
    assert [item["arguments"] for item in thread.batch["items"]] == [{"target": "a"}, {"target": "b"}]
