"""The Claude Agent SDK's adapter, with the real Claude Code command.

- `POST /recipe/`: the recipe, whose tools are on an MCP server.
- `POST /in-process/`: the gated tool is in the adapter's own process, where it cannot be resumed.

This process also serves what that command calls: the scripted model at `/v1/messages`, and the tools at `/mcp`.
"""

import json
import os
from pathlib import Path
from uuid import uuid4

from ag_ui_claude_sdk import ClaudeAgentAdapter, add_claude_fastapi_endpoint
from claude_agent_sdk import create_sdk_mcp_server, tool
from fastapi import FastAPI
from mcp.server import MCPServer
from script import PORT, execute, plan, recipe, serve
from starlette.responses import Response

HERE = f"http://127.0.0.1:{PORT}"
tools = MCPServer("ops", log_level="ERROR")


@tools.tool(structured_output=False)
def deploy(target: str) -> str:
    return execute(target)


@tools.tool(structured_output=False)
def lookup(key: str) -> str:
    return f"found {key}"


@tool("deploy", "Deploy a target.", {"target": str})
async def deploy_in_process(arguments):
    return {"content": [{"type": "text", "text": execute(arguments["target"])}]}


def new_words(messages):
    """Give what the user has just said. The command puts reminders and results of its own around that."""
    content = [message for message in messages if message["role"] == "user"][-1]["content"]
    if isinstance(content, str):
        return content
    texts = [block["text"] for block in content if block["type"] == "text"]
    return next((text for text in reversed(texts) if not text.startswith("<")), "")


def reply(calls):
    """Give the events of the Messages API for these calls, or for a closing word if there are none."""
    blocks = [
        (
            {"type": "tool_use", "id": call_id, "name": f"mcp__ops__{name}", "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for call_id, name, arguments in calls
    ]
    stop = "tool_use"
    if not calls:
        blocks, stop = [({"type": "text", "text": ""}, {"type": "text_delta", "text": "done"})], "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": uuid4().hex, "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


@tools.custom_route("/v1/messages", methods=["POST"])
async def model(request):
    body = await request.json()
    calls = []
    if body.get("tools"):  # The command also asks for a title, and offers no tools then.
        calls = plan(new_words(body["messages"]), body["messages"])
    events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in reply(calls))
    return Response("".join(events), media_type="text/event-stream")


# The command inherits the environment, so it gets one that leads only to this process and its folder.
os.environ.clear()
os.environ.update(
    HOME=str(Path.cwd()),
    PATH="/usr/bin:/bin",
    ANTHROPIC_BASE_URL=HERE,
    ANTHROPIC_API_KEY="none",
    DISABLE_AUTOUPDATER="1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
)
options = {"tools": [], "mcp_servers": {"ops": create_sdk_mcp_server("ops", tools=[deploy_in_process])}}
in_process = FastAPI()
add_claude_fastapi_endpoint(in_process, ClaudeAgentAdapter("own", options, defer_tools=("mcp__ops__deploy",)), "/")
app = tools.streamable_http_app()
app.mount("/in-process", in_process)
serve(app, recipe("Claude Agent SDK", "scripted", tools_url=f"{HERE}/mcp"))
