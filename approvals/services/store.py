"""Between the core's values and their rows, which share their field names."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from django.db.models import QuerySet

from approvals.core import calls, conversation, items, values
from approvals.core.conversation import Conversation
from approvals.models import Batch, Item, Message, Thread, ThreadInput, ToolCall

_CALL = [field.name for field in fields(calls.Call)]
_MESSAGE = [field.name for field in fields(conversation.Message)]
_ITEM = [
    field.name
    for field in fields(items.Item)
    if field.name not in ("listed", "free_form", "id", "batch_number", "decision")
]


def _values(source: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def load_calls(rows: QuerySet[ToolCall]) -> list[calls.Call]:
    return [calls.Call(*row) for row in rows.order_by("number").values_list(*_CALL)]


def load_conversation(thread: Thread) -> Conversation:
    loaded = Conversation(
        load_calls(thread.calls.all()),
        [conversation.Message(*row) for row in thread.messages.order_by("position").values_list(*_MESSAGE)],
        ThreadInput.objects.values_list("state", flat=True).get(thread=thread),
    )
    loaded.mark_stored()
    return loaded


def save_conversation(thread: Thread, changed: Conversation) -> None:
    """Write what changed. Writing the same changes twice does no harm."""
    if changed.dropped_calls:
        thread.calls.filter(number__in=changed.dropped_calls).delete()
    if changed.dropped_messages:
        thread.messages.filter(number__in=changed.dropped_messages).delete()
    stamp = {"thread": thread, "version": thread.version}
    ToolCall.objects.bulk_create(
        [
            ToolCall(**stamp, **_values(call, _CALL), search_text=_search_text(call))
            for call in changed.calls.values()
            if call.dirty
        ],
        update_conflicts=True,
        unique_fields=["thread", "number"],
        update_fields=[*_CALL[1:], "version", "search_text"],
    )
    Message.objects.bulk_create(
        [Message(**stamp, **_values(message, _MESSAGE)) for message in changed.messages if message.dirty],
        update_conflicts=True,
        unique_fields=["thread", "number"],
        update_fields=[*_MESSAGE[1:], "version"],
    )
    if changed.state_dirty:
        ThreadInput.objects.filter(thread=thread).update(state=changed.state)


def _search_text(call: calls.Call) -> str:
    if not call.announced:
        return call.name.casefold()
    parts = [call.proposed_arguments, call.edited_arguments]
    return " ".join([call.name, *(values.as_json_text(part) for part in parts)]).casefold()


def core_item(row: Item, batch_number: int = 0) -> items.Item:
    return items.Item(**_values(row, _ITEM), id=str(row.pk), batch_number=batch_number, decision=row.decided)


def decided_items(thread: Thread) -> list[items.Item]:
    """The items of the last turn that had any, in the order in which they were asked."""
    last_turn = thread.batches.order_by("-number").values("turn")[:1]
    rows = Item.objects.filter(batch__thread=thread, batch__turn=last_turn).select_related("batch").defer("batch__held")
    return [core_item(row, row.batch.number) for row in rows.order_by("batch__number", "position")]


def pick(decided: Sequence[items.Item], ids: Sequence[str]) -> list[items.Item]:
    by_id = {item.id: item for item in decided}
    return [by_id[item_id] for item_id in ids]


def create_items(batch: Batch, asked: Sequence[items.Item]) -> list[Item]:
    numbers = [item.call_number for item in asked if item.call_number is not None]
    call_ids = dict(ToolCall.objects.filter(thread=batch.thread_id, number__in=numbers).values_list("number", "pk"))
    return Item.objects.bulk_create(
        Item(batch=batch, position=position, tool_call_id=call_ids.get(item.call_number or 0), **_values(item, _ITEM))
        for position, item in enumerate(asked)
    )
