"""Whether an answer to a question is a plain yes or a plain no."""

import re
from collections.abc import Iterator
from typing import Any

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


def verdict_of(payload: Any) -> bool | None:
    """True for a yes, False for a no, and None for anything else. In a form that says both, the no wins."""
    fields = [(key, value) for key, value in _fields("", payload) if key not in _EXPLANATION_KEYS]
    said = {_plain(value) for key, value in fields if _VERDICT_KEY.fullmatch(key)} - {None}
    if not said and all(key in _VAGUE_KEYS for key, _ in fields):
        said = {_plain(value) for _, value in fields}
    return False if False in said else True if said == {True} else None


def _fields(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each plain value inside the value, with the key that it stands under."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _fields(re.sub("[-_ ]", "", name.lower()), child)
    elif isinstance(value, list):
        for child in value:
            yield from _fields(key, child)
    else:
        yield key, value


def is_bare_verdict(payload: Any) -> bool:
    """Whether it holds no more than the console itself would send for an approval or a rejection."""
    return (
        payload.keys() <= {*FLAGS, "editedArgs", "reason"} if isinstance(payload, dict) else isinstance(payload, bool)
    )


def _plain(value: Any) -> bool | None:
    if isinstance(value, str):
        text = value.strip().casefold()
        return _WORDS.get(opening[1] if (opening := _OPENING.match(text)) else text.rstrip(".!"))
    return value if isinstance(value, bool) else None
