"""Whether an answer to a question is a plain yes or a plain no."""

from typing import Any

from .values import as_dict

# The keys under which the protocol's approvals carry their yes or no.
FLAGS = ("approved", "accepted")

_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "ok", "approve", "approved", "accept", "accepted"), True),
    **dict.fromkeys(("confirm", "confirmed", "allow", "allowed", "proceed"), True),
    **dict.fromkeys(("no", "n", "false", "reject", "rejected", "deny", "denied", "decline", "declined"), False),
    **dict.fromkeys(("refuse", "refused", "cancel", "cancelled", "canceled", "abort", "stop", "not approved"), False),
}
# In a form, only these keys speak of the call as a whole. `{"dry_run": false}` is no refusal.
_KEYS = frozenset(
    {*FLAGS, "approve", "approval", "accept", "confirm", "confirmed", "allow", "allowed", "proceed", "ok"}
    | {"decision", "verdict", "answer", "action", "choice", "response", "type", "status", "value"}
)


def verdict_of(payload: Any) -> bool | None:
    """True for a yes, False for a no, and None for anything else. In a form that says both, the no wins."""
    said = [_plain(payload), *(_plain(value) for key, value in as_dict(payload).items() if key.lower() in _KEYS)]
    return False if False in said else True if True in said else None


def is_bare_verdict(payload: Any) -> bool:
    """Whether it holds no more than the console itself would send for an approval or a rejection."""
    return (
        payload.keys() <= {*FLAGS, "editedArgs", "reason"} if isinstance(payload, dict) else isinstance(payload, bool)
    )


def _plain(value: Any) -> bool | None:
    if isinstance(value, str):
        return _WORDS.get(value.strip().rstrip(".!").casefold())
    return value if isinstance(value, bool) else None
