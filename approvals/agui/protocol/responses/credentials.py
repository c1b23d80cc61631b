"""The credentials for MCP servers in an agent's `request_fields`, which a host may repeat in what it sends."""

from collections.abc import Callable
from typing import Any

from approvals.core.values import Json, as_dict, as_dicts, dumps, parsed, walk

_FIELDS = ("authorization", "headers")


def credentials_in(request_fields: Json) -> list[str]:
    """List them, so that they can be hidden in the text of an error."""
    values: list[Any] = [tool.get(name) for tool in as_dicts(request_fields.get("tools")) for name in _FIELDS]
    return [value for value in walk(values) if isinstance(value, str) and value]


def without_credentials(frame: str, clean_error: Callable[[str], str]) -> str:
    """Hide them in a response's tools and in an error. Its items are never touched, since people decide on those."""
    if not any(f'"{name}"' in frame for name in (*_FIELDS, "error")):
        return frame
    event = as_dict(parsed(frame))
    before = dumps(event)
    for tool in as_dicts(as_dict(event, "response").get("tools")):
        tool |= {name: "[hidden]" for name in _FIELDS if tool.get(name)}
    for error in (as_dict(event, "response", "error"), as_dict(event, "error"), event):
        if isinstance(error.get("message"), str):
            error["message"] = clean_error(error["message"])
    if dumps(event) == before:
        return frame
    return dumps(event)
