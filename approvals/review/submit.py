"""Submitting a batch: its decisions become final, and go to its source."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.calls import findings, status, store
from approvals.common.errors import ApplicationError, Conflict
from approvals.core.items import Answer
from approvals.core.votes import Action, Decision
from approvals.models import Batch, BatchStatus, Item, Submitter
from approvals.threads.locking import lock_thread

from . import batches, sources, tally, vote_validation, votes
from .items import core_item, describe
from .vote_validation import ValidVotes


def validate_submit(
    *, actor: Actor, batch: Batch, version: int | None, decisions: Sequence[tuple[str, Decision]]
) -> ValidVotes:
    """Check the votes, by item id, that are to be cast with a submit. This can take seconds, so hold no lock."""
    access.require_reviewer(actor, batch.thread)
    batches.require_open(batch)
    unvoted = {str(item.pk): item for item in batch.items.all()}
    given = {}
    for position, (item_id, vote) in enumerate(decisions):
        if item_id not in unvoted:
            detail = "Name each of this batch's items at most once."
            raise ApplicationError("invalid_item", detail, f"decisions.{position}.item")
        given[unvoted.pop(item_id)] = vote
    valid = vote_validation.validate(given, "decisions.{}.")
    if version is None and unvoted:
        detail = "Give the batch's version, unless the decisions cover every item."
        raise ApplicationError("required", detail, "version")
    return valid


def submit(*, actor: Actor, batch: Batch, version: int | None, own_votes: ValidVotes | None = None) -> Batch:
    """Cast the actor's own votes, count all votes once more, and hand the decisions over, in one transaction."""
    with lock_thread(batch.thread_id) as thread:
        access.require_reviewer(actor, thread)
        batch = batches.require_open(thread.batches.get(pk=batch.pk))
        batches.require_version(batch, version)
        items = list(batch.items.all())
        cast = {item: own_votes[item] for item in items if own_votes and item in own_votes}
        votes.write_votes(actor, cast)
        changed = tally.recount(items)
        if undecided := sum(item.decision is None for item in items):
            raise Conflict("undecided_items", f"{undecided} of {len(items)} items are not decided yet.")
        _require_unchanged_decisions(changed, cast)
        hand_over(actor, batch, items, Submitter.REVIEWER)
    return batch


def submit_as_voted(*, actor: Actor, item: Item) -> None:
    """Submit the item's batch, if a vote may do that and the actor's vote is what has been decided."""
    # One query, so that the version is that of the decision.
    item = Item.objects.select_related("batch__thread__agent").get(pk=item.pk)
    mine = item.votes.filter(user=actor.person).first()
    batch = item.batch
    decision = item.decided
    if mine is None or decision is None or decision.substance != mine.answer.substance:
        return
    if may_submit_by_voting(batch, item_count=batch.items.count(), refuses=decision.refuses):
        submit(actor=actor, batch=batch, version=batch.version)


def may_submit_by_voting(batch: Batch, *, item_count: int, refuses: bool) -> bool:
    """Say whether the vote that decides a batch also submits it.

    If the agent's address has changed, or the vote is a yes after someone's no, it is only saved. Its voter then
    sees the warning first.
    """
    if item_count > 1 or batch.has_agent_url_changed(batch.thread.agent.url):
        return False
    return refuses or not batch.thread.said_no


def _require_unchanged_decisions(changed: Sequence[Item], cast: Mapping[Item, Decision]) -> None:
    """Refuse the submit if a decision is not the one that the submitter saw or sent."""
    if any(item not in cast for item in changed):
        raise Conflict(
            "stale_batch",
            "An item has expired, a rule has changed, or a vote no longer counts. Look at the batch again.",
        )
    for item, sent in cast.items():
        decision = item.decided
        if decision is None or decision.substance == sent.substance:
            continue
        if decision.action != Action.EXPIRE:
            cause = f"has a vote to {decision.action} by {', '.join(decision.by)}"
        elif sent.refuses:
            continue
        else:
            cause = "has expired"
        raise Conflict(
            "conflicting_decision", f"Item {item.position + 1} {cause}, so it would not go out as you sent it."
        )


def hand_over_if_possible(actor: Actor, batch: Batch, items: Sequence[Item], submitter: Submitter) -> None:
    """Submit with no reviewer. If the source cannot take these answers together, the batch stays open for people."""
    try:
        with transaction.atomic():
            hand_over(actor, batch, items, submitter)
    except Conflict:
        batch.refresh_from_db(fields=[field.name for field in Batch._meta.concrete_fields if not field.is_relation])


def hand_over(actor: Actor, batch: Batch, items: Sequence[Item], submitter: Submitter) -> None:
    """Mark a batch whose items are all decided as submitted, and give the decisions to its source."""
    thread = batch.thread
    calls = store.load_calls(thread)
    answers = []
    described = []
    for item in items:
        decision = item.decided
        if decision is None:
            raise ValueError(f"Item {item.pk} is not decided.")
        if item.call_number:
            status.decide(calls[item.call_number], decision)
        answers.append(Answer(core_item(item), decision))
        described.append({**describe(item, decision), "by": decision.by})

    batch.submitted_by = actor.name
    batch.submitted_as = submitter
    batch.submitted_at = timezone.now()
    batches.set_status(batch, BatchStatus.SUBMITTED)
    if thread.needs_attention:
        findings.resolve_by_recovery(batch)  # One such warning says that automatic cancels have stopped.
    audit.record(actor, "batch.submitted", thread, batch=str(batch.pk), decisions=described)
    sources.of(batch).deliver(batch, answers, calls)
