"""The calls that no rule lets past the reviewers, because of what has happened earlier in their thread."""

from collections.abc import Iterable, Mapping, Sequence

from approvals.core.calls import Call, CallStatus, Sign
from approvals.core.items import Answer, Item
from approvals.core.values import canonical
from approvals.core.votes import Action, Decision, is_a_rule

ALREADY_RAN = "the same call has already run in this thread, or may have"
TWICE = "the same call has been approved once already, and would run twice"
_MAY_HAVE_RUN = (CallStatus.EXECUTED, CallStatus.FAILED, CallStatus.UNCONFIRMED)


def why_not_again(
    calls: Mapping[int, Call], asked: Sequence[Item], said: Sequence[Answer], first_run: int, *, requester: str = ""
) -> dict[str, str]:
    """Say why, by item id and as the end of a sentence. The same call is one with the same tool and arguments.

    `said` has the decisions and the votes since the last message, which `first_run` carried. With a `requester`, the
    items are theirs to confirm, and their own earlier no does not keep one from them.
    """
    tools = {item.tool for item in asked}
    namesakes = [call for call in calls.values() if call.name in tools]
    ran = {(call.name, canonical(call.arguments)) for call in namesakes if call.status in _MAY_HAVE_RUN}
    about_to_run = {(call.name, canonical(call.arguments)) for call in namesakes if call.approved and call.in_flight}

    by_people = [each for each in said if _is_by_a_person(each.decision, other_than=requester)]
    refused_tools = _refused_tools(calls, [each.item for each in by_people if each.decision.says_no], first_run)
    edited = [each.item for each in by_people if each.decision.edited_arguments is not None]
    expired = [each.item for each in said if each.decision.action == Action.EXPIRE]
    overruled = {(item.tool, canonical(item.arguments)) for item in edited + expired}

    found = {}
    for item in asked:
        key = (item.tool, canonical(item.arguments))
        own = calls.get(item.call_number or 0)
        if key in ran or (own and own.has(Sign.ASKED_TOO_LATE)):
            found[item.id] = ALREADY_RAN
        elif item.tool in refused_tools:
            found[item.id] = "a person has refused a call of this tool since the last message"
        elif key in overruled:
            found[item.id] = "the same call has just been changed or left to expire"
        elif own and own.has(Sign.ASKED_AGAIN):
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


def _refused_tools(calls: Mapping[int, Call], refused: Sequence[Item], first_run: int) -> set[str]:
    tools = {item.tool for item in refused}
    if any(item.call_number is None for item in refused):  # Such an item stood for the calls that were open.
        recent = (call for call in calls.values() if call.run_number >= first_run)
        tools |= {call.name for call in recent if call.refusal and call.has(Sign.COVERED)}
    return tools
