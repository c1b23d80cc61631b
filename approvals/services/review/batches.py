"""Opening a batch, and moving it from one status to the next."""

from collections.abc import Sequence

from approvals.core.items import Item
from approvals.core.runs import Stall
from approvals.models import Batch, BatchStatus, Run, Thread

from ..errors import Conflict
from ..signals import Milestone, milestone
from ..threads import client_tools, store


def open_batch(thread: Thread, run: Run, dialect: str, items: Sequence[Item]) -> Batch:
    thread.batch_count += 1
    next_expiry = min((item.expires_at for item in items if item.expires_at), default=None)
    batch = thread.batches.create(
        number=thread.batch_count, run=run, turn=thread.turn, dialect=dialect, next_expiry=next_expiry
    )
    store.create_items(batch, items)
    client_tools.note_gated(thread.agent, (item.tool for item in items))
    return batch


def require_version(batch: Batch, version: int | None) -> None:
    if version is not None and version != batch.version:
        raise Conflict("stale_batch", "The batch has changed since you read it. Look at it again.")


def stall(batch: Batch, cause: Stall, pending: Sequence[Item]) -> None:
    """`pending` are the items that the agent may still be waiting for."""
    batch.stall, batch.held, batch.next_expiry = cause, [item.id for item in pending], None
    set_status(batch, BatchStatus.STALLED)


def set_status(batch: Batch, status: BatchStatus) -> None:
    batch.status = status
    batch.save_new_version()
    if status in (BatchStatus.SETTLED, BatchStatus.CLOSED):
        milestone.send(Batch, event=Milestone.BATCH_SETTLED, thread=batch.thread, batch_id=batch.pk)
