"""Loading the core's calls, messages and items from their rows, and saving them. Both have the same field names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any
from uuid import UUID

from approvals.core import calls, conversation, items, values
from approvals.core.conversation import Conversation
from approvals.models import Batch, Item, Message, Thread, ToolCall

_CALL = [field.name for field in fields(calls.Call)]
_MESSAGE = [field.name for field in fields(conversation.Message)]
_NOT_IN_ITEM_ROW = ("listed", "forgotten_at", "free_form", "id", "batch_number", "decision")
_ITEM = [field.name for field in fields(items.Item) if field.name not in _NOT_IN_ITEM_ROW]


def _values(source: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def calls_since(thread_id: UUID, version: int) -> list[calls.Call]:
    """The calls that have changed since the thread had this version."""
    rows = ToolCall.objects.filter(thread=thread_id, version__gt=version).order_by("number")
    return [calls.Call(**row) for row in rows.values(*_CALL)]


def load_conversation(thread: Thread) -> Conversation:
    messages = [conversation.Message(**row) for row in thread.messages.order_by("position").values(*_MESSAGE)]
    loaded = Conversation(calls_since(thread.pk, -1), messages, thread.input.state)
    loaded.mark_stored()
    return loaded


def save_conversation(thread: Thread, changed: Conversation) -> None:
    save_conversations({thread: changed})


def save_conversations(conversations: Mapping[Thread, Conversation]) -> None:
    """Write what has changed. Writing the same changes twice does no harm."""
    tool_calls, messages = [], []
    for thread, changed in conversations.items():
        if changed.dropped_calls:
            thread.calls.filter(number__in=changed.dropped_calls).delete()
        if changed.dropped_messages:
            thread.messages.filter(number__in=changed.dropped_messages).delete()
        if changed.state_dirty:
            thread.input.state = changed.state
            thread.input.save(update_fields=["state"])
        stamp = {"thread": thread, "version": thread.version}
        tool_calls += [
            ToolCall(**stamp, **_values(call, _CALL), search_text=_search_text(call))
            for call in changed.calls.values()
            if call.dirty
        ]
        messages += [Message(**stamp, **_values(message, _MESSAGE)) for message in changed.messages if message.dirty]
    by_number: Any = {"update_conflicts": True, "unique_fields": ["thread", "number"]}
    ToolCall.objects.bulk_create(tool_calls, **by_number, update_fields=[*_CALL, "version", "search_text"])
    Message.objects.bulk_create(messages, **by_number, update_fields=[*_MESSAGE, "version"])


def _search_text(call: calls.Call) -> str:
    if not call.announced:
        return call.name.casefold()
    parts = [call.proposed_arguments, call.edited_arguments]
    return " ".join([call.name, *(values.as_json_text(part) for part in parts)]).casefold()


def save_outcome(thread: Thread, row: ToolCall, call: calls.Call) -> None:
    """Store what the guard or a reviewer has said of one call of the locked thread."""
    row.receipt, row.status, row.result, row.evidence = call.receipt, call.status, call.result, call.evidence
    row.version = thread.version
    row.save(update_fields=["receipt", "status", "result", "evidence", "version"])


def note_retries(thread: Thread, first_attempts: Mapping[int, int]) -> None:
    """By a new call's number, that of the call which did not run and for which it was asked."""
    rows = list(thread.calls.filter(number__in=first_attempts).only("number", "thread"))
    for row in rows:
        row.retry_of = first_attempts[row.number]
    ToolCall.objects.bulk_update(rows, ["retry_of"])


def core_call(row: ToolCall) -> calls.Call:
    return calls.Call(**_values(row, _CALL))


def core_item(row: Item) -> items.Item:
    return items.Item(**_values(row, _ITEM), id=str(row.pk), batch_number=row.batch.number, decision=row.decided)


def last_turn_items(thread: Thread) -> list[items.Item]:
    """The items of the last turn that had any, decided or not, in the order in which they were asked."""
    if not thread.batch_count:
        return []
    last_turn = thread.batches.order_by("-number").values("turn")[:1]
    rows = Item.objects.filter(batch__thread=thread, batch__turn=last_turn).order_by("batch__number", "position")
    return [core_item(row) for row in rows.select_related("batch").defer("batch__held")]


def with_ids(among: Sequence[items.Item], ids: Sequence[str]) -> list[items.Item]:
    by_id = {item.id: item for item in among}
    return [by_id[item_id] for item_id in ids]


def item_rows(batch: Batch, asked: Sequence[items.Item]) -> list[Item]:
    """The rows for a new batch's items, which are not stored yet."""
    about = batch.thread.calls.filter(number__in=[item.call_number for item in asked if item.call_number])
    rows: dict[int | None, ToolCall] = {row.number: row for row in about.only("thread", "number", "evidence")}
    return [
        Item(
            batch=batch,
            position=position,
            tool_call=rows.get(item.call_number),
            search_text=items.search_text(item.message, item.facts),
            **_values(item, _ITEM),
        )
        for position, item in enumerate(asked)
    ]
