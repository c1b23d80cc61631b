"""Checking that a vote makes sense for its item. Items never change, so this needs no lock."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NewType

from approvals.common.errors import ApplicationError, raise_all
from approvals.core import unmasking
from approvals.core.unmasking import Source
from approvals.core.values import dumps, same
from approvals.core.verdicts import edits_in
from approvals.core.votes import Action, Decision
from approvals.models import Item
from approvals.presenting.presenter import Presenter

from .rulings import open_calls
from .schemas import checking

LONGEST_REASON = 4000
_MISPLACED_MASK = (
    "A mask keeps its value only where it stood, in text that is unchanged. Put the text back, or type the real value."
)

ValidVotes = NewType("ValidVotes", dict[Item, Decision])


def validate(votes: Mapping[Item, Decision], attr: str = "") -> ValidVotes:
    """Give the votes as they are to be stored.

    `attr` leads to a vote's fields in an error, with `{}` for its position.
    """
    valid = {}
    names = []
    cases = []
    presenter = Presenter()
    for position, (item, given) in enumerate(votes.items()):
        place = attr.format(position)
        vote = valid[item] = _normalized(item, _with_true_values(presenter, item, given, place), place)
        for name, schema in (("payload", item.response_schema), ("edited_arguments", item.edit_schema)):
            if schema and getattr(vote, name) is not None:
                names.append(place + name)
                cases.append((schema, getattr(vote, name)))
    errors = []
    for name, problems in zip(names, checking.check(cases), strict=True):
        for path, message in problems:
            masks = presenter.masks(next(iter(votes)).batch.thread_id)  # A message can quote the schema or the value.
            errors.append(
                ApplicationError("invalid_payload", masks.reported(message), ".".join([name, *map(str, path)]))
            )
    raise_all(errors)
    return ValidVotes(valid)


def _with_true_values(presenter: Presenter, item: Item, vote: Decision, attr: str) -> Decision:
    """A mask keeps its value if it is left where the call, or a vote on this item, has it."""
    for name in ("edited_arguments", "payload"):
        given = getattr(vote, name)
        if given is None or not unmasking.may_hold_a_mask(dumps(given)):
            continue
        masks = presenter.masks(item.batch.thread_id)
        arguments = Source(item.arguments, masks.arguments(item.arguments, item.tool))
        sources = [Source(each, masks.arguments(each, item.tool)) for each in item.votes.values_list(name, flat=True)]
        if name == "edited_arguments":
            sources.insert(0, arguments)
        try:
            vote = replace(vote, **{name: unmasking.unmasked(given, sources, arguments)})
        except unmasking.MisplacedMask as error:
            raise ApplicationError("misplaced_mask", _MISPLACED_MASK, ".".join([attr + name, *error.path])) from None
    return vote


def _normalized(item: Item, vote: Decision, attr: str) -> Decision:
    def error(field: str, code: str, detail: str) -> ApplicationError:
        return ApplicationError(code, detail, attr + field)

    if vote.action not in item.actions:
        raise error("action", "invalid_action", f"This item takes {' or '.join(item.actions)}.")
    if len(vote.reason) > LONGEST_REASON:
        raise error("reason", "max_length", f"A reason can have at most {LONGEST_REASON:,} characters.")
    if vote.action == Action.RESPOND and vote.payload is None:
        raise error("payload", "invalid_payload", "An answer needs a payload.")
    if vote.action != Action.RESPOND and vote.payload is not None:
        raise error("payload", "invalid_payload", "Only an answer to a question has a payload.")

    edited = _unless_unchanged(item, vote.edited_arguments)
    if vote.action == Action.RESPOND:
        inside = _edit_inside(item, vote, attr)
        if edited is not None and not same(edited, inside):
            raise error("edited_arguments", "not_editable", "Only the answer is sent, so an edit must be part of it.")
        edited = inside
    elif edited is not None:
        if vote.action != Action.APPROVE:
            raise error("edited_arguments", "not_editable", "Only an approval can edit the arguments.")
        if not item.editable:
            raise error("edited_arguments", "not_editable", "The agent would not run edited arguments for this call.")
        if not isinstance(edited, dict):
            raise error("edited_arguments", "invalid_payload", "The arguments must be a JSON object.")
    return replace(vote, reason=vote.reason.strip(), edited_arguments=edited, by=[])


def _edit_inside(item: Item, answer: Decision, attr: str) -> Any:
    """Find the arguments that an answer puts in place of its call's. They are an edit like any other."""
    edits = edits_in(answer.payload)
    if not edits:
        return None
    field = f"{attr}payload"
    if not all(isinstance(each.arguments, dict) and same(each.arguments, edits[0].arguments) for each in edits):
        raise ApplicationError("invalid_payload", "The edited arguments in an answer must be one JSON object.", field)

    if item.call_number or item.tool:
        tools = [item.tool]
    else:
        tools = [call.name for call in open_calls(item.batch.thread)]
    if len(tools) > 1:
        raise ApplicationError("not_editable", "The agent did not say which call this would edit.", field)
    if any(each.tool is not None and each.tool not in tools for each in edits):
        raise ApplicationError("not_editable", "An edit can change a call's arguments, but not its tool.", field)

    edited = _unless_unchanged(item, edits[0].arguments)
    if edited is not None and answer.says_no:
        raise ApplicationError("not_editable", "An answer that says no cannot also edit the arguments.", field)
    return edited


def _unless_unchanged(item: Item, arguments: Any) -> Any:
    if same(arguments, item.arguments):
        return None
    return arguments
