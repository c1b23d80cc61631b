"""A batch's life: opened by a pause, submitted once, then settled or stalled."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.core import dialects, items, recovery
from approvals.core import findings as core_findings
from approvals.core.dialects.base import Unanswerable
from approvals.core.items import Answer
from approvals.core.requests import ConflictingAnswers
from approvals.core.runs import RunKind, Stall
from approvals.core.votes import Action, Decision
from approvals.models import Batch, BatchStatus, Item, Run, Thread, statements
from approvals.models.prepared import prepared

from . import access, audit, ballots, client_tools, findings, outbox, store, tally, votes
from .access import Actor
from .ballots import Ballot
from .changes import Milestone, changing, milestone
from .errors import Conflict, Refused


def submit(
    *, actor: Actor, batch: Batch, version: int | None = None, decisions: Sequence[tuple[str, Decision]] = ()
) -> Batch:
    """Freeze the batch's one resume. `decisions` are votes by item id, cast in the same transaction."""
    access.require_reviewer(actor, batch.thread)
    votes.require_open(batch)
    rows = store.items_in([batch.pk])
    cast = _ballots(rows, decisions)
    if version is None and len(cast) < len(rows):
        raise Refused("required", "Give the batch's version, unless the decisions cover every item.", "version")
    with changing(batch.thread_id) as thread:
        batch = votes.require_open(store.batch_of(thread, batch.pk))
        require_version(batch, version)
        votes.write_votes(actor, thread, batch, cast)
        rows = store.items_in([batch.pk])
        changed = tally.recount(thread, batch, rows)
        if undecided := sum(row.decision is None for row in rows):
            raise Conflict("undecided_items", f"{undecided} of {len(rows)} items are not decided yet.")
        _require_as_seen(rows, changed, dict(cast))
        freeze(actor, thread, batch, rows)
    return batch


def _ballots(rows: Sequence[Item], decisions: Sequence[tuple[str, Decision]]) -> list[Ballot]:
    unvoted = {str(row.pk): row for row in rows}
    cast = []
    for position, (item_id, vote) in enumerate(decisions):
        if item_id not in unvoted:
            raise Refused("invalid_item", "Name each of this batch's items at most once.", f"decisions.{position}.item")
        cast.append((unvoted.pop(item_id), vote))
    return ballots.checked(cast, "decisions.{}.")


def require_version(batch: Batch, version: int | None) -> None:
    if version is not None and version != batch.version:
        raise Conflict("stale_batch", "The batch has changed since you read it. Look at it again.")


def _require_as_seen(rows: Sequence[Item], changed: Sequence[Item], cast: dict[Item, Decision]) -> None:
    """Nothing goes out but what the submitter saw or sent."""
    if any(row not in cast for row in changed):
        raise Conflict("stale_batch", "An item has expired, or a vote no longer counts. Look at the batch again.")
    for row in rows:
        if (sent := cast.get(row)) and (outcome := row.decided) and sent.substance != outcome.substance:
            if outcome.action == Action.EXPIRE and sent.refuses:
                continue
            how = (
                "has expired"
                if outcome.action == Action.EXPIRE
                else f"has a vote to {outcome.action} by {', '.join(outcome.by)}"
            )
            raise Conflict(
                "conflicting_decision", f"Item {row.position + 1} {how}, so it would not go out as you sent it."
            )


def freeze(actor: Actor, thread: Thread, batch: Batch, rows: Sequence[Item]) -> None:
    """Queue the resume for a locked batch whose items are all decided."""
    decided = [(row, decision) for row in rows if (decision := row.decided)]
    answers = [Answer(store.core_item(row), decision) for row, decision in decided]
    conversation = store.load_conversation(thread)
    for answer in answers:
        for call in conversation.called([answer.item.call_number]):
            call.decide(answer.decision)
    batch.submitted_by, batch.submitted_at, batch.next_expiry = actor.name, timezone.now(), None
    set_status(batch, BatchStatus.SUBMITTED)
    if thread.needs_attention:
        findings.resolve_by_recovery(batch)  # a batch that the console would not cancel by itself was waiting for this
    described = [{**votes.describe(row, decision), "by": decision.by} for row, decision in decided]
    audit.record(actor, "batch.submitted", thread, batch=str(batch.pk), decisions=described)
    run = outbox.next_run(thread, RunKind.RESUME, batch=batch)
    try:
        request = outbox.resume_request(thread, run.pk, batch, conversation, answers)
    except ConflictingAnswers as error:
        raise Conflict("conflicting_decision", str(error)) from None
    except Unanswerable as error:
        recovery.abandon(conversation, [answer.item for answer in answers])
        store.save_conversation(thread, conversation)
        stall(batch, Stall.HELD, [])
        cause, dialect = f"nothing was sent, because {error}", dialects.named(batch.dialect)
        found = core_findings.about_stall(Stall.HELD, cause, dialect, f"batch-{batch.number}", 0)
        findings.raise_new(thread, batch.run_id, batch, list(found))
    else:
        outbox.queue_resume(run, batch, conversation, answers, request)


@prepared
def _last_number(thread_id: UUID) -> QuerySet[Batch, int]:
    return Batch.objects.filter(thread=thread_id).order_by("-number").values_list("number", flat=True)[:1]


def open_batch(thread: Thread, run: Run, dialect: str, asked: Sequence[items.Item]) -> Batch:
    batch = Batch(
        thread=thread,
        number=max(_last_number(thread.pk), default=0) + 1,
        run=run,
        turn=thread.turn,
        dialect=dialect,
        next_expiry=min((item.expires_at for item in asked if item.expires_at), default=None),
    )
    statements.insert([batch])
    store.create_items(batch, asked)
    client_tools.note_gated(thread.agent, (item.tool for item in asked))
    return batch


def stall(batch: Batch, cause: Stall, held: Sequence[items.Item]) -> None:
    batch.stall, batch.held, batch.next_expiry = cause, [item.id for item in held], None
    set_status(batch, BatchStatus.STALLED)


def set_status(batch: Batch, status: BatchStatus) -> None:
    batch.status = status
    batch.version += 1
    statements.update(batch, "status", "version", "stall", "held", "next_expiry", "submitted_by", "submitted_at")
    if status in (BatchStatus.SETTLED, BatchStatus.CLOSED):
        milestone.send(Batch, event=Milestone.BATCH_SETTLED, thread=batch.thread, batch_id=batch.pk)
