"""Keeping the counts for Insights up to date as calls end."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import F

from approvals.core import figures
from approvals.core.calls import action_of
from approvals.core.items import Kind
from approvals.models import DailyFigure, Item, Thread, ToolCall


def count(thread: Thread, calls: Sequence[ToolCall], items: Sequence[Item]) -> None:
    """Count those of the calls that an approval item decided. The caller stores their `counted_as`."""
    changes: Counter[figures.Figure] = Counter()
    by_decision = {(item.tool_call_id, action_of(item.decided)): item for item in items if item.decided}
    for call in calls:
        item = by_decision.get((call.pk, call.decision))
        if item and item.kind == Kind.APPROVAL and item.decided and item.batch.submitted_at:
            times = {"asked_at": item.batch.created_at, "decided_at": item.batch.submitted_at}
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
