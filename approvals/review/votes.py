"""Casting, changing and withdrawing votes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import Conflict, Forbidden, NotFound
from approvals.common.signals import Milestone, milestone
from approvals.core.masks import Place
from approvals.core.votes import REFUSALS, Action, Decision
from approvals.models import AuditEntry, Batch, Item, User, Vote
from approvals.presenting import secrets
from approvals.threads.locking import lock_thread

from . import revealing, tally, vote_validation
from .batches import require_open
from .deciders import who_must_decide
from .items import describe


def cast_vote(*, actor: Actor, item: Item, vote: Decision) -> None:
    cast_votes(actor=actor, batch=item.batch, votes={item: vote})


def cast_votes(*, actor: Actor, batch: Batch, votes: Mapping[Item, Decision]) -> None:
    """Vote on several items of one batch: all of them, or none."""
    access.require_reviewer(actor, batch.thread)
    require_open(batch)
    votes = vote_validation.validate(votes)
    with lock_thread(batch.thread_id) as thread:
        batch = require_open(thread.batches.get(pk=batch.pk))
        items = list(batch.items.filter(pk__in=[item.pk for item in votes]))
        if any(item.has_expired(timezone.now()) and votes[item].action != Action.CANCEL for item in items):
            raise Conflict("expired", "This item has expired, so it can only be cancelled.")
        write_votes(actor, {item: votes[item] for item in items})
        tally.recount(items)
        _announce_if_more_are_needed(batch, items)
        batch.save_new_version()


def withdraw_vote(*, actor: Actor, item: Item) -> None:
    _remove(actor, item, actor.person, "item.vote_withdrawn")


def clear_vote(*, actor: Actor, item: Item, voter: User) -> None:
    """Remove someone else's vote, so that an absent colleague cannot block a batch."""
    access.require_admin(actor)
    _remove(actor, item, voter, "item.vote_cleared")


def _remove(actor: Actor, item: Item, voter: User, action: str) -> None:
    with lock_thread(item.batch.thread_id) as thread:
        access.require_reviewer(actor, thread)
        batch = require_open(thread.batches.get(pk=item.batch_id))
        item = batch.items.get(pk=item.pk)
        if item.has_expired(timezone.now()):
            raise Conflict("expired", "This item has expired, so its votes no longer matter.")
        if vote := item.votes.filter(user=voter).first():
            audit.record(actor, action, thread, voter=voter.username, **describe(item, vote.answer))
            vote.delete()
            tally.recount([item])
            batch.save_new_version()
        elif voter != actor.user:
            raise NotFound(f"{voter.username} has no vote on this item.")


def write_votes(actor: Actor, votes: Mapping[Item, Decision]) -> None:
    """Store validated votes, on items that were read under the lock. Each replaces the actor's earlier vote."""
    all_deciders = who_must_decide(votes)
    # Agreeing with the requester's confirmation adds nothing to it, and is no error in a submit that covers every item.
    confirmed = {item for item, each in all_deciders.items() if each.ruling.is_for_requester and item.decided}
    votes = {item: vote for item, vote in votes.items() if not (item in confirmed and _is_the_same_yes(vote, item))}
    for item in votes:
        deciders = all_deciders[item]
        if not votes[item].refuses and deciders.has_asked(actor.rights):
            raise Forbidden("self_approval", "You asked for this, so someone else must approve it.")
        if votes[item].refuses:
            to_pass = None
        else:
            to_pass = deciders.with_edit(votes[item].edited_arguments)
        if to_pass and (why := to_pass.why_forbidden(actor.rights, in_person=actor.is_in_person)):
            raise Forbidden("forbidden_by_rule", why)
    if not votes:
        return
    thread = next(iter(votes)).batch.thread
    revealing.require_revealed(actor, thread, [item for item, vote in votes.items() if not vote.says_no])
    given = [Place(item.tool, value) for item, vote in votes.items() for value in (vote.edited_arguments, vote.payload)]
    secrets.learn(thread, given)
    # A changed vote gets a new id, because a reviewer agrees with a colleague's edit by naming that vote.
    Vote.objects.filter(item__in=votes, user=actor.person).delete()
    Vote.objects.bulk_create(
        Vote(
            item=item,
            user=actor.person,
            in_person=actor.is_in_person,
            action=vote.action,
            reason=vote.reason,
            edited_arguments=vote.edited_arguments,
            payload=vote.payload,
        )
        for item, vote in votes.items()
    )
    AuditEntry.objects.bulk_create(
        audit.entry(actor, "item.voted", thread, **describe(item, vote)) for item, vote in votes.items()
    )


def _is_the_same_yes(vote: Decision, item: Item) -> bool:
    return not vote.refuses and item.decided is not None and vote.substance == item.decided.substance


def _announce_if_more_are_needed(batch: Batch, voted_on: Sequence[Item]) -> None:
    """Call for another approver once for a batch's first and once for its second, and not for each item."""
    undecided = [item for item in voted_on if item.decision is None]
    if not undecided:
        return
    approvals = Vote.objects.filter(item__in=undecided, counts=True, user__isnull=False).exclude(action__in=REFUSALS)
    most = max(Counter(approvals.values_list("item", flat=True)).values(), default=0)
    if most > batch.approvals_announced:
        batch.approvals_announced = most
        milestone.send(Batch, event=Milestone.BATCH_NEEDS_APPROVER, thread=batch.thread, batch_id=batch.pk)
