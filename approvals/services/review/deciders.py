"""Who must decide an item. The tally, the vote, the cards and the inbox all ask here."""

from collections.abc import Collection
from dataclasses import dataclass

from approvals.models import Agent, Item, Turn

from ..access import Rights


@dataclass(frozen=True)
class Deciders:
    agent: Agent
    required: int  # how many different people must say yes
    barred: frozenset[int | None]  # the ids of the users who may say only no

    def may_refuse(self, rights: Rights) -> bool:
        return rights.reviews(self.agent)

    def may_approve(self, rights: Rights) -> bool:
        """This covers answering a question too."""
        return rights.reviews(self.agent) and rights.user_id not in self.barred


def who_must_decide(items: Collection[Item]) -> dict[Item, Deciders]:
    """By the agent's settings of this moment. Each item's batch, thread and agent should be loaded already.

    Where self-approval is off, it bars whoever began the thread and whoever sent the message that led to the batch.
    """
    strict = {item.batch for item in items if not item.batch.thread.agent.allow_self_approval}
    turns = Turn.objects.filter(
        thread__in={each.thread_id for each in strict}, number__in={each.turn for each in strict}
    )
    senders = {(thread, number): sender for thread, number, sender in turns.values_list("thread", "number", "sender")}

    def deciders(item: Item) -> Deciders:
        batch, thread = item.batch, item.batch.thread
        barred = [thread.requester_id, senders.get((thread.pk, batch.turn))] if batch in strict else []
        return Deciders(thread.agent, thread.agent.required_approvals, frozenset(barred))

    return {item: deciders(item) for item in items}
