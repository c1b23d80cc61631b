"""Recording, in the audit trail and for Insights, how each decided call ended."""

from django.db.models import F, Q

from approvals.core.calls import Call, CallStatus, Sign, action_of
from approvals.core.values import Json, dumps
from approvals.models import AuditEntry, Item, Thread, ToolCall, request_fields

from .. import audit
from ..access import THE_CONSOLE
from . import figures, store

# A call is decided by its own item, or by one that names no call, which its evidence then says.
_DECIDED = ~Q(decision="") | Q(evidence__contains=dumps({"kind": Sign.COVERED}).strip("{}"))


def record(thread: Thread) -> None:
    """Add `call.ended` for each decided call that is over, unless the trail already says how it stands."""
    over = thread.calls.filter(_DECIDED).exclude(status__in=[CallStatus.WAITING, CallStatus.RUNNING])
    if not (rows := list(over.exclude(ended_as=F("status")).order_by("number"))):
        return
    about_these = Q(tool_call__in=rows) | Q(batch__thread=thread, tool_call=None)
    items = list(Item.objects.filter(about_these).select_related("batch__run").defer(*request_fields("batch", "run")))
    entries = [audit.entry(THE_CONSOLE, "call.ended", thread, **_described(row, items)) for row in rows]
    for row, entry in zip(rows, AuditEntry.objects.bulk_create(entries), strict=True):
        row.ended_as, row.ended_entry = row.status, entry
    figures.count(thread, rows, items)
    ToolCall.objects.bulk_update(rows, ["ended_as", "ended_entry", "counted_as"])


def _described(row: ToolCall, items: list[Item]) -> Json:
    call = store.core_call(row)
    named = call.action == call.decision
    about_it = [item for item in items if item.tool_call_id == row.pk] if named else _covering(call, items)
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
    """The items that name no call, in the last such batch that was asked before the call was covered."""
    covered_in = call.signs(Sign.COVERED)[0]["run"]
    untied = [item for item in items if item.tool_call_id is None]
    earlier = [item for item in untied if call.run_number <= item.batch.run.number < covered_in] or untied
    last = max((item.batch.number for item in earlier), default=0)
    return [item for item in earlier if item.batch.number == last]
