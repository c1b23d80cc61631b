"""Agent Framework's real host for Foundry hosted agents, with a scripted model. It speaks the Responses API.

It needs no Azure, and its telemetry is off.

- `POST /responses` is the agent.
- `POST /guarded/responses` is the same agent with the guard.
- `GET /ledger` lists the targets that it really deployed, in order.
"""

import json
import os
import sys
import tempfile
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any

os.environ |= {"AGENTSERVER_STATE_ROOT": tempfile.mkdtemp(dir=os.getcwd()), "OTEL_SDK_DISABLED": "true"}

import uvicorn
from agent_framework import (
    Agent,
    BaseChatClient,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FunctionInvocationLayer,
    Message,
    ResponseStream,
    tool,
)
from agent_framework_foundry_hosting import ResponsesHostServer
from starlette.responses import JSONResponse

from approval_guard import Guard

LEDGER: list[str] = []
guard = Guard()


def deploy(target: str) -> str:
    """Deploy to a target."""
    LEDGER.append(target)
    if target == "boom":
        raise RuntimeError("deploy blew up")
    return f"deployed {target}"


@tool
def lookup(key: str) -> str:
    """Read a value."""
    return f"value of {key}"


def reply(messages: Sequence[Message]) -> list[Content]:
    """`deploy a ?b then c` proposes two calls and later a third. `recall` says what the model was given."""
    said = [number for number, message in enumerate(messages) if message.role == "user" and message.text]
    text, since = (messages[said[-1]].text, messages[said[-1] :]) if said else ("", [])
    if text == "recall":
        seen = [str(each.text or each.result or "") for message in messages for each in message.contents]
        return [Content.from_text(" | ".join(filter(None, seen)))]
    proposed = str([each.arguments for message in since for each in message.contents if each.type == "function_call"])
    steps = text.removeprefix("deploy ").split(" then ") if text.startswith("deploy ") else []
    words = next((step.split() for step in steps if f'"{step.split()[0].lstrip("?")}"' not in proposed), [])
    calls = [
        Content.from_function_call(
            call_id=f"call_{uuid.uuid4().hex[:8]}",
            name="lookup" if word.startswith("?") else "deploy",
            arguments=json.dumps({"key": word[1:]} if word.startswith("?") else {"target": word}),
        )
        for word in words
    ]
    return calls or [Content.from_text("done")]


class ScriptedModel(FunctionInvocationLayer, BaseChatClient):
    def _inner_get_response(self, *, messages: Sequence[Message], stream: bool, **_: Any) -> Any:
        async def updates() -> AsyncIterator[ChatResponseUpdate]:
            yield ChatResponseUpdate(role="assistant", contents=reply(messages))

        async def whole() -> ChatResponse:
            return ChatResponse(messages=[Message("assistant", reply(messages))])

        return ResponseStream(updates(), finalizer=ChatResponse.from_updates) if stream else whole()


def host_with(function):
    tools = [tool(approval_mode="always_require")(function), lookup]
    return ResponsesHostServer(Agent(client=ScriptedModel(), tools=tools), configure_observability=None)


plain, guarded = host_with(deploy), guard.wrap(host_with(guard.protect(deploy)))


async def app(scope, receive, send):
    if scope.get("path") == "/ledger":
        await JSONResponse(LEDGER)(scope, receive, send)
    elif scope.get("path") == "/guarded/responses":
        await guarded({**scope, "path": "/responses", "raw_path": b"/responses"}, receive, send)
    else:
        await plain(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
