"""The content of a user's or a tool's message, as AG-UI 1.0 allows it: text, or a list of parts."""

from typing import Any

from approvals.core.values import Json, as_dict, as_json_text, optional

from .event_fields import MEDIA

_SOURCES = ("url", "file", "data")


def clean_content(given: Any) -> str | list[Json]:
    """Parts of kinds that a later version added are left out. What is no list of parts is kept whole, as text."""
    if isinstance(given, list):
        known = [clean_part(each) for each in given if not is_unknown_part(each)]
    else:
        known = []
    parts = [part for part in known if part]
    if parts and len(parts) == len(known):
        return parts
    return as_json_text(given)


def is_unknown_part(given: Any) -> bool:
    kind = as_dict(given).get("type")
    source = as_dict(given, "source").get("type")
    if kind in MEDIA:
        return isinstance(source, str) and source not in _SOURCES
    return isinstance(kind, str) and kind not in ("text", "binary")


def clean_part(given: Any) -> Json | None:
    """Give a part with only the protocol's fields, or None if it is not one."""
    given = as_dict(given)
    kind = given.get("type")
    common = optional(given, id=str, metadata=object)
    if kind == "text":
        if isinstance(given.get("text"), str):
            return {"type": kind, "text": given["text"], **common}
        return None
    if kind == "binary":
        return clean_part(_as_media(given))
    source = optional(as_dict(given, "source"), type=str, value=str, mimeType=str, provider=str)
    described = source.get("type") in ("url", "file") or (source.get("type") == "data" and "mimeType" in source)
    if kind in MEDIA and described and "value" in source:
        return {"type": kind, "source": source, **common}
    return None


def _as_media(binary: Json) -> Json:
    """Before 1.0, every attachment was a `binary` part."""
    family = as_json_text(binary.get("mimeType")).partition("/")[0]
    field = next((name for name in ("data", "url") if binary.get(name)), "id")
    return {
        "type": family if family in MEDIA else "document",
        "source": {"type": "file" if field == "id" else field, "value": binary.get(field)}
        | optional(binary, mimeType=str),
        "metadata": optional(binary, filename=str) or None,
    }
