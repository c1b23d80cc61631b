"""Confirming, in the chat, the items that a rule leaves to whoever asked."""

from collections.abc import Mapping

from django.db.models import Q
from django.utils import timezone

from approvals import audit
from approvals.access import Actor
from approvals.core.items import Item as CoreItem
from approvals.core.votes import Action, Decision
from approvals.models import Batch, BatchStatus, Item, Submitter, Vote

from . import rule_votes, submit, tally, without_reviewer
from .deciders import who_must_decide
from .items import core_item, describe


def own_items(batch: Batch) -> list[tuple[CoreItem, str | None]]:
    """Give each item that is the requester's to confirm, or that they have answered, with the action of their vote.

    Reviewers' votes are not final, so they make no difference.
    """
    if batch.status != BatchStatus.OPEN or not batch.thread.agent.rules:
        return []
    votes_cast = Vote.objects.filter(item__batch=batch, as_requester=True, counts=True)
    said = dict(votes_cast.values_list("item", "action"))
    items = list(batch.items.filter(Q(is_restricted=True) | Q(pk__in=said)))
    theirs = _left_to_requester(items)
    return [(core_item(item), said.get(item.pk)) for item in items if item in theirs or item.pk in said]


def answer(actor: Actor, batch: Batch, answers: Mapping[str, Decision]) -> None:
    """Cast the requester's votes, by item id, on an open batch of a locked thread. Submit it if it needs no reviewer.

    An answer for an item that is not theirs to confirm, or no longer is, decides nothing. A no can take back their yes,
    but no yes replaces a vote, so an old request that is repeated changes nothing.
    """
    items = list(batch.items.all())
    earlier = {vote.item_id: vote for vote in Vote.objects.filter(item__batch=batch, user=actor.person)}
    answered = [item for item in items if str(item.pk) in answers]
    theirs = _left_to_requester(answered)
    cast = {}
    for item in answered:
        given = answers[str(item.pk)]
        before = earlier.get(item.pk)
        takes_back_a_yes = before and before.as_requester and given.refuses and not before.answer.refuses
        if takes_back_a_yes or (before is None and item in theirs):
            cast[item] = given
    if not cast:
        return
    for item in rule_votes.screen_confirmations(batch, [item for item, given in cast.items() if not given.refuses]):
        del cast[item]
    Vote.objects.filter(item__in=cast, user=actor.person).delete()
    for item, given in cast.items():
        vote = Vote.objects.create(
            item=item,
            user=actor.person,
            as_requester=True,
            on_behalf_of=actor.on_behalf_of,
            rule_digest=theirs.get(item, ""),
            action=given.action if given.action in item.actions else Action.CANCEL,
            reason=given.reason,
        )
        audit.record(actor, "item.voted", batch.thread, **describe(item, vote.answer))
    tally.recount(items)
    batch.save_new_version()
    if without_reviewer.may_submit(batch, items) and not any(map(without_reviewer.is_expired, items)):
        submit.hand_over_if_possible(actor, batch, items, Submitter.REQUESTER)


def _left_to_requester(items: list[Item]) -> dict[Item, str]:
    """Find the items that are the requester's to confirm, each with the digest of the rule that says so."""
    now = timezone.now()
    return {
        item: deciders.ruling.decided_by
        for item, deciders in who_must_decide(items).items()
        if deciders.ruling.is_for_requester and not item.has_expired(now)
    }
