"""Submitting a batch: its decisions become final, and its one resume is queued."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.utils import timezone

from approvals.core import dialects
from approvals.core.dialects.base import ConflictingAnswers, Unanswerable
from approvals.core.items import Answer
from approvals.core.outcome.findings import about_stall
from approvals.core.resume import recovery
from approvals.core.runs import RunKind, Stall
from approvals.core.votes import Action, Decision
from approvals.models import Batch, BatchStatus, Item

from .. import access, audit
from ..access import THE_CONSOLE, Actor
from ..errors import ApplicationError, Conflict
from ..runs import queue
from ..threads import findings, store
from ..threads.locking import lock_thread
from . import batches, tally, vote_validation, votes
from .descriptions import describe
from .vote_validation import ValidVotes


def validate_submit(
    *, actor: Actor, batch: Batch, version: int | None, decisions: Sequence[tuple[str, Decision]]
) -> ValidVotes:
    """Check the votes, by item id, that are to be cast with a submit. This can take seconds, so hold no lock."""
    access.require_reviewer(actor, batch.thread)
    votes.require_open(batch)
    unvoted, given = {str(item.pk): item for item in batch.items.all()}, {}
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
    """Cast the actor's own votes, count all votes once more, and queue the resume, in one transaction."""
    with lock_thread(batch.thread_id) as thread:
        access.require_reviewer(actor, thread)
        batch = votes.require_open(thread.batches.get(pk=batch.pk))
        batches.require_version(batch, version)
        items = list(batch.items.all())
        cast = {item: own_votes[item] for item in items if own_votes and item in own_votes}
        votes.write_votes(actor, cast)
        changed = tally.recount(items)
        if undecided := sum(item.decision is None for item in items):
            raise Conflict("undecided_items", f"{undecided} of {len(items)} items are not decided yet.")
        _require_unchanged_decisions(changed, cast)
        queue_resume(actor, batch, items)
    return batch


def submit_as_voted(*, actor: Actor, item: Item) -> None:
    """Submit the item's batch, if a vote may do that and the actor's vote is what has been decided."""
    # One query, so that the version is that of the decision.
    item = Item.objects.select_related("batch__thread__agent").get(pk=item.pk)
    mine = item.votes.filter(user=actor.person).first()
    batch, decision = item.batch, item.decided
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
        if (decision := item.decided) and sent.substance != decision.substance:
            expired = decision.action == Action.EXPIRE
            if not (expired and sent.refuses):
                how = "has expired" if expired else f"has a vote to {decision.action} by {', '.join(decision.by)}"
                detail = f"Item {item.position + 1} {how}, so it would not go out as you sent it."
                raise Conflict("conflicting_decision", detail)


def queue_if_possible(batch: Batch, items: Sequence[Item], actor: Actor = THE_CONSOLE) -> None:
    """Submit with no reviewer. If the agent cannot take these answers together, the batch stays open for people."""
    try:
        with transaction.atomic():
            queue_resume(actor, batch, items)
    except Conflict:
        batch.refresh_from_db()


def queue_resume(actor: Actor, batch: Batch, items: Sequence[Item]) -> None:
    """Mark a batch whose items are all decided as submitted, and queue the run that carries its decisions."""
    thread, decided = batch.thread, [(item, decision) for item in items if (decision := item.decided)]
    answers = [Answer(store.core_item(item), decision) for item, decision in decided]
    conversation = store.load_conversation(thread)
    for answer in answers:
        for call in conversation.by_numbers([answer.item.call_number]):
            call.decide(answer.decision)
    batch.submitted_by, batch.submitted_at = actor.name, timezone.now()
    batches.set_status(batch, BatchStatus.SUBMITTED)
    if thread.needs_attention:
        findings.resolve_by_recovery(batch)  # such as the warning that automatic cancels have stopped
    described = [{**describe(item, decision), "by": decision.by} for item, decision in decided]
    audit.record(actor, "batch.submitted", thread, batch=str(batch.pk), decisions=described)
    run = queue.next_run(thread, RunKind.RESUME, batch=batch)
    try:
        request = queue.resume_request(run.pk, batch, conversation, answers)
    except ConflictingAnswers as error:
        raise Conflict("conflicting_decision", str(error)) from None
    except Unanswerable as error:
        recovery.abandon(conversation, [answer.item for answer in answers], last_run=thread.run_count, unsent=True)
        store.save_conversation(thread, conversation)
        batches.stall(batch, Stall.HELD, [])
        cause, dialect = f"nothing was sent, because {error}", dialects.named(batch.dialect)
        found = about_stall(Stall.HELD, cause, dialect, f"batch-{batch.number}", 0)
        findings.raise_new(thread, batch.run_id, batch, list(found))
    else:
        queue.add_resume(run, batch, conversation, answers, request)
