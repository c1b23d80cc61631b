"""An item's three forms: its row, the core's class, and its description on the audit trail."""

from collections.abc import Sequence
from dataclasses import fields

from approvals.core import items
from approvals.core.values import Json
from approvals.core.votes import Decision
from approvals.models import Batch, Item, ToolCall
from approvals.presenting import lookups, secrets

_NOT_IN_THE_ROW = ("listed", "forgotten_at", "free_form", "id", "batch_number", "decision")
_FIELDS = [field.name for field in fields(items.Item) if field.name not in _NOT_IN_THE_ROW]


def core_item(row: Item) -> items.Item:
    values = {name: getattr(row, name) for name in _FIELDS}
    return items.Item(**values, id=str(row.pk), batch_number=row.batch.number, decision=row.decided)


def item_rows(batch: Batch, asked: Sequence[items.Item]) -> list[Item]:
    """Make the rows for a new batch's items. They are not stored yet."""
    numbers = [item.call_number for item in asked if item.call_number]
    about = ToolCall.objects.filter(thread=batch.thread_id, number__in=numbers).only("number", "evidence")
    calls: dict[int | None, ToolCall] = {call.number: call for call in about}
    return [
        Item(
            batch=batch,
            position=position,
            tool_call=calls.get(item.call_number),
            **lookups.of_item(secrets.masks_of(batch.thread), item),
            **{name: getattr(item, name) for name in _FIELDS},
        )
        for position, item in enumerate(asked)
    ]


def describe(item: Item, decision: Decision) -> Json:
    """Describe a vote or a decision for the audit trail, with the arguments exactly as they were decided on."""
    return {
        "batch": str(item.batch_id),
        "item": str(item.pk),
        "action": decision.action,
        "reason": decision.reason,
        "tool": item.tool,
        "arguments": item.arguments_after(decision.edited_arguments),
        "edited": decision.edited_arguments is not None,
        "payload": decision.payload,
        "rule": item.rule or None,
    }
