"""Counting approvals: which votes still count. `core.votes.add_up` then turns those into a decision."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from approvals.access import Rights
from approvals.core.values import dumps
from approvals.core.votes import EXPIRED, REFUSALS, Decision, add_up
from approvals.models import Item, User, Vote

from . import rule_votes
from .deciders import Deciders, who_must_decide


@dataclass(frozen=True)
class Tally:
    deciders: Deciders  # The edits that count can raise this demand.
    decision: Decision | None
    counted: list[Vote]
    discounted: list[Vote]


def count(items: Sequence[Item], as_of: datetime | None = None) -> dict[Item, Tally]:
    """Add up each item's votes by the rights and the settings of this moment. It stores nothing.

    Deadlines are judged `as_of` that time, and by default now.
    """
    as_of = as_of or timezone.now()
    votes = defaultdict(list)
    for vote in Vote.objects.filter(item__in=items).select_related("user"):
        votes[vote.item_id].append(vote)
    rights = Rights.of_users({vote.user for each in votes.values() for vote in each if vote.user})
    expired_origins = _expired_origins(items, as_of)

    tallies = {}
    for item, deciders in who_must_decide(items).items():
        counted = []
        discounted = []
        for vote in votes[item.pk]:
            has_expired = vote.carried and item.carried_from_id in expired_origins
            if not has_expired and _counts(vote, deciders, rights):
                counted.append(vote)
            else:
                discounted.append(vote)
        for vote in counted:
            deciders = deciders.with_edit(vote.edited_arguments)
        decision: Decision | None = EXPIRED
        if not item.has_expired(as_of):
            decision = add_up([vote.answer for vote in counted], deciders.required)
        tallies[item] = Tally(deciders, decision, counted, discounted)
    return tallies


def _expired_origins(items: Sequence[Item], as_of: datetime) -> set[UUID]:
    """Find the expired items among those from which these items' approvals were carried over."""
    origins = [item.carried_from_id for item in items if item.carried_from_id]
    if not origins:
        return set()
    return set(Item.objects.filter(pk__in=origins, expires_at__lte=as_of).values_list("pk", flat=True))


def _counts(vote: Vote, deciders: Deciders, rights: Mapping[User, Rights]) -> bool:
    is_under_the_same_rule = vote.rule_digest == deciders.ruling.decided_by
    if vote.user is None:  # Once a rule's vote has stopped counting, it never counts again.
        return vote.counts and is_under_the_same_rule
    if vote.as_requester:
        if vote.action in REFUSALS:  # Their no stands whatever becomes of the rule.
            return True
        return vote.counts and vote.user.is_active and deciders.ruling.is_for_requester and is_under_the_same_rule
    if vote.action in REFUSALS:
        return deciders.may_refuse(rights[vote.user])
    return deciders.with_edit(vote.edited_arguments).may_approve(rights[vote.user], in_person=vote.in_person)


def recount(items: Sequence[Item]) -> list[Item]:
    """Count the votes on an open batch's items and store the decisions. Returns the items that changed.

    The caller then saves the batch, whose next expiry a change of rules may have moved.
    """
    ruled_again = rule_votes.catch_up(items)
    # These are by decision, because most of a batch gets the same one.
    changed: dict[str, list[Item]] = defaultdict(list)
    to_mark: dict[bool, list[UUID]] = {True: [], False: []}
    to_require: dict[int, list[UUID]] = defaultdict(list)
    for item, tally in count(items).items():
        to_mark[True] += [vote.pk for vote in tally.counted if not vote.counts]
        to_mark[False] += [vote.pk for vote in tally.discounted if vote.counts]
        if item.ruling and item.required_approvals != tally.deciders.required:
            item.required_approvals = tally.deciders.required
            to_require[item.required_approvals].append(item.pk)
        decision = tally.decision and asdict(tally.decision)
        if dumps(decision) != dumps(item.decision):
            item.decision = decision
            changed[dumps(decision)].append(item)
    for group in changed.values():
        Item.objects.filter(pk__in=[item.pk for item in group]).update(decision=group[0].decision)
    for counts, ids in to_mark.items():
        if ids:
            Vote.objects.filter(pk__in=ids).update(counts=counts)
    for required, ids in to_require.items():
        Item.objects.filter(pk__in=ids).update(required_approvals=required)
    return list({*ruled_again, *(item for group in changed.values() for item in group)})
