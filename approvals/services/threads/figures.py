"""Keeping the counts for Insights up to date as calls end."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache

from django.db.models import F

from approvals.core import figures
from approvals.core.calls import action_of
from approvals.core.items import Kind
from approvals.models import AuditEntry, Batch, DailyFigure, Item, Thread, ToolCall


def count(thread: Thread, calls: Sequence[ToolCall], items: Sequence[Item]) -> None:
    """Count those of the calls that an approval item decided. The caller stores their `counted_as`."""
    changes: Counter[figures.Figure] = Counter()
    by_decision = {(item.tool_call_id, action_of(item.decided)): item for item in items if item.decided}
    decided_at = cache(_decided_at)
    for call in calls:
        item = by_decision.get((call.pk, call.decision))
        if item and item.kind == Kind.APPROVAL and item.decided:
            times = {"asked_at": item.batch.created_at, "decided_at": decided_at(item.batch)}
            carried, was, call.counted_as = bool(item.carried_from_id or call.retry_of), call.counted_as, call.status
            for figure, change in figures.changes(
                call.name, item.decided, **times, carried=carried, was=was, now=call.status
            ):
                changes[figure] += change
    # In one order, so that two transactions cannot wait for each other.
    for figure, change in sorted(changes.items()):
        row = DailyFigure.objects.filter(agent=thread.agent_id, **figure._asdict())
        if change and not row.update(count=F("count") + change):
            DailyFigure.objects.bulk_create(
                [DailyFigure(agent_id=thread.agent_id, **figure._asdict())], ignore_conflicts=True
            )
            row.update(count=F("count") + change)


def _decided_at(batch: Batch) -> datetime:
    """A batch that was never submitted was decided when its thread was given up."""
    if batch.submitted_at:
        return batch.submitted_at
    given_up = AuditEntry.objects.filter(thread=batch.thread_id, action="thread.abandoned", at__gte=batch.created_at)
    return given_up.order_by("at").values_list("at", flat=True).first() or batch.created_at
