"""Casting, changing and withdrawing votes."""

from collections.abc import Sequence

from django.utils import timezone

from approvals.core.values import Json
from approvals.core.votes import Action, Decision
from approvals.models import Batch, BatchStatus, Item, Thread, User, Vote, statements

from . import access, audit, ballots, store, tally
from .access import Actor
from .ballots import Ballot
from .changes import changing
from .errors import Conflict, Forbidden, NotFound


def cast_vote(*, actor: Actor, item: Item, vote: Decision) -> None:
    cast_votes(actor=actor, batch=item.batch, votes=[(item, vote)])


def cast_votes(*, actor: Actor, batch: Batch, votes: Sequence[Ballot]) -> None:
    """Votes on several items of one batch: all of them, or none."""
    access.require_reviewer(actor, batch.thread)
    require_open(batch)
    votes = ballots.checked(votes)
    with changing(batch.thread_id) as thread:
        batch = require_open(store.batch_of(thread, batch.pk))
        if any(item.has_expired(timezone.now()) and vote.action != Action.CANCEL for item, vote in votes):
            raise Conflict("expired", "This item has expired, so it can only be cancelled.")
        write_votes(actor, thread, batch, votes)
        _recount(thread, batch, [item for item, _ in votes])


def withdraw_vote(*, actor: Actor, item: Item) -> None:
    _remove(actor, item, actor.person, "item.vote_withdrawn")


def clear_vote(*, actor: Actor, item: Item, voter: User) -> None:
    """Remove someone else's vote, so that an absent colleague cannot wedge a batch."""
    access.require_admin(actor)
    _remove(actor, item, voter, "item.vote_cleared")


def _remove(actor: Actor, item: Item, voter: User, action: str) -> None:
    with changing(item.batch.thread_id) as thread:
        access.require_reviewer(actor, thread)
        batch = require_open(store.batch_of(thread, item.batch_id))
        if item.has_expired(timezone.now()):
            raise Conflict("expired", "This item has expired, so its votes no longer matter.")
        if vote := item.votes.filter(user=voter).first():
            audit.record(actor, action, thread, voter=voter.username, **describe(item, vote.answer))
            vote.delete()
            _recount(thread, batch, [item])
        elif voter != actor.user:
            raise NotFound(f"{voter.username} has no vote on this item.")


def require_open(batch: Batch) -> Batch:
    if batch.status != BatchStatus.OPEN:
        by = f"was already submitted by {batch.submitted_by}" if batch.submitted_by else "can no longer be decided"
        raise Conflict("already_submitted", f"This batch {by}.")
    return batch


def write_votes(actor: Actor, thread: Thread, batch: Batch, votes: Sequence[Ballot]) -> None:
    """Store checked votes on a locked, open batch. Each replaces the actor's earlier vote on its item."""
    user = actor.person
    if any(item.batch_id != batch.pk for item, _ in votes):
        raise NotFound
    if any(not vote.refuses for _, vote in votes) and user.pk in access.barred_from_approving(thread, batch):
        raise Forbidden("self_approval", "You asked for this, so someone else must approve it.")
    rows = [
        Vote(
            item=item,
            user=user,
            action=vote.action,
            reason=vote.reason,
            edited_arguments=vote.edited_arguments,
            payload=vote.payload,
        )
        for item, vote in votes
    ]
    # The id too, because a reviewer agrees with a colleague's edit by naming that vote.
    statements.insert(rows, unique=["item", "user"], replacing=[field.name for field in Vote._meta.fields])
    statements.insert(audit.entry(actor, "item.voted", thread, **describe(item, vote)) for item, vote in votes)


def describe(item: Item, decision: Decision) -> Json:
    """An answer for the audit trail, with the arguments exactly as they were decided on."""
    edited = decision.edited_arguments is not None
    return {
        "batch": str(item.batch_id),
        "item": str(item.pk),
        "action": decision.action,
        "reason": decision.reason,
        "tool": item.tool,
        "arguments": decision.edited_arguments if edited else item.arguments,
        "edited": edited,
        "payload": decision.payload,
    }


def _recount(thread: Thread, batch: Batch, items: Sequence[Item]) -> None:
    tally.recount(thread, batch, tally.items_by_id([item.pk for item in items]))
    batch.version += 1
    statements.update(batch, "version")
