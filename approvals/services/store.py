"""Between the core's values and their rows, which share their field names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import chain
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from approvals.core import calls, conversation, items, values
from approvals.core.conversation import Conversation
from approvals.models import Batch, Event, Item, Message, Run, Thread, ThreadInput, ToolCall
from approvals.models.prepared import prepared

_EVENTS_AT_ONCE = 199  # some builds of SQLite take 999 parameters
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
            ThreadInput.objects.filter(thread=thread).update(state=changed.state)
        stamp = {"thread_id": thread.pk, "version": thread.version}
        tool_calls += [
            ToolCall(**stamp, **_values(call, _CALL), search_text=_search_text(call))
            for call in changed.calls.values()
            if call.dirty
        ]
        messages += [Message(**stamp, **_values(message, _MESSAGE)) for message in changed.messages if message.dirty]
    ToolCall.objects.bulk_create(
        tool_calls,
        update_conflicts=True,
        unique_fields=["thread", "number"],
        update_fields=[*_CALL[1:], "version", "search_text"],
    )
    Message.objects.bulk_create(
        messages, update_conflicts=True, unique_fields=["thread", "number"], update_fields=[*_MESSAGE[1:], "version"]
    )


def append_events(runs: Iterable[tuple[Run, Iterable[tuple[int, str]]]]) -> None:
    """Store each run's numbered frames. A model for each would cost ten times as much."""
    rows, now = [], connection.ops.adapt_datetimefield_value(timezone.now())
    for run, frames in runs:
        thread_id, run_id = (Run._meta.pk.get_db_prep_value(each, connection) for each in (run.thread_id, run.pk))
        rows += [(thread_id, run_id, sequence, values.storable(frame), now) for sequence, frame in frames]
    if not rows:
        return
    table = f"{Event._meta.db_table} (thread_id, run_id, sequence, data, at)"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return
        # Not `executemany`, which gives up the interpreter at every row and must then wait for it.
        for start in range(0, len(rows), _EVENTS_AT_ONCE):
            some = rows[start : start + _EVENTS_AT_ONCE]
            blanks = ", ".join(["(%s, %s, %s, %s, %s)"] * len(some))
            cursor.execute(f"INSERT INTO {table} VALUES {blanks}", list(chain.from_iterable(some)))


def _search_text(call: calls.Call) -> str:
    if not call.announced:
        return call.name.casefold()
    parts = [call.proposed_arguments, call.edited_arguments]
    return " ".join([call.name, *(values.as_json_text(part) for part in parts)]).casefold()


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


def create_items(batch: Batch, asked: Sequence[items.Item]) -> list[Item]:
    numbers = [item.call_number for item in asked if item.call_number is not None]
    call_ids = dict(ToolCall.objects.filter(thread=batch.thread_id, number__in=numbers).values_list("number", "pk"))
    return Item.objects.bulk_create(
        Item(batch=batch, position=position, tool_call_id=call_ids.get(item.call_number or 0), **_values(item, _ITEM))
        for position, item in enumerate(asked)
    )
