"""An item, which is one thing for people to decide, and the answer that a resume gives to it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from .calls import HasArguments
from .values import Json, as_json_text
from .votes import Action, Decision


class Kind(StrEnum):
    APPROVAL = "approval"
    QUESTION = "question"


_ACTIONS: dict[str, list[str]] = {
    Kind.APPROVAL: [Action.APPROVE, Action.REJECT, Action.CANCEL],
    Kind.QUESTION: [Action.RESPOND, Action.CANCEL],
}


def allowed_actions(kind: str, withheld: list[str]) -> list[str]:
    return [action for action in _ACTIONS[kind] if action not in withheld]


@dataclass(eq=False, kw_only=True)
class ItemDisplay:
    """What an item shows to the reviewer, besides its call."""

    message: str = ""
    metadata: Json = field(default_factory=dict)
    facts: Any = None  # It holds whatever else the agent sent to be read.
    before: Json | None = None  # These are the current values that the call would replace.
    state_change: Json | None = None  # For each state key, it has `before`, `after` and the source `argument`.


@dataclass(eq=False, kw_only=True)
class ItemCall(HasArguments):
    """The call that an item is about, if any."""

    call_id: str = ""
    tool: str = ""
    argument_sources: dict[str, str] = field(default_factory=dict)
    call_number: int | None = None


@dataclass(eq=False, kw_only=True)
class ItemForm:
    """Which answers an item takes, and how they are to be said to the agent."""

    kind: str = Kind.QUESTION
    response_schema: Any = None
    withheld_actions: list[str] = field(default_factory=list)  # These are those that the agent does not allow.
    editable: bool = False
    edit_schema: Any = None
    answer_format: Json = field(default_factory=dict)  # These are the dialect's notes on how to answer.
    free_form: bool = False  # The agent's author chose the answer, so only a template can make it an approval.

    @property
    def actions(self) -> list[str]:
        return allowed_actions(self.kind, self.withheld_actions)


@dataclass(eq=False)
class Item(ItemDisplay, ItemCall, ItemForm):
    interrupt_id: str
    expires_at: datetime | None = None
    forgotten_at: datetime | None = None  # The agent itself drops the item then, whatever deadline the console sets.
    listed: bool = True  # It is false if the run's final event left the item out.
    # These are set once the item is stored.
    id: str = ""
    batch_number: int = 0
    decision: Decision | None = None


@dataclass(frozen=True)
class Answer:
    """What a resume says about an item. A recovery may say no to an item that people approved, never the reverse."""

    item: Item
    decision: Decision

    @property
    def arguments(self) -> Any:
        return self.item.arguments_after(self.decision.edited_arguments)


def search_text(message: str, facts: Any) -> str:
    return f"{message} {'' if facts is None else as_json_text(facts)}".strip().casefold()


def read_time(value: Any) -> datetime | None:
    """Read an interrupt's `expiresAt`. What cannot be read as a time never expires."""
    try:
        moment = datetime.fromisoformat(value.strip().upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    except (AttributeError, ValueError, OverflowError):
        return None
