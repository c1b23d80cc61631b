"""What is left of a record once its thread is erased: who did what, when, to which tool, and how it ended.

These list what stays, so that a field which nobody has thought about is erased.
"""

from typing import Any

from .calls import Sign
from .values import Json

ERASED = "[erased]"

_IDS = {"batch", "item", "run", "call", "permit", "finding", "carried_from"}
_WHO = {"by", "user", "voter", "on_behalf_of", "via", "rule", "rule_text"}
_WHAT = {"action", "tool", "edited", "named", "arguments_differ", "kind", "recovery", "sent", "withdraws"}
_OUTCOME = {"status", "confirmed_by", "result", "stall", "code"}
STRUCTURE = _IDS | _WHO | _WHAT | _OUTCOME  # These fields of an audit entry hold no content.
_SIGNS_WITH_A_CODE = (Sign.COVERED, Sign.RELEASED)


def audit_data(data: Json) -> Json:
    """Every field is still there, so that a program which reads the trail goes on working."""
    left = {name: value if name in STRUCTURE else _blank(value) for name, value in data.items()}
    if "decisions" in data:
        return left | {"decisions": [*map(audit_data, data["decisions"])]}
    return left


def without_name(data: Json, shown_as: str, shown_instead: str) -> Json:
    """Take an end user's name out of an entry's data, or out of a decision, that has been erased already."""
    left = dict(data)
    if left.get("on_behalf_of"):
        left["on_behalf_of"] = ERASED
    if left.get("by"):
        left["by"] = [shown_instead if name == shown_as else name for name in left["by"]]
    if left.get("decisions"):
        left["decisions"] = [without_name(each, shown_as, shown_instead) for each in left["decisions"]]
    return left


def decision(decided: Json | None) -> Json | None:
    return decided and {name: value if name in ("action", "by") else _blank(value) for name, value in decided.items()}


def evidence(entries: list[Json]) -> list[Json]:
    return [entry if entry["kind"] in _SIGNS_WITH_A_CODE else {**entry, "text": ""} for entry in entries]


def _blank(value: Any) -> str | None:
    if isinstance(value, str):
        return ""
    return None
