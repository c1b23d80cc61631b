"""The shapes that AG-UI 1.0 allows. Agents send others, and a strict client fails the whole run on one."""

import re
from typing import Any

from ..values import Json, as_dict, as_dicts, as_json_text

_LARGEST_INTEGER = 2**53 - 1
_POINTER = re.compile(r"(/([^/~]|~[01])*)*")
_OPERANDS = {"add": "value", "replace": "value", "test": "value", "move": "from", "copy": "from", "remove": "path"}
_MEDIA = ("image", "audio", "video", "document")
_TOKEN_COUNTS = (
    "inputTokens",
    "outputTokens",
    "totalTokens",
    "reasoningTokens",
    "cachedInputTokens",
    "cacheWriteInputTokens",
)


def optional(source: Json, /, **types: type) -> Json:
    """The fields that are present and of their type. A null counts as absent."""
    present = {name: source[name] for name in types if source.get(name) is not None}
    return {name: value for name, value in present.items() if isinstance(value, types[name])}


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= _LARGEST_INTEGER


def envelope(event: Json) -> Json:
    """The fields that any event may have."""
    if event.keys().isdisjoint(("metadata", "rawEvent", "timestamp")):
        return {}
    stamp = {"timestamp": event["timestamp"]} if _is_count(event.get("timestamp")) else {}
    return {**optional(event, metadata=dict, rawEvent=object), **stamp}


def patch(operations: Any) -> list[Json] | None:
    """A JSON Patch, or None if it is malformed."""
    if not isinstance(operations, list):
        return None
    kept = []
    for operation in map(as_dict, operations):
        operand = _OPERANDS.get(as_json_text(operation.get("op")))
        if operand is None or not operation.keys() >= {"path", operand}:
            return None
        kept.append({key: operation[key] for key in ("op", "path", operand)})
        pointers = (kept[-1]["path"], kept[-1].get("from", ""))
        if not all(isinstance(each, str) and _POINTER.fullmatch(each) for each in pointers):
            return None
    return kept


def part(given: Any) -> Json | None:
    """A content part with only the protocol's fields, or None if it is not one."""
    given = as_dict(given)
    kind, common = given.get("type"), optional(given, id=str, metadata=object)
    if kind == "text":
        return {"type": kind, "text": given["text"], **common} if isinstance(given.get("text"), str) else None
    if kind == "binary":
        return part(_as_media(given))
    source = optional(as_dict(given, "source"), type=str, value=str, mimeType=str, provider=str)
    described = source.get("type") in ("url", "file") or (source.get("type") == "data" and "mimeType" in source)
    return {"type": kind, "source": source, **common} if kind in _MEDIA and described and "value" in source else None


def _as_media(binary: Json) -> Json:
    """Before 1.0, every attachment was a `binary` part."""
    family = as_json_text(binary.get("mimeType")).partition("/")[0]
    field = next((name for name in ("data", "url") if binary.get(name)), "id")
    return {
        "type": family if family in _MEDIA else "document",
        "source": {"type": "file" if field == "id" else field, "value": binary.get(field)}
        | optional(binary, mimeType=str),
        "metadata": optional(binary, filename=str) or None,
    }


def content(given: Any) -> str | list[Json]:
    """A user's or a tool's content. What is not a list of parts becomes text."""
    parts = [kept for each in given if (kept := part(each))] if isinstance(given, list) else []
    return parts if parts and len(parts) == len(given) else as_json_text(given)


def total_usage(entries: list[Any]) -> list[Json]:
    """The token usage of several runs, with one entry for each provider and model."""
    totals: dict[tuple[Any, Any], Json] = {}
    for entry in as_dicts(entries):
        names = optional(entry, provider=str, model=str)
        total = totals.setdefault((names.get("provider"), names.get("model")), names)
        for name in _TOKEN_COUNTS:
            if _is_count(entry.get(name)):
                total[name] = min(total.get(name, 0) + entry[name], _LARGEST_INTEGER)
    return list(totals.values())
