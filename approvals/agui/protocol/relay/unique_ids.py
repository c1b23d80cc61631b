"""Ids as the client sees them. A client appends to whatever it has under an id, so no id may be used twice."""

import re
from collections.abc import Iterable, Iterator

_SUFFIX = re.compile(r"~\d+$")


class UniqueIds:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = dict.fromkeys(taken, 1)

    def __iter__(self) -> Iterator[str]:
        """Go through them in the order in which the client met them."""
        return iter(self._taken)

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def take(self, wanted: str) -> str:
        """Give the agent's own id if it is free, and otherwise that id with a suffix."""
        name = wanted
        while name in self._taken:
            self._taken[wanted] += 1
            name = f"{wanted}~{self._taken[wanted]}"
        self._taken[name] = 1
        return name


def original(name: str) -> str:
    return _SUFFIX.sub("", name)
