"""One thing to decide."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from .calls import choose_arguments
from .values import Json, parsed
from .votes import Action, Decision


class Kind(StrEnum):
    APPROVAL = "approval"
    QUESTION = "question"


_ACTIONS: dict[str, list[str]] = {
    Kind.APPROVAL: [Action.APPROVE, Action.REJECT, Action.CANCEL],
    Kind.QUESTION: [Action.RESPOND, Action.CANCEL],
}


# In an approval's `answer_format`: programs written for the first release know it as a question, and answer it so.
TAKES_RESPOND = "takes_respond"


def allowed_actions(kind: str, withheld: list[str], answer_format: Json) -> list[str]:
    also = [Action.RESPOND] if kind == Kind.APPROVAL and answer_format.get(TAKES_RESPOND) else []
    return [action for action in (*_ACTIONS[kind], *also) if action not in withheld]


@dataclass(eq=False)
class Item:
    interrupt_id: str
    kind: str = Kind.QUESTION
    message: str = ""
    metadata: Json = field(default_factory=dict)
    facts: Any = None  # what the agent sent for the reviewer to read, besides a call
    response_schema: Any = None
    expires_at: datetime | None = None
    call_id: str = ""
    tool: str = ""
    argument_sources: dict[str, str] = field(default_factory=dict)
    withheld_actions: list[str] = field(default_factory=list)  # those that the agent does not allow
    editable: bool = False
    edit_schema: Any = None
    answer_format: Json = field(default_factory=dict)  # the dialect's notes on how to answer
    state_change: Json | None = None  # by state key: `before`, `after` and the `argument` that it comes from

    call_number: int | None = None
    listed: bool = True  # false if the final event left it out
    free_form: bool = False  # the agent's author chose the answer, so only a template can make it an approval

    # Set once the item is stored.
    id: str = ""
    batch_number: int = 0
    decision: Decision | None = None

    @property
    def key(self) -> tuple[str, int | None]:
        """What one answer is for: an interrupt, or one part of an interrupt that packs several calls."""
        return self.interrupt_id, self.answer_format.get("part")

    @property
    def actions(self) -> list[str]:
        return allowed_actions(self.kind, self.withheld_actions, self.answer_format)

    @property
    def arguments(self) -> Any:
        return parsed(choose_arguments(self.argument_sources))


@dataclass(frozen=True)
class Answer:
    """What a resume says about an item. A recovery may say no to an item that people approved, never the reverse."""

    item: Item
    decision: Decision

    @property
    def arguments(self) -> Any:
        edited = self.decision.edited_arguments
        return self.item.arguments if edited is None else edited


def read_time(value: Any) -> datetime | None:
    """An interrupt's `expiresAt`. What cannot be read as a time never expires."""
    try:
        moment = datetime.fromisoformat(value.strip().upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    except (AttributeError, ValueError, OverflowError):
        return None
