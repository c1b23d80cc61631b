"""Whether a vote makes sense for its item. Items are immutable, so this needs no lock."""

from collections.abc import Sequence
from dataclasses import replace

from approvals.core.items import Kind
from approvals.core.values import as_dict, same
from approvals.core.votes import Action, Decision
from approvals.models import Item

from . import schema_check
from .errors import Refused

LONGEST_REASON = 4000

Ballot = tuple[Item, Decision]


def checked(ballots: Sequence[Ballot], attr: str = "") -> list[Ballot]:
    """The ballots, tidied. `attr` is what leads to a vote's fields in an error, with `{}` for its position."""
    tidied = [(item, _tidied(item, vote, attr.format(position))) for position, (item, vote) in enumerate(ballots)]
    names, cases = [], []
    for position, (item, vote) in enumerate(tidied):
        if vote.payload is not None and item.response_schema:
            names.append(attr.format(position) + "payload")
            cases.append((item.response_schema, vote.payload))
        if vote.edited_arguments is not None and item.edit_schema:
            names.append(attr.format(position) + "edited_arguments")
            cases.append((item.edit_schema, vote.edited_arguments))
    errors = [
        Refused("invalid_payload", message, ".".join([name, *map(str, path)]))
        for name, problems in zip(names, schema_check.check(cases), strict=True)
        for path, message in problems
    ]
    if errors:
        errors[0].others = errors[1:]
        raise errors[0]
    return tidied


def _as_verdict(item: Item, vote: Decision) -> Decision | None:
    """For an approval that was answered with a payload: the yes or no that the payload is, if it is either.

    Only the flag that the agent reads counts, because the payload is sent as given.
    """
    if item.kind != Kind.APPROVAL or Action.RESPOND not in item.actions:
        return None
    flag = item.answer_format["flag"]
    if not isinstance(yes := as_dict(vote.payload).get(flag) if flag else vote.payload, bool):
        return None
    edited = as_dict(vote.payload).get("editedArgs") if yes else None
    if vote.edited_arguments is not None and not same(vote.edited_arguments, edited):
        return None  # only the payload is sent, so this edit would never reach the agent
    return replace(vote, action=Action.APPROVE if yes else Action.REJECT, edited_arguments=edited)


def _tidied(item: Item, vote: Decision, attr: str) -> Decision:
    if vote.action not in item.actions:
        raise Refused("invalid_action", f"This item takes {' or '.join(item.actions)}.", attr + "action")
    if len(vote.reason) > LONGEST_REASON:
        raise Refused("max_length", f"A reason can have at most {LONGEST_REASON:,} characters.", attr + "reason")
    if vote.action == Action.RESPOND and vote.payload is None:
        raise Refused("invalid_payload", "An answer needs a payload.", attr + "payload")
    as_verdict = _as_verdict(item, vote)
    if vote.payload is not None and vote.action not in (Action.RESPOND, as_verdict and as_verdict.action):
        raise Refused("invalid_payload", "Only an answer to a question has a payload.", attr + "payload")
    if item.kind == Kind.APPROVAL and not as_verdict and "editedArgs" in as_dict(vote.payload):
        raise Refused("not_editable", "Only an approval can edit the arguments.", attr + "payload")
    vote = as_verdict or vote
    edited = vote.edited_arguments
    if edited is not None and same(edited, item.arguments):
        edited = None
    if edited is not None:
        if vote.action != Action.APPROVE:
            raise Refused("not_editable", "Only an approval can edit the arguments.", attr + "edited_arguments")
        if not item.editable:
            raise Refused(
                "not_editable", "The agent would not run edited arguments for this call.", attr + "edited_arguments"
            )
        if not isinstance(edited, dict):
            raise Refused("invalid_payload", "The arguments must be a JSON object.", attr + "edited_arguments")
    return replace(vote, reason=vote.reason.strip(), edited_arguments=edited, by=[])
