"""`myproject` for OpenAI's Agents SDK. The model deploys to staging, and then repeats what the tool told it."""

from agents import set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from shipping import ship

__all__ = ["model", "ship"]


def repeat_the_result(call):
    return [assistant_message(f"The model read: {call.input[-1]['output']}")]


set_tracing_disabled(True)
model = ScriptedModel(
    [[function_call("deploy", {"target": "staging"}, call_id="call_1")], ModelStep.respond(repeat_the_result)]
)
