"""Opening a batch, and moving it from one status to the next."""

from collections.abc import Sequence
from datetime import timedelta

from approvals import models
from approvals.core.items import Item
from approvals.core.runs import Stall
from approvals.models import Batch, BatchStatus, Run, Thread

from ..errors import Conflict
from ..signals import Milestone, milestone
from ..threads import client_tools, store
from . import rule_votes
from .rulings import BatchRules


def open_batch(thread: Thread, run: Run, dialect: str, items: Sequence[Item]) -> Batch:
    thread.batch_count += 1
    batch = Batch(thread=thread, number=thread.batch_count, run=run, turn=thread.turn, dialect=dialect)
    rows, rules = store.item_rows(batch, items), BatchRules(batch)
    if thread.agent.rules:
        for item, row in zip(items, rows, strict=True):
            ruling = rules.first(row)
            ruling.store_on(row, thread.agent.rules_digest)
            row.required_approvals = ruling.needs.required(thread.agent.required_approvals)
            if ruling.deadline_seconds:  # it takes the place of the agent's setting
                due = batch.created_at + timedelta(seconds=ruling.deadline_seconds)
                row.expires_at = min(due, item.forgotten_at or due)
    batch.next_expiry = min((row.expires_at for row in rows if row.expires_at), default=None)
    if seconds := thread.agent.remind_seconds:
        batch.remind_at = batch.created_at + timedelta(seconds=seconds)
    batch.save(force_insert=True)
    models.Item.objects.bulk_create(rows)
    rule_votes.reject(rows)
    client_tools.note_gated(thread.agent, (item.tool for item in items))
    return batch


def require_version(batch: Batch, version: int | None) -> None:
    if version is not None and version != batch.version:
        raise Conflict("stale_batch", "The batch has changed since you read it. Look at it again.")


def stall(batch: Batch, cause: Stall, pending: Sequence[Item]) -> None:
    """`pending` are the items that the agent may still be waiting for."""
    batch.stall, batch.held = cause, [item.id for item in pending]
    set_status(batch, BatchStatus.STALLED)


def set_status(batch: Batch, status: BatchStatus) -> None:
    """To any but `open`, so nothing about it is due any more."""
    batch.status, batch.next_expiry, batch.remind_at = status, None, None
    batch.save_new_version()
    if status in (BatchStatus.SETTLED, BatchStatus.CLOSED):
        milestone.send(Batch, event=Milestone.BATCH_SETTLED, thread=batch.thread, batch_id=batch.pk)
