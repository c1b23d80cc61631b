"""Loading a thread's conversation from its rows, and saving it. A message has the same field names in both."""

from collections.abc import Mapping, Sequence
from dataclasses import fields

from approvals.calls import store
from approvals.core import items
from approvals.core.calls import Call
from approvals.models import Batch, Item, Message, Thread, ToolCall
from approvals.presenting import lookups, secrets
from approvals.review.items import core_item

from ..protocol import conversation
from ..protocol.conversation import Conversation

_FIELDS = [field.name for field in fields(conversation.Message)]


def load_conversation(thread: Thread, calls: dict[int, Call] | None = None) -> Conversation:
    """Load the conversation, round these calls if they have been loaded already."""
    if calls is None:
        calls = store.load_calls(thread)
    rows = Message.objects.filter(thread=thread).order_by("position").values(*_FIELDS)
    messages = [conversation.Message(**row) for row in rows]
    for message in messages:
        message.dirty = False
    return Conversation(calls.values(), messages, thread.input.state)


def save_conversation(thread: Thread, changed: Conversation) -> None:
    save_conversations({thread: changed})


def save_conversations(conversations: Mapping[Thread, Conversation]) -> None:
    """Write what has changed. Writing the same changes twice does no harm."""
    for thread, changed in conversations.items():
        if changed.dropped_calls:
            ToolCall.objects.filter(thread=thread, number__in=changed.dropped_calls).delete()
    # The calls go first, because the messages may repeat their secrets.
    store.save_calls({thread: changed.calls.values() for thread, changed in conversations.items()})
    rows = []
    for thread, changed in conversations.items():
        if changed.dropped_messages:
            Message.objects.filter(thread=thread, number__in=changed.dropped_messages).delete()
        if changed.state_dirty:
            thread.input.state = changed.state
            thread.input.save(update_fields=["state"])
        for message in changed.messages:
            if message.dirty:
                values = {name: getattr(message, name) for name in _FIELDS}
                values |= lookups.of_message(secrets.masks_of(thread), message.origin, message.body)
                rows.append(Message(thread=thread, version=thread.version, **values))
    if rows:
        Message.objects.bulk_create(
            rows,
            update_conflicts=True,
            unique_fields=["thread", "number"],
            update_fields=[*_FIELDS, "version", "search_text"],
        )


def last_turn_items(thread: Thread) -> list[items.Item]:
    """Load the items of the last turn that had any, decided or not, in the order in which they were asked."""
    if not thread.batch_count:
        return []
    last_turn = Batch.objects.filter(thread=thread, number=thread.batch_count).values("turn")[:1]
    rows = Item.objects.filter(batch__thread=thread, batch__turn=last_turn).order_by("batch__number", "position")
    return [core_item(row) for row in rows.select_related("batch").defer("batch__held")]


def with_ids(among: Sequence[items.Item], ids: Sequence[str]) -> list[items.Item]:
    by_id = {item.id: item for item in among}
    return [by_id[item_id] for item_id in ids]
