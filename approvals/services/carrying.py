"""Carrying approvals over to the calls that a reask brought back."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet

from approvals.core import recovery
from approvals.core.calls import Chip
from approvals.core.conversation import Conversation
from approvals.core.runs import RunKind
from approvals.core.votes import Action
from approvals.models import Batch, Item, Run, Thread, Vote
from approvals.models.prepared import prepared

from . import audit, batches, store, tally
from .access import THE_CONSOLE


@prepared
def _follow_ups(thread_id: UUID, turn: int) -> QuerySet[Run]:
    return Run.objects.filter(thread=thread_id, turn=turn, kind=RunKind.FOLLOW_UP).order_by("-number")


def carry_over(thread: Thread, batch: Batch, conversation: Conversation) -> None:
    """Apply each unspent approval once, to a call that the follow-up run proposed. Submit if that decides all."""
    follow_up = _follow_ups.first(thread.pk, thread.turn)
    if follow_up is None:
        return
    rows = list(batch.items.all())
    standing = tally.standing(thread, batch, follow_up.item_ids)
    unspent = {
        row: store.core_item(row) for row in Item.objects.filter(pk__in=standing, carried_to=None).order_by("pk")
    }
    # If the agent has reported on the old call after all, its approval is used up.
    unspent = {
        row: item for row, item in unspent.items() if conversation.calls[item.call_number or 0].status == Chip.NOT_RUN
    }
    for row in rows:
        call = conversation.calls.get(row.call_number or 0)
        if call is None or call.run_number != follow_up.number or call.status != Chip.WAITING:
            continue
        asked = store.core_item(row)
        if origin := next((each for each, item in unspent.items() if recovery.carries_to(item, asked)), None):
            del unspent[origin]
            _carry(thread, origin, row, standing[str(origin.pk)].counted)
    if tally.recount(thread, batch, rows):
        batch.version += 1
        batch.save(update_fields=["version"])
    # Items that share an interrupt id are for people to look at.
    distinct = len({row.interrupt_id for row in rows}) == len(rows)
    if distinct and all(row.carried_from_id and row.decided and not row.decided.refuses for row in rows):
        batches.freeze(THE_CONSOLE, thread, batch, rows)


def _carry(thread: Thread, origin: Item, row: Item, votes: Sequence[Vote]) -> None:
    row.carried_from = origin
    row.save(update_fields=["carried_from"])
    Vote.objects.bulk_create(
        Vote(item=row, user=vote.user, action=Action.APPROVE, reason=vote.reason, carried=True, at=vote.at)
        for vote in votes
    )
    by = [vote.user.username for vote in votes]
    data = {"item": str(row.pk), "carried_from": str(origin.pk), "tool": row.tool, "arguments": row.arguments, "by": by}
    audit.record(THE_CONSOLE, "item.approval_carried", thread, **data)
