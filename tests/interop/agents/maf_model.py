"""The tools and scripted models of the Microsoft Agent Framework hosts."""

import json
from uuid import uuid4

from agent_framework import BaseChatClient, ChatResponse, ChatResponseUpdate, Content, tool
from agent_framework._tools import FunctionInvocationLayer
from agent_framework._types import ResponseStream
from script import execute, plan


@tool(approval_mode="always_require")
def deploy(target: str, reason: str = "") -> str:
    """Deploy to a target."""
    return execute(f"{target}:{reason}" if reason else target)


@tool
def lookup(key: str) -> str:
    """Read a value."""
    return f"value of {key}"


def requested_calls(messages):
    text = messages[-1].text if messages and messages[-1].role == "user" else ""
    return [
        Content.from_function_call(call_id=call_id, name=name, arguments=arguments)
        for call_id, name, arguments in plan(text or "", [message.to_dict() for message in messages])
    ]


class ScriptedModel(FunctionInvocationLayer, BaseChatClient):
    def reply(self, messages):
        return requested_calls(messages) or [Content.from_text("done")]

    def _inner_get_response(self, *, messages, **_):
        async def updates():
            yield ChatResponseUpdate(role="assistant", contents=self.reply(messages))

        return ResponseStream(updates(), finalizer=ChatResponse.from_updates)


class HostedRuntime(ScriptedModel):
    """Stands in for a hosted service: it executes a call only when sent its approval."""

    def __init__(self):
        super().__init__()
        self.waiting = {}

    def reply(self, messages):
        contents = []
        for call in requested_calls(messages):
            call.additional_properties["server_label"] = "remote"  # how older releases mark a hosted call
            call.hosted, call.server_name = True, "remote"
            self.waiting[call.call_id] = next(iter(call.parse_arguments().values()))
            contents.append(Content.from_function_approval_request(id=call.call_id, function_call=call))
        if contents:
            return contents
        for answer in (c for m in messages for c in m.contents if c.type == "function_approval_response"):
            target = self.waiting.pop(answer.function_call.call_id, None)
            if target is not None and answer.approved:
                new_id = f"mcp_{uuid4().hex[:8]}"  # the Responses API gives the execution an id of its own
                arguments = json.dumps({"target": target})
                contents += [
                    Content.from_mcp_server_tool_call(new_id, "deploy", server_name="remote", arguments=arguments),
                    Content.from_mcp_server_tool_result(new_id, output=execute(target)),
                ]
        return [*contents, Content.from_text("done")]


class FailingModel(ScriptedModel):
    """Is unavailable just when it is given a tool's result."""

    def reply(self, messages):
        if any(content.type == "function_result" for content in messages[-1].contents):
            raise ConnectionError("The model is unavailable.")
        return super().reply(messages)


class Planner(ScriptedModel):
    """Answers `deploy a b` with one call of `run_steps`, which has a step for each target."""

    def reply(self, messages):
        targets = [call.parse_arguments()["target"] for call in requested_calls(messages)]
        if not targets:
            return [Content.from_text("done")]
        arguments = json.dumps({"steps": [{"description": target, "status": "enabled"} for target in targets]})
        return [Content.from_function_call(call_id=f"call_{uuid4().hex[:8]}", name="run_steps", arguments=arguments)]
