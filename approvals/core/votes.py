"""What votes add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from .values import Json, canonical
from .verdicts import verdict_of


class Action(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    CANCEL = "cancel"
    RESPOND = "respond"
    EXPIRE = "expire"


REFUSALS = frozenset({Action.REJECT, Action.CANCEL, Action.EXPIRE})


@dataclass(frozen=True)
class Decision:
    """An answer to an item, and who stands behind it. A vote is a decision of one."""

    action: str
    reason: str = ""
    edited_arguments: Json | None = None
    payload: Any = None
    by: list[str] = field(default_factory=list)

    @property
    def refuses(self) -> bool:
        return self.action in REFUSALS

    @property
    def says_no(self) -> bool:
        """Say whether it refuses, or answers a question with a plain no."""
        return self.refuses or (self.action == Action.RESPOND and verdict_of(self.payload) is False)

    @property
    def says_yes(self) -> bool:
        """Say whether it approves, or answers a question with a plain yes."""
        return self.action == Action.APPROVE or (self.action == Action.RESPOND and verdict_of(self.payload) is True)

    @property
    def substance(self) -> str:
        """It is equal for two answers that would make the agent do the same thing."""
        action = self.action
        if action == Action.EXPIRE:
            action = Action.CANCEL
        return canonical([action, self.edited_arguments, self.payload if action == Action.RESPOND else None])


EXPIRED = Decision(Action.EXPIRE)


def voter_name(rule_name: str) -> str:
    """No user's name can have a colon."""
    return f"rule:{rule_name}"


def is_a_rule(voter: str) -> bool:
    return voter.startswith(voter_name(""))


def voter_in_words(voter: str) -> str:
    if is_a_rule(voter):
        return f"the rule “{voter.partition(':')[2]}”"
    return voter


def add_up(votes: Sequence[Decision], required: int) -> Decision | None:
    """Any refusal wins. Otherwise it takes `required` people or one rule, and every vote must say the same."""
    for action in (Action.REJECT, Action.CANCEL):
        if refusals := [vote for vote in votes if vote.action == action]:
            return _joined(refusals)
    # A rule approved only what was proposed, so an edit sets it aside.
    if len({vote.substance for vote in votes}) != 1:
        people = [vote for vote in votes if not any(map(is_a_rule, vote.by))]
        if len(people) < len(votes):
            return add_up(people, required)
        return None
    decision = _joined(votes)
    if len(decision.by) >= required or any(map(is_a_rule, decision.by)):
        return decision
    return None


def _joined(votes: Sequence[Decision]) -> Decision:
    reasons = dict.fromkeys(vote.reason for vote in votes if vote.reason)
    names = dict.fromkeys(name for vote in votes for name in vote.by)
    return replace(votes[0], reason="\n".join(reasons), by=list(names))
