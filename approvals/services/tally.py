"""Which votes count, and what they add up to now."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.core.values import dumps
from approvals.core.votes import EXPIRED, REFUSALS, Decision, add_up
from approvals.models import Batch, Item, Thread, Vote
from approvals.models.prepared import prepared

from . import access
from .access import Rights


@dataclass(frozen=True)
class Tally:
    decision: Decision | None
    counted: list[Vote]
    discounted: list[Vote]


@prepared
def items_by_id(item_ids: list[UUID]) -> QuerySet[Item]:
    return Item.objects.filter(pk__in=item_ids)


@prepared
def votes_on(item_ids: list[UUID]) -> QuerySet[Vote]:
    return Vote.objects.filter(item__in=item_ids).select_related("user")


@prepared
def _expired(item_ids: list[UUID], now: datetime) -> QuerySet[Item, UUID]:
    return Item.objects.filter(pk__in=item_ids, expires_at__lte=now).values_list("pk", flat=True)


def count(thread: Thread, batch: Batch, items: Sequence[Item]) -> dict[Item, Tally]:
    """By the rights, the settings and the clock of this moment. Changes nothing."""
    now, scope = timezone.now(), access.scope_of(thread.agent)
    votes: dict[UUID, list[Vote]] = defaultdict(list)
    for vote in votes_on([item.pk for item in items]):
        votes[vote.item_id].append(vote)
    rights = Rights.of_active({vote.user_id for each in votes.values() for vote in each})
    barred = access.barred_from_approving(thread, batch)
    lapsed = set(_expired([item.carried_from_id for item in items if item.carried_from_id], now))

    def counts(vote: Vote, item: Item) -> bool:
        if vote.user_id not in rights or not rights[vote.user_id].reviews(scope):
            return False
        return vote.action in REFUSALS or not (
            vote.user_id in barred or (vote.carried and item.carried_from_id in lapsed)
        )

    tallies = {}
    for item in items:
        counted = [vote for vote in votes[item.pk] if counts(vote, item)]
        decision = add_up([vote.answer for vote in counted], thread.agent.required_approvals)
        discounted = [vote for vote in votes[item.pk] if vote not in counted]
        tallies[item] = Tally(EXPIRED if item.has_expired(now) else decision, counted, discounted)
    return tallies


def recount(thread: Thread, batch: Batch, items: Sequence[Item]) -> list[Item]:
    """Store what the votes on an open batch's items add up to. Returns the items whose decision changed."""
    changed, same_decision = [], defaultdict(list)
    flipped: dict[bool, list[UUID]] = {True: [], False: []}
    for item, tally in count(thread, batch, items).items():
        flipped[True] += [vote.pk for vote in tally.counted if not vote.counts]
        flipped[False] += [vote.pk for vote in tally.discounted if vote.counts]
        decision = tally.decision and asdict(tally.decision)
        if dumps(decision) != dumps(item.decision):
            item.decision = decision
            changed.append(item)
            same_decision[dumps(decision)].append(item)
    for group in same_decision.values():
        items_by_id.update([item.pk for item in group], decision=group[0].decision)
    for counts, ids in flipped.items():
        if ids:
            Vote.objects.filter(pk__in=ids).update(counts=counts)
    return changed


def standing(thread: Thread, batch: Batch, item_ids: Sequence[str]) -> dict[str, Tally]:
    """Of these decided items, those that may still be delivered: refusals, and approvals that have not lapsed."""
    tallies = count(thread, batch, items_by_id([UUID(each) for each in item_ids]))
    return {
        str(item.pk): tally
        for item, tally in tallies.items()
        if (frozen := item.decided)
        and (frozen.refuses or (tally.decision and tally.decision.substance == frozen.substance))
    }
