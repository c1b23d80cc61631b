"""Counting approvals: which votes still count. `core.votes.add_up` then turns those into a decision."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from uuid import UUID

from django.utils import timezone

from approvals.core.values import dumps
from approvals.core.votes import EXPIRED, REFUSALS, Decision, add_up
from approvals.models import Item, SaidNo, Thread, Vote

from ..access import Rights
from . import rule_votes
from .deciders import Deciders, who_must_decide

# Why an item is missing from `deliverable_items`, as the end of a sentence.
NOT_DELIVERABLE = (
    "an approval has expired, its voter has lost the right to give it, the rules no longer allow it, "
    "someone has since said no, or no reviewer has seen that the agent's address has changed"
)


@dataclass(frozen=True)
class Tally:
    deciders: Deciders  # raised by the edits that count
    decision: Decision | None
    counted: list[Vote]
    discounted: list[Vote]


def count(items: Sequence[Item]) -> dict[Item, Tally]:
    """Add up each item's votes by the rights, the settings and the clock of this moment. It stores nothing."""
    now, votes = timezone.now(), defaultdict(list)
    for vote in Vote.objects.filter(item__in=items).select_related("user"):
        votes[vote.item_id].append(vote)
    rights = Rights.of_users({vote.user for each in votes.values() for vote in each if vote.user})
    origins = Item.objects.filter(pk__in=[item.carried_from_id for item in items if item.carried_from_id])
    expired_origins = set(origins.filter(expires_at__lte=now).values_list("pk", flat=True))

    def counts(vote: Vote, item: Item, deciders: Deciders) -> bool:
        if vote.carried and item.carried_from_id in expired_origins:
            return False
        if vote.user is None:  # once a rule's vote has stopped counting, it never counts again
            return vote.counts and vote.rule_digest == deciders.ruling.decided_by
        if vote.as_requester:  # their no stands whatever becomes of the rule
            is_theirs = deciders.ruling.is_for_requester and vote.rule_digest == deciders.ruling.decided_by
            return vote.action in REFUSALS or (vote.counts and is_theirs and vote.user.is_active)
        if vote.action in REFUSALS:
            return deciders.may_refuse(rights[vote.user])
        return deciders.with_edit(vote.edited_arguments).may_approve(rights[vote.user], in_person=vote.in_person)

    tallies = {}
    for item, deciders in who_must_decide(items).items():
        counted = [vote for vote in votes[item.pk] if counts(vote, item, deciders)]
        for vote in counted:
            deciders = deciders.with_edit(vote.edited_arguments)
        decision = EXPIRED if item.has_expired(now) else add_up([vote.answer for vote in counted], deciders.required)
        tallies[item] = Tally(deciders, decision, counted, [vote for vote in votes[item.pk] if vote not in counted])
    return tallies


def recount(items: Sequence[Item]) -> list[Item]:
    """Count the votes on an open batch's items and store the decisions. Returns the items that changed.

    The caller then saves the batch, whose next expiry a change of rules may have moved.
    """
    ruled_again = rule_votes.catch_up(items)
    changed: dict[str, list[Item]] = defaultdict(list)  # by decision, because most of a batch gets the same one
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
        Vote.objects.filter(pk__in=ids).update(counts=counts)
    for required, ids in to_require.items():
        Item.objects.filter(pk__in=ids).update(required_approvals=required)
    return list({*ruled_again, *(item for group in changed.values() for item in group)})


def deliverable_items(thread: Thread, item_ids: Sequence[str], *, again: bool) -> dict[Item, Tally]:
    """Find which of these submitted items may still be sent: refusals, and approvals that still stand.

    They are sent `again` if a recovery carries them.
    """
    items = list(Item.objects.filter(pk__in=item_ids).order_by("pk"))
    batches = thread.batches.defer("held").in_bulk({item.batch_id for item in items})
    for item in items:
        item.batch = batches[item.batch_id]
    return {item: tally for item, tally in count(items).items() if _still_stands(item, tally, again=again)}


def _still_stands(item: Item, tally: Tally, *, again: bool) -> bool:
    submitted, thread = item.decided, item.batch.thread
    if submitted is None:
        return False
    if submitted.refuses:
        return True
    if submitted.action not in item.actions:
        return False
    if item.batch.is_submitted_without_reviewer and item.batch.approvals_need_a_reviewer:
        return False
    # A withdrawal that is still pending came after the submit, or it would have cancelled this batch.
    if thread.said_no == SaidNo.PENDING or (thread.has_withdrawn and again):
        return False
    return tally.decision is not None and tally.decision.substance == submitted.substance


def are_deliverable(thread: Thread, item_ids: Sequence[str], *, again: bool) -> bool:
    return len(deliverable_items(thread, item_ids, again=again)) == len(item_ids)
