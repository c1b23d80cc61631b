"""Text and reasoning messages, put together from their events."""

from collections import defaultdict

from approvals.core.values import Json, as_text

from .. import history
from ..conversation import Conversation, Message

_Key = tuple[str, str]  # "text" or "reasoning", and the agent's id


class StreamedMessages:
    """A message joins the conversation only once it has text, a call or an encrypted value."""

    def __init__(self, conversation: Conversation, run_number: int) -> None:
        self._conversation = conversation
        self._run_number = run_number
        self._messages: dict[_Key, Message] = {}
        # These are the role and other fields of those that have not joined yet.
        self._still_empty: dict[_Key, Json] = {}
        self._pieces: dict[Message, list[str]] = defaultdict(list)

    def feed(self, event: Json) -> None:
        """Take the start, content or end of a message."""
        key = ("reasoning" if event["type"].startswith("REASONING") else "text", as_text(event["messageId"]))
        if message := self._messages.get(key):
            message.body = history.with_metadata(message.body, event)
        else:
            fields = history.opaque_fields(event, "name", "subagentRunId") | self._still_empty.get(key, {})
            if key[0] == "text" and event.get("role") in ("user", "system", "developer"):
                fields["role"] = event["role"]
            self._still_empty[key] = history.with_metadata(fields, event)
        if event["type"].endswith("CONTENT") and (delta := as_text(event.get("delta"))):
            self._pieces[message or self._join(key)].append(delta)

    def open_span(self, event: Json) -> None:
        """Reasoning that is wholly encrypted may come with no message, under the id of its span."""
        if (key := ("reasoning", as_text(event["messageId"]))) not in self._messages:
            self._still_empty.setdefault(key, {})

    def parent_of_call(self, event: Json) -> Message | None:
        if not (parent_id := as_text(event.get("parentMessageId"))):
            return None
        if (key := ("text", parent_id)) not in self._messages:
            self._still_empty.setdefault(key, history.opaque_fields(event, "subagentRunId"))
        message = self._messages.get(key) or self._join(key)
        if message.role == "assistant":
            return message
        return None

    def named(self, message_id: str) -> Message | None:
        """Give the message with this id, whether this run streamed it or not."""
        for key in (("text", message_id), ("reasoning", message_id)):
            if key in self._messages or key in self._still_empty:
                return self._messages.get(key) or self._join(key)
        earlier = (each for each in reversed(self._conversation.messages) if each.role != "activity")
        return next((each for each in earlier if each.message_id == message_id), None)

    def _join(self, key: _Key) -> Message:
        fields = {"role": "reasoning" if key[0] == "reasoning" else "assistant"} | self._still_empty.pop(key, {})
        message = self._messages[key] = self._conversation.append(key[1], fields["role"], self._run_number)
        message.body = history.body_of(fields)
        return message

    def sync(self) -> None:
        for message, pieces in self._pieces.items():
            message.body = {**message.body, "content": message.text + "".join(pieces)}
        self._pieces.clear()

    def forget_dropped(self) -> None:
        """Call this after a snapshot, so that no later event brings back text that it retracted."""
        kept = set(self._conversation.messages)
        self._messages = {key: message for key, message in self._messages.items() if message in kept}
