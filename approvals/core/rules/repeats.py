"""The calls that no rule lets past the reviewers, because of what has happened earlier in their thread."""

from collections.abc import Iterable, Sequence

from ..calls import CallStatus, Sign
from ..conversation import Conversation, Origin
from ..items import Answer, Item
from ..values import canonical
from ..votes import Action, Decision, is_a_rule

ALREADY_RAN = "the same call has already run in this thread, or may have"
TWICE = "the same call has been approved once already, and would run twice"
_MAY_HAVE_RUN = (CallStatus.EXECUTED, CallStatus.FAILED, CallStatus.UNCONFIRMED)


def first_run_since_message(conversation: Conversation) -> int:
    """Find the run that carried the last message. The results of a client's tools begin a turn, but are no message."""
    spoken = (message.run_number for message in conversation.messages if message.origin == Origin.USER)
    return max(spoken, default=0)


def why_not_again(
    conversation: Conversation, said: Sequence[Answer], asked: Sequence[Item], *, requester: str = ""
) -> dict[str, str]:
    """Say why, by item id and as the end of a sentence. The same call is one with the same tool and arguments.

    `said` has the decisions and the votes since the last message. With a `requester`, the items are theirs to confirm,
    and their own earlier no does not keep one from them.
    """
    tools = {item.tool for item in asked}
    calls = [call for call in conversation.calls.values() if call.name in tools]
    ran = {(call.name, canonical(call.arguments)) for call in calls if call.status in _MAY_HAVE_RUN}
    about_to_run = {(call.name, canonical(call.arguments)) for call in calls if call.approved and call.in_flight}

    by_people = [each for each in said if _is_by_a_person(each.decision, other_than=requester)]
    refused_tools = _refused_tools(conversation, [each.item for each in by_people if each.decision.says_no])
    edited = [each.item for each in by_people if each.decision.edited_arguments is not None]
    expired = [each.item for each in said if each.decision.action == Action.EXPIRE]
    overruled = {(item.tool, canonical(item.arguments)) for item in edited + expired}

    found = {}
    for item in asked:
        key, own = (item.tool, canonical(item.arguments)), conversation.by_numbers([item.call_number])
        if key in ran or any(call.has(Sign.ASKED_TOO_LATE) for call in own):
            found[item.id] = ALREADY_RAN
        elif item.tool in refused_tools:
            found[item.id] = "a person has refused a call of this tool since the last message"
        elif key in overruled:
            found[item.id] = "the same call has just been changed or left to expire"
        elif any(call.has(Sign.ASKED_AGAIN) for call in own):
            found[item.id] = "the agent has asked about this call before"
        elif key in about_to_run:
            found[item.id] = TWICE
    return found


def duplicates(items: Iterable[Item]) -> set[str]:
    """Find the ids of the items whose call equals an earlier item's. Two items about one call are no duplicates."""
    first_calls: dict[tuple[str, str], object] = {}
    found = set()
    for item in items:
        call = item.call_number or item.id
        if first_calls.setdefault((item.tool, canonical(item.arguments)), call) != call:
            found.add(item.id)
    return found


def _is_by_a_person(decision: Decision, *, other_than: str) -> bool:
    return any(not is_a_rule(name) and name != other_than for name in decision.by)


def _refused_tools(conversation: Conversation, refused: Sequence[Item]) -> set[str]:
    tools = {item.tool for item in refused}
    if any(item.call_number is None for item in refused):  # such an item stood for the calls that were open
        since = first_run_since_message(conversation)
        calls = (call for call in conversation.calls.values() if call.run_number >= since)
        tools |= {call.name for call in calls if call.refusal and call.has(Sign.COVERED)}
    return tools
