"""Whether an answer to a question is a plain yes or a plain no."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .values import walk

# The keys under which the protocol's approvals carry their yes or no.
FLAGS = ("approved", "accepted")

_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "ok", "approve", "approved", "accept", "accepted"), True),
    **dict.fromkeys(("confirm", "confirmed", "allow", "allowed", "proceed"), True),
    **dict.fromkeys(("no", "n", "false", "reject", "rejected", "deny", "denied", "decline", "declined"), False),
    **dict.fromkeys(("refuse", "refused", "cancel", "cancelled", "canceled", "abort", "stop", "not approved"), False),
}
_OPENING = re.compile(r"(yes|no)(?: thanks| thank you| please)?\s*(?:[,.!:;]|$)")
# Keys in lower case and without separators. These speak of the call as a whole, wherever they stand in a form.
_VERDICT_KEY = re.compile(
    r"(?:is|user)?(?:approv(?:e|ed|al)|accept(?:ed)?|confirm(?:ed)?|allow(?:ed)?|proceed|decision|verdict)(?:by.*)?"
)
# These may name something else, as in `{"action": "stop", "instance": "i-1"}`, so they count only where they are alone.
_VAGUE_KEYS = frozenset({"", "ok", "answer", "action", "choice", "response", "type", "status", "value"})
_EXPLANATION_KEYS = frozenset({"reason", "comment", "message", "feedback", "note"})
_EDITED_ARGUMENTS = frozenset({"editedargs", "editedarguments"})
_EDITED_ACTION = "editedaction"


class Edit(NamedTuple):
    """What an answer gives in place of a call."""

    arguments: Any
    tool: Any = None  # None if the answer names no tool


def verdict_of(payload: Any) -> bool | None:
    """Give True for a yes, False for a no, and None for anything else. In a form that says both, the no wins."""
    fields = [(key, value) for key, value in _fields("", payload) if key not in _EXPLANATION_KEYS]
    said = {_plain(value) for key, value in fields if _VERDICT_KEY.fullmatch(key)} - {None}
    if not said and all(key in _VAGUE_KEYS for key, _ in fields):
        said = {_plain(value) for _, value in fields}
    if False in said:
        return False
    if said == {True}:
        return True
    return None


def _fields(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Give each plain value inside the value, with the key that it stands under. A tool's arguments are no verdict."""
    if key in _EDITED_ARGUMENTS or key == _EDITED_ACTION:
        return
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _fields(_bare(name), child)
    elif isinstance(value, list):
        for child in value:
            yield from _fields(key, child)
    else:
        yield key, value


def edits_in(payload: Any) -> list[Edit]:
    """Find what an answer gives in place of a call's arguments, at any depth and in any spelling."""
    found = []
    for part in walk(payload):
        for name, value in part.items() if isinstance(part, dict) else ():
            if _bare(name) in _EDITED_ARGUMENTS and value is not None:
                found.append(Edit(value))
            elif _bare(name) == _EDITED_ACTION and isinstance(value, dict):
                found.append(Edit(value.get("args"), value.get("name")))
    return found


def holds_edited_arguments(path: Sequence[str]) -> bool:
    """Say whether these keys of an answer lead to what `edits_in` finds."""
    keys = [_bare(key) for key in path]
    return keys[-1] in _EDITED_ARGUMENTS or keys[-2:] == [_EDITED_ACTION, "args"]


def _bare(key: str) -> str:
    return re.sub("[-_ ]", "", key.lower())


def _plain(value: Any) -> bool | None:
    if isinstance(value, str):
        text = value.strip().casefold()
        return _WORDS.get(opening[1] if (opening := _OPENING.match(text)) else text.rstrip(".!"))
    if isinstance(value, bool):
        return value
    return None
