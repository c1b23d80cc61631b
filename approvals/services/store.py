"""Between the core's values and their rows, which share their field names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from approvals.core import calls, conversation, items, values
from approvals.core.conversation import Conversation
from approvals.models import Batch, Event, Item, Message, Run, Thread, ThreadInput, ToolCall, statements
from approvals.models.prepared import prepared

_CALL = [field.name for field in fields(calls.Call)]
_MESSAGE = [field.name for field in fields(conversation.Message)]
_ITEM = [
    field.name
    for field in fields(items.Item)
    if field.name not in ("listed", "free_form", "id", "batch_number", "decision")
]


def _values(source: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


@prepared
def _calls(thread_id: UUID, version: int) -> QuerySet[ToolCall, Any]:
    return ToolCall.objects.filter(thread=thread_id, version__gt=version).order_by("number").values_list(*_CALL)


def calls_since(thread_id: UUID, version: int) -> list[calls.Call]:
    """Those that have changed since the thread had this version."""
    return [calls.Call(*row) for row in _calls(thread_id, version)]


@prepared
def _messages(thread_id: UUID) -> QuerySet[Message, Any]:
    return Message.objects.filter(thread=thread_id).order_by("position").values_list(*_MESSAGE)


@prepared
def _state(thread_id: UUID) -> QuerySet[ThreadInput, Any]:
    return ThreadInput.objects.filter(thread=thread_id).values_list("state", flat=True)


def load_conversation(thread: Thread) -> Conversation:
    loaded = Conversation(
        calls_since(thread.pk, -1),
        [conversation.Message(*row) for row in _messages(thread.pk)],
        *_state(thread.pk),
    )
    loaded.mark_stored()
    return loaded


def save_conversation(thread: Thread, changed: Conversation) -> None:
    save_conversations({thread: changed})


def save_conversations(conversations: Mapping[Thread, Conversation]) -> None:
    """Write what changed. Writing the same changes twice does no harm."""
    tool_calls, messages = [], []
    for thread, changed in conversations.items():
        if changed.dropped_calls:
            thread.calls.filter(number__in=changed.dropped_calls).delete()
        if changed.dropped_messages:
            thread.messages.filter(number__in=changed.dropped_messages).delete()
        if changed.state_dirty:
            _state.update(thread.pk, state=changed.state)
        stamp = {"thread_id": thread.pk, "version": thread.version}
        tool_calls += [
            ToolCall(**stamp, **_values(call, _CALL), search_text=_search_text(call))
            for call in changed.calls.values()
            if call.dirty
        ]
        messages += [Message(**stamp, **_values(message, _MESSAGE)) for message in changed.messages if message.dirty]
    statements.insert(tool_calls, unique=["thread", "number"], replacing=[*_CALL[1:], "version", "search_text"])
    statements.insert(messages, unique=["thread", "number"], replacing=[*_MESSAGE[1:], "version"])


def append_events(runs: Iterable[tuple[Run, Iterable[tuple[int, str]]]]) -> None:
    """Store each run's numbered frames. A model for each would cost ten times as much."""
    rows, now = [], str(connection.ops.adapt_datetimefield_value(timezone.now()))
    for run, frames in runs:
        thread_id, run_id = run.thread_id.hex, run.pk.hex  # as SQLite holds them, and PostgreSQL reads them
        rows += [(thread_id, run_id, sequence, values.storable(frame), now) for sequence, frame in frames]
    if not rows:
        return
    table = f"{Event._meta.db_table} (thread_id, run_id, sequence, data, at)"
    if connection.vendor != "postgresql":
        statements.insert_values(table, rows)
        return
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {table} FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def _search_text(call: calls.Call) -> str:
    if not call.announced:
        return call.name.casefold()
    parts = [call.proposed_arguments, call.edited_arguments]
    return " ".join([call.name, *(values.as_json_text(part) for part in parts)]).casefold()


def core_call(row: ToolCall) -> calls.Call:
    return calls.Call(**_values(row, _CALL))


def core_item(row: Item, batch_number: int = 0) -> items.Item:
    return items.Item(**_values(row, _ITEM), id=str(row.pk), batch_number=batch_number, decision=row.decided)


@prepared
def _last_items(thread_id: UUID) -> QuerySet[Item]:
    last_turn = Batch.objects.filter(thread=thread_id).order_by("-number").values("turn")[:1]
    rows = Item.objects.filter(batch__thread=thread_id, batch__turn=last_turn)
    return rows.select_related("batch").defer("batch__held").order_by("batch__number", "position")


def decided_items(thread: Thread) -> list[items.Item]:
    """The items of the last turn that had any, in the order in which they were asked."""
    return [core_item(row, row.batch.number) for row in _last_items(thread.pk)]


def pick(decided: Sequence[items.Item], ids: Sequence[str]) -> list[items.Item]:
    by_id = {item.id: item for item in decided}
    return [by_id[item_id] for item_id in ids]


@prepared
def _batch(thread_id: UUID, batch_id: UUID) -> QuerySet[Batch]:
    return Batch.objects.filter(thread=thread_id, pk=batch_id)


def batch_of(thread: Thread, batch_id: UUID) -> Batch:
    """As it is now, which under the thread's lock is how it stays."""
    (batch,) = _batch(thread.pk, batch_id)
    batch.thread = thread
    return batch


@prepared
def items_in(batch_ids: list[UUID]) -> QuerySet[Item]:
    return Item.objects.filter(batch__in=batch_ids)


@prepared
def _call_ids(thread_id: UUID, numbers: list[int]) -> QuerySet[ToolCall, tuple[int, UUID]]:
    return ToolCall.objects.filter(thread=thread_id, number__in=numbers).values_list("number", "pk")


def create_items(batch: Batch, asked: Sequence[items.Item]) -> list[Item]:
    call_ids = dict(_call_ids(batch.thread_id, [item.call_number for item in asked if item.call_number is not None]))
    return statements.insert(
        Item(batch=batch, position=position, tool_call_id=call_ids.get(item.call_number or 0), **_values(item, _ITEM))
        for position, item in enumerate(asked)
    )
