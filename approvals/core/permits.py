"""Which call a guard may have a permit for."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from .runs import RESENDS, RunKind
from .values import Json, same

# Every refusal that the guard raises in an agent has this, and agents often report it as the call's result.
GUARD_PREFIX = "[Approval Guard] "


class Refusal(StrEnum):
    NOT_APPROVED = "not_approved"
    ALREADY_USED = "already_used"
    GRANT_ENDED = "grant_ended"
    VOIDED = "attempt_voided"

    @property
    def reason(self) -> str:
        return {
            Refusal.NOT_APPROVED: "it has no approval for these arguments",
            Refusal.ALREADY_USED: "its approval has already been used",
            Refusal.GRANT_ENDED: "the run that it belongs to is over",
            Refusal.VOIDED: "an attempt at this call got no answer in time, so the tool never started",
        }[self]


@dataclass(frozen=True)
class Attempt:
    """A call that a tool is about to carry out."""

    id: str
    tool: str
    arguments: Json
    defaulted: Collection[str] = ()  # the parameters that are at their default

    def is_of(self, approved: Any) -> bool:
        """Whether it has each approved argument, and leaves every other parameter at its default."""
        approved = {} if approved is None else approved  # agents send nothing for a call without arguments
        if not isinstance(approved, dict):
            return False
        given = {
            name: value for name, value in self.arguments.items() if name in approved or name not in self.defaulted
        }
        return same(given, approved)


def delivered_items(runs: Iterable[tuple[str, Sequence[str]]]) -> set[str]:
    """The ids of the items whose decisions stand, given the kind and items of each run of a turn, in order.

    A recovery that rejects a batch, or asks for calls again, takes back every approval that came before it.
    """
    delivered: set[str] = set()
    for kind, item_ids in runs:
        delivered = {*delivered, *item_ids} if kind == RunKind.RESUME or kind in RESENDS else set()
    return delivered
