"""The one interface between deciding a batch and delivering its decisions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from approvals.access import Actor
from approvals.core.calls import Call
from approvals.core.items import Answer
from approvals.models import Batch, Item


class Source(ABC):
    """A way in which batches arrive, and their decisions go back. Each method is called under the thread's lock."""

    @abstractmethod
    def owns(self, batch: Batch) -> bool:
        """Say whether the batch came this way."""

    @abstractmethod
    def deliver(self, batch: Batch, answers: Sequence[Answer], calls: dict[int, Call]) -> None:
        """Take over a batch that has just been submitted. Raise `Conflict` if the answers cannot go out together.

        `calls` has the thread's calls by number, with their decisions on them. This stores them.
        """

    @abstractmethod
    def sharing_an_answer(self, batch: Batch, items: Sequence[Item]) -> set[Item]:
        """Find the items that can only get one answer between them."""

    @abstractmethod
    def refused_tools(self, batch: Batch, tools: Collection[str]) -> dict[str, str]:
        """Find which of these tools no rule may approve, for what has happened in other threads, and say why."""

    @abstractmethod
    def heed_no(self, batch: Batch, actor: Actor) -> Batch:
        """Act on a no that came after the submit. Return the batch, or the open one that has taken its place."""

    @abstractmethod
    def give_up(self, batch: Batch) -> None:
        """End the calls of a batch for which nothing more will be delivered."""


_SOURCES: list[Source] = []


def register(source: Source) -> None:
    _SOURCES.append(source)


def of(batch: Batch) -> Source:
    return next(source for source in _SOURCES if source.owns(batch))
