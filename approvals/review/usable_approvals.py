"""Whether a submitted approval may be used now. Sending, each recovery and each permit ask here."""

from collections.abc import Collection
from enum import Enum, auto
from uuid import UUID

from approvals.models import Batch, Item, SaidNo, Submitter, Thread

from . import tally
from .tally import Tally

# Why an approval may not be used, as the end of a sentence.
LAPSED = (
    "an approval has expired, its voter has lost the right to give it, the rules no longer allow it, "
    "someone has since said no, or no reviewer has seen that the agent's address has changed"
)


class Use(Enum):
    SEND = auto()  # It leaves for the first time.
    RECOVER = auto()  # A recovery sends it again, or carries it over to another item.
    PERMIT = auto()  # Its tool is about to start. It was decided in time, so its deadline no longer matters.


def usable(thread: Thread, item_ids: Collection[str | UUID], use: Use) -> dict[Item, Tally]:
    """Count the votes on these submitted items again, and give those whose decisions stand. A refusal always does."""
    items = list(Item.objects.filter(pk__in=item_ids).select_related("batch").defer("batch__held").order_by("pk"))
    batches: dict[UUID, Batch] = {}
    for item in items:
        item.batch = batches.setdefault(item.batch_id, item.batch)
        item.batch.thread = thread

    as_of = None
    if use == Use.PERMIT:
        as_of = max((batch.submitted_at for batch in batches.values() if batch.submitted_at), default=None)
    taken_back = {batch for batch in batches.values() if _is_taken_back(batch, use)}
    standing = {}
    for item, counted in tally.count(items, as_of).items():
        submitted = item.decided
        if submitted is None:
            continue
        is_unchanged = counted.decision is not None and counted.decision.substance == submitted.substance
        if submitted.refuses or (is_unchanged and submitted.action in item.actions and item.batch not in taken_back):
            standing[item] = counted
    return standing


def are_usable(thread: Thread, item_ids: Collection[str | UUID], use: Use) -> bool:
    return len(usable(thread, item_ids, use)) == len(item_ids)


def _is_taken_back(batch: Batch, use: Use) -> bool:
    """Say whether something has happened since the submit that takes back every approval in the batch."""
    thread = batch.thread
    if batch.is_submitted_without_reviewer and batch.approvals_need_a_reviewer:
        return True
    if thread.said_no == SaidNo.PENDING:  # It came after the submit, or it would have cancelled this batch.
        return True
    if thread.said_no != SaidNo.WITHDRAWN:
        return False
    later_withdrawals = thread.batches.filter(number__gt=batch.number, submitted_as=Submitter.WITHDRAWAL)
    return use == Use.RECOVER or later_withdrawals.exists()
