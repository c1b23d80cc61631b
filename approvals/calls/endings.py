"""Recording, in the audit trail and for Insights, how each decided call ended."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache

from django.db.models import F, Q
from django.dispatch import receiver

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.common.signals import came_to_rest
from approvals.core import figures
from approvals.core.calls import Call, CallStatus, Sign, action_of
from approvals.core.items import Kind
from approvals.core.values import Json, dumps
from approvals.models import AuditEntry, Batch, DailyFigure, Item, Thread, ThreadStatus, ToolCall

from . import store

# A call is decided by its own item, or by one that names no call, which its evidence then says.
_DECIDED = ~Q(decision="") | Q(evidence__contains=dumps({"kind": Sign.COVERED}).strip("{}"))
_OVER = [status for status in CallStatus if status not in (CallStatus.WAITING, CallStatus.RUNNING)]
_OF_A_BATCH = ("thread", "number", "run", "created_at", "submitted_at")
_OF_AN_ITEM = ("tool_call", "kind", "decision", "rule", "carried_from", *(f"batch__{name}" for name in _OF_A_BATCH))


@receiver(came_to_rest)
def _on_coming_to_rest(thread: Thread, **_: object) -> None:
    is_at_its_first_batch = thread.batch_count == 1 and thread.status == ThreadStatus.WAITING
    if thread.batch_count and not is_at_its_first_batch:  # Otherwise nothing has been decided yet.
        record(thread)


def record(thread: Thread) -> None:
    """Add `call.ended` for each decided call that is over, unless the trail already says how it stands."""
    over = ToolCall.objects.filter(_DECIDED, thread=thread, status__in=_OVER).exclude(ended_as=F("status"))
    rows = list(over.order_by("number"))
    if not rows:
        return
    about_these = Q(tool_call__in=rows)
    if any(row.has(Sign.COVERED) for row in rows):
        about_these |= Q(batch__thread=thread, tool_call=None)
    items = list(Item.objects.filter(about_these).select_related("batch").only(*_OF_AN_ITEM))
    entries = [audit.entry(THE_CONSOLE, "call.ended", thread, **_described(row, items)) for row in rows]
    for row, entry in zip(rows, AuditEntry.objects.bulk_create(entries), strict=True):
        row.ended_as = row.status
        row.ended_entry = entry
    _count(thread, rows, items)
    ToolCall.objects.bulk_update(rows, ["ended_as", "ended_entry", "counted_as"])


def _described(row: ToolCall, items: list[Item]) -> Json:
    call = store.core_call(row)
    named = call.action == call.decision
    if named:
        about_it = [item for item in items if item.tool_call_id == row.pk]
    else:
        about_it = _covering(call, items)
    # Where several items guard the call, those who said otherwise did not decide it.
    decisions = [decision for item in about_it if (decision := item.decided) and action_of(decision) == call.action]
    return {
        "call": str(row.pk),
        "batch": str(about_it[0].batch_id) if about_it else None,
        "tool": call.name,
        "arguments": call.arguments,
        "edited": call.edited_arguments is not None,
        "proposed_arguments": call.proposed_arguments,
        "arguments_differ": call.has(Sign.CHANGED),
        "named": named,
        "rule": next((item.rule for item in about_it if item.rule), None),
        "action": call.action,
        "reason": call.reason,
        "by": list(dict.fromkeys(name for decision in decisions for name in decision.by)),
        "status": call.status,
        "confirmed_by": call.confirmed_by,
    }


def _covering(call: Call, items: list[Item]) -> list[Item]:
    """Give the items that name no call, in the last such batch that was asked before the call was covered."""
    covered_in = call.signs(Sign.COVERED)[0]["run"]
    untied = [item for item in items if item.tool_call_id is None]
    earlier = [
        item for item in untied if item.batch.run and call.run_number <= item.batch.run.number < covered_in
    ] or untied
    last = max((item.batch.number for item in earlier), default=0)
    return [item for item in earlier if item.batch.number == last]


def _count(thread: Thread, calls: Sequence[ToolCall], items: Sequence[Item]) -> None:
    """Count those of the calls that an approval item decided. The caller stores their `counted_as`."""
    changes: Counter[figures.Figure] = Counter()
    by_decision = {(item.tool_call_id, action_of(item.decided)): item for item in items if item.decided}
    decided_at = cache(_decided_at)
    for call in calls:
        item = by_decision.get((call.pk, call.decision))
        if item and item.kind == Kind.APPROVAL and item.decided:
            times = {"asked_at": item.batch.created_at, "decided_at": decided_at(item.batch)}
            carried = bool(item.carried_from_id or call.retry_of)
            was = call.counted_as
            call.counted_as = call.status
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
