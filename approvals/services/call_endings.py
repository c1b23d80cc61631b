"""Recording in the audit trail how each decided call ended."""

from collections import defaultdict
from uuid import UUID

from django.db.models import F

from approvals.core.calls import Chip, action_of
from approvals.core.values import Json
from approvals.models import Item, Thread, ToolCall, statements

from . import audit
from .access import THE_CONSOLE


def record(thread: Thread) -> None:
    """Add `call.ended` for each decided call that is over, unless the trail already says how it stands."""
    over = thread.calls.exclude(decision="").exclude(status__in=[Chip.WAITING, Chip.RUNNING])
    if not (calls := list(over.exclude(ended_as=F("status")).defer("result", "evidence").order_by("number"))):
        return
    items: dict[UUID | None, list[Item]] = defaultdict(list)
    for item in Item.objects.filter(tool_call__in=calls).only("tool_call", "batch", "decision"):
        items[item.tool_call_id].append(item)
    entries = [audit.entry(THE_CONSOLE, "call.ended", thread, **_described(call, items[call.pk])) for call in calls]
    for call, entry in zip(calls, statements.insert(entries), strict=True):
        call.ended_as, call.ended_entry = call.status, entry
    ToolCall.objects.bulk_update(calls, ["ended_as", "ended_entry"])


def _described(call: ToolCall, items: list[Item]) -> Json:
    # Where several items guard the call, those who said otherwise did not decide it.
    decisions = [decision for item in items if (decision := item.decided) and action_of(decision) == call.decision]
    return {
        "call": str(call.pk),
        "batch": str(items[0].batch_id) if items else None,
        "tool": call.name,
        "arguments": call.arguments,
        "edited": call.edited_arguments is not None,
        "action": call.decision,
        "reason": call.reason,
        "by": list(dict.fromkeys(name for decision in decisions for name in decision.by)),
        "status": call.status,
    }
