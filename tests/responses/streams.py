"""What a Responses host sends. `test_shapes.py` holds these against the `openai` package's own types."""

import json
import uuid

RESPONSE = {"object": "response", "created_at": 1, "model": "m", "parallel_tool_calls": True, "tool_choice": "auto"}


def _arguments(target):
    return {"name": "deploy", "arguments": json.dumps({"target": target})}


def message(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": uuid.uuid4().hex, "role": "assistant", "status": "completed", "content": content}


def function_call(target):
    return {"type": "function_call", "id": f"fc_{target}", "call_id": f"call_{target}", **_arguments(target)}


def output(target, text="done"):
    ids = {"id": f"fco_{target}", "call_id": f"call_{target}"}
    return {"type": "function_call_output", **ids, "output": text, "status": "completed"}


def request(target, server="agent_framework", **fields):
    return {
        "type": "mcp_approval_request",
        "id": f"mcpr_{target}",
        "server_label": server,
        **_arguments(target),
        **fields,
    }


def mcp_call(target, **fields):
    ids = {"id": f"mcp_{target}", "approval_request_id": f"mcpr_{target}"}
    return {"type": "mcp_call", **ids, "server_label": "fleet", **_arguments(target), **fields}


def response(*items, id="resp_1", ending="completed", **fields):
    """The events of a whole response."""
    shown = {**RESPONSE, "id": id, "tools": [], **fields}
    events = [{"type": "response.created", "response": {**shown, "status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        for word in item["content"][0]["text"].splitlines(keepends=True) if item["type"] == "message" else ():
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append({"type": "response.output_text.delta", **place, "delta": word, "logprobs": []})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{ending}", "response": {**shown, "status": ending, "output": list(items)}})
    return [{**event, "sequence_number": number} for number, event in enumerate(events)]


def asking(*targets, before=(), **fields):
    """A pause as Foundry's host makes it."""
    return response(*before, *map(function_call, targets), *map(request, targets), **fields)


def failing(text, *items):
    return response(*items, ending="failed", error={"code": "server_error", "message": text})
