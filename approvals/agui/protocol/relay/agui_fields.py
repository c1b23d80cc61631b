"""Keeping only the fields that AG-UI 1.0 allows. Agents send others, and a strict client fails the whole run on one."""

from typing import Any

from approvals.core.values import Json, as_dicts, optional

from ..event_fields import LARGEST_INTEGER, TOKEN_COUNTS, is_count


def envelope(event: Json) -> Json:
    """Give the fields that any event may have."""
    if event.keys().isdisjoint(("metadata", "rawEvent", "timestamp")):
        return {}
    if is_count(event.get("timestamp")):
        stamp = {"timestamp": event["timestamp"]}
    else:
        stamp = {}
    return {**optional(event, metadata=dict, rawEvent=object), **stamp}


def total_usage(entries: list[Any]) -> list[Json]:
    """Give the token usage of several runs, with one entry for each provider and model."""
    totals: dict[tuple[Any, Any], Json] = {}
    for entry in as_dicts(entries):
        names = optional(entry, provider=str, model=str)
        total = totals.setdefault((names.get("provider"), names.get("model")), names)
        for name in TOKEN_COUNTS:
            if is_count(entry.get(name)):
                total[name] = min(total.get(name, 0) + entry[name], LARGEST_INTEGER)
    return list(totals.values())


def owner_field(owner: str) -> Json:
    if owner:
        return {"subagentRunId": owner}
    return {}
