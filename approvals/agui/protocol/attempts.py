"""Which call a guard may have a permit for."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from approvals.core.values import Json, digest, same, storable


@dataclass(frozen=True)
class Attempt:
    """A call that a tool is about to carry out."""

    id: str
    tool: str
    arguments: Json
    defaulted: Collection[str] = ()  # These are the parameters that are at their default.

    def is_of(self, approved: Any) -> bool:
        """Say whether it has each approved argument, and leaves every other parameter at its default."""
        approved = as_arguments(approved)
        return approved is not None and same(self.arguments_for(approved.keys()), approved)

    def arguments_for(self, approved_names: Collection[str]) -> Json:
        """Give its arguments, less the defaults that an approval with these names leaves out."""
        left_out = set(self.defaulted).difference(approved_names)
        return {name: value for name, value in self.arguments.items() if name not in left_out}


def as_arguments(approved: Any) -> Json | None:
    """Give a call's arguments by name, or None if no function could be called with them."""
    if approved is None:  # Agents send nothing for a call without arguments.
        return {}
    if isinstance(approved, dict):
        return approved
    return None


class Approvals:
    """Approved calls, arranged so that an attempt finds its own without being compared with each."""

    def __init__(self) -> None:
        self.delivered: dict[int, list[str]] = {}  # For each call whose approval the agent has, these are its items.
        self._names_by_tool: dict[str, set[frozenset[str]]] = defaultdict(set)
        self._numbers: dict[tuple[str, str], list[int]] = defaultdict(list)

    def add(self, number: int, tool: str, approved: Any) -> None:
        if (arguments := as_arguments(approved)) is not None:
            self._names_by_tool[tool].add(frozenset(arguments))
            self._numbers[tool, digest(arguments)].append(number)

    def matching(self, attempt: Attempt) -> set[int]:
        """Give the numbers of the calls that the attempt is of."""
        tool = storable(attempt.tool)
        numbers: set[int] = set()
        for names in self._names_by_tool.get(tool, ()):
            arguments = attempt.arguments_for(names)
            if arguments.keys() == names:
                numbers.update(self._numbers.get((tool, digest(arguments)), ()))
        return numbers
