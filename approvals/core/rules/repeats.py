"""The calls that no rule lets past the reviewers, because of what happened to the same call earlier."""

from collections.abc import Sequence

from ..calls import CallStatus, Sign
from ..conversation import Conversation
from ..items import Item
from ..values import canonical
from ..votes import Action, is_a_rule

ALREADY_RAN = "the same call has already run in this thread, or may have"

_MAY_HAVE_RUN = (CallStatus.EXECUTED, CallStatus.FAILED, CallStatus.UNCONFIRMED)


def why_not_again(
    conversation: Conversation, turn_items: Sequence[Item], asked: Sequence[Item], *, requester: str = ""
) -> dict[str, str]:
    """By item id, as the end of a sentence. The same call is one with the same tool and arguments.

    With a `requester`, the items are theirs to confirm, and their own earlier no does not keep one from them.
    """
    tools = {item.tool for item in asked}
    calls = [call for call in conversation.calls.values() if call.name in tools]
    ran = {(call.name, canonical(call.arguments)) for call in calls if call.status in _MAY_HAVE_RUN}
    overruled = {
        (item.tool, canonical(item.arguments))
        for item in turn_items
        if (said := item.decision)
        and (said.says_no or said.edited_arguments is not None)
        # An expiry takes the place of every vote, so it may hide a person's no.
        and (said.action == Action.EXPIRE or not all(is_a_rule(name) or name == requester for name in said.by))
    }
    found = {}
    for item in asked:
        key, own = (item.tool, canonical(item.arguments)), conversation.by_numbers([item.call_number])
        if key in ran or any(call.has(Sign.ASKED_TOO_LATE) for call in own):
            found[item.id] = ALREADY_RAN
        elif key in overruled:
            found[item.id] = "the same call has just been refused, changed or left to expire"
        elif any(call.has(Sign.ASKED_AGAIN) for call in own):
            found[item.id] = "the agent has asked about this call before"
    return found
