"""Opening a batch, and moving it from one status to the next."""

from collections.abc import Sequence
from datetime import timedelta

from approvals.common.errors import Conflict
from approvals.common.signals import Milestone, milestone
from approvals.core import items
from approvals.models import Batch, BatchStatus, Item, Submitter
from approvals.presenting import secrets

from . import rule_votes
from .items import item_rows
from .rulings import BatchRules


def open_batch(batch: Batch, asked: Sequence[items.Item]) -> list[Item]:
    """Store a new batch of a locked thread, and return its items. They meet the rules, which may reject some."""
    thread = batch.thread
    agent = thread.agent
    thread.batch_count += 1
    batch.number = thread.batch_count
    batch.turn = thread.turn

    secrets.learn(thread, (place for item in asked for place in secrets.places_in_item(item)))
    rows = item_rows(batch, asked)
    if agent.rules:
        rules = BatchRules(batch)
        for item, row in zip(asked, rows, strict=True):
            ruling = rules.first(row)
            ruling.store_on(row, agent.rules_digest)
            row.required_approvals = ruling.needs.required(agent.required_approvals)
            if ruling.deadline_seconds:  # It takes the place of the agent's setting.
                due = batch.created_at + timedelta(seconds=ruling.deadline_seconds)
                row.expires_at = min(due, item.forgotten_at or due)
    batch.next_expiry = min((row.expires_at for row in rows if row.expires_at), default=None)
    if agent.remind_seconds:
        batch.remind_at = batch.created_at + timedelta(seconds=agent.remind_seconds)

    batch.save(force_insert=True)
    Item.objects.bulk_create(rows)
    rule_votes.reject(rows)
    return rows


def require_open(batch: Batch) -> Batch:
    if batch.status == BatchStatus.OPEN:
        return batch
    if batch.submitted_as == Submitter.WITHDRAWAL:
        detail = f"This batch was withdrawn by {batch.submitter_name}, so none of it will run."
    elif batch.submitted_by:
        detail = f"This batch was already submitted by {batch.submitted_by}."
    else:
        detail = "This batch can no longer be decided."
    raise Conflict("already_submitted", detail)


def require_version(batch: Batch, version: int | None) -> None:
    if version is not None and version != batch.version:
        raise Conflict("stale_batch", "The batch has changed since you read it. Look at it again.")


def set_status(batch: Batch, status: BatchStatus) -> None:
    """Move the batch out of `open`, and clear its deadline and its reminder."""
    batch.status = status
    batch.next_expiry = None
    batch.remind_at = None
    batch.save_new_version()
    if status in (BatchStatus.SETTLED, BatchStatus.CLOSED):
        milestone.send(Batch, event=Milestone.BATCH_SETTLED, thread=batch.thread, batch_id=batch.pk)
