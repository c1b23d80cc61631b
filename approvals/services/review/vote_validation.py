"""Checking that a vote makes sense for its item. Items never change, so this needs no lock."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NewType

from approvals.core.items import Kind
from approvals.core.values import as_dict, same
from approvals.core.votes import Action, Decision
from approvals.models import Item

from ..errors import ApplicationError, raise_all
from . import schema_check

LONGEST_REASON = 4000

ValidVotes = NewType("ValidVotes", dict[Item, Decision])


def validate(votes: Mapping[Item, Decision], attr: str = "") -> ValidVotes:
    """The votes as they are to be stored. `attr` leads to a vote's fields in an error, with `{}` for its position."""
    valid, names, cases = {}, [], []
    for position, (item, given) in enumerate(votes.items()):
        vote = valid[item] = _normalized(item, given, attr.format(position))
        for name, schema in (("payload", item.response_schema), ("edited_arguments", item.edit_schema)):
            if schema and getattr(vote, name) is not None:
                names.append(attr.format(position) + name)
                cases.append((schema, getattr(vote, name)))
    raise_all(
        [
            ApplicationError("invalid_payload", message, ".".join([name, *map(str, path)]))
            for name, problems in zip(names, schema_check.check(cases), strict=True)
            for path, message in problems
        ]
    )
    return ValidVotes(valid)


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


def _normalized(item: Item, vote: Decision, attr: str) -> Decision:
    def error(field: str, code: str, detail: str) -> ApplicationError:
        return ApplicationError(code, detail, attr + field)

    if vote.action not in item.actions:
        raise error("action", "invalid_action", f"This item takes {' or '.join(item.actions)}.")
    if len(vote.reason) > LONGEST_REASON:
        raise error("reason", "max_length", f"A reason can have at most {LONGEST_REASON:,} characters.")
    if vote.action == Action.RESPOND and vote.payload is None:
        raise error("payload", "invalid_payload", "An answer needs a payload.")
    as_verdict = _as_verdict(item, vote)
    if vote.payload is not None and vote.action not in (Action.RESPOND, as_verdict and as_verdict.action):
        raise error("payload", "invalid_payload", "Only an answer to a question has a payload.")
    if item.kind == Kind.APPROVAL and not as_verdict and "editedArgs" in as_dict(vote.payload):
        raise error("payload", "not_editable", "Only an approval can edit the arguments.")
    vote = as_verdict or vote
    edited = None if same(vote.edited_arguments, item.arguments) else vote.edited_arguments
    if edited is not None:
        if vote.action != Action.APPROVE:
            raise error("edited_arguments", "not_editable", "Only an approval can edit the arguments.")
        if not item.editable:
            raise error("edited_arguments", "not_editable", "The agent would not run edited arguments for this call.")
        if not isinstance(edited, dict):
            raise error("edited_arguments", "invalid_payload", "The arguments must be a JSON object.")
    return replace(vote, reason=vote.reason.strip(), edited_arguments=edited, by=[])
