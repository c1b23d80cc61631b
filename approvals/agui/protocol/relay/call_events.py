"""Sending a client the events of each call. They are made from the stored calls, so helpers and repeats are gone."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from approvals.core.calls import Call, Sign
from approvals.core.values import Json

from .. import history
from ..content import clean_content
from . import agui_fields
from .agui_fields import owner_field
from .event_normalizer import EventNormalizer
from .unique_ids import UniqueIds


@dataclass
class _Shown:
    call_id: str
    owner: str = ""
    characters: int | None = None  # While it is open, so much of its arguments has been sent.
    answered: bool = False


class CallEvents:
    def __init__(self, send: Callable[[Json], None], normalizer: EventNormalizer, known: Collection[Call]) -> None:
        self._send = send
        self._normalizer = normalizer
        self._last_known = max((call.number for call in known), default=0)
        self._ids = UniqueIds(call.call_id for call in known if call.announced)
        self._shown: dict[int, _Shown] = {}
        self._parent_ids: dict[int, str] = {}
        self._changed: dict[int, Call] = {}
        self._due: dict[int, list[int]] = defaultdict(
            list
        )  # The key is the sequence number of the event that changed these calls.

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._ids

    def assume(self, calls: Iterable[Call]) -> None:
        """The client has these calls, under the agent's own ids. Those in flight may yet get results."""
        numbers = {shown.call_id: number for number, shown in self._shown.items()}
        for call in calls:
            if call.call_id not in self._ids:
                self._ids.take(call.call_id)
            if call.in_flight or call.number in self._shown:
                answered = call.number in self._shown and self._shown[call.number].answered
                # Where two calls share an id, only the last snapshot can say whose result is whose.
                shared = numbers.setdefault(call.call_id, call.number) != call.number
                self._shown[call.number] = _Shown(call.call_id, answered=shared or answered)

    def join(self, call: Call, parent_of_call: str) -> None:
        """Announce a call whose arguments were streaming when the client came."""
        self._changed[call.number] = call
        self._parent_ids[call.number] = parent_of_call

    def learn(self, calls: Iterable[Call], parent_ids: dict[int, str]) -> None:
        """Take in calls that have changed. Each change is sent when `reach` gets to the event that caused it."""
        self._parent_ids |= parent_ids
        for call in calls:
            if call.number > self._last_known or call.number in self._shown or call.number in self._changed:
                self._changed[call.number] = call
                for sequence in {_announced_at(call), _answered_at(call)}:
                    self._due[sequence].append(call.number)

    def reach(self, sequence: int, event: Json) -> None:
        for number in self._due.pop(sequence, ()):
            if call := self._changed.get(number):
                self._send_changes(call, sequence, event)

    def catch_up(self, sequence: int) -> None:
        """Send every change up to this event."""
        for call in sorted(self._changed.values(), key=lambda call: call.number):
            self._send_changes(call, sequence, {})
        self._due = defaultdict(list, {later: numbers for later, numbers in self._due.items() if later > sequence})

    def end_all(self) -> None:
        for shown in self._shown.values():
            self._end(shown)

    def finish(self, calls: Iterable[Call]) -> None:
        """Close every call, and answer those that are over though the agent said nothing of them."""
        self.end_all()
        for call in calls:
            if (shown := self._shown.get(call.number)) and not call.in_flight:
                self._answer(call, shown, {})

    def _send_changes(self, call: Call, sequence: int, event: Json) -> None:
        if call.number not in self._shown and (_announced_at(call) > sequence or not (call.name or call.announced)):
            return
        shown = self._shown.get(call.number) or self._start(call, event)
        if shown.characters is not None:
            streamed = call.argument_sources.get("stream", "")
            text = streamed or (call.arguments_text or "{}" if call.announced else "")
            if delta := text[shown.characters :]:
                self._send(
                    {"type": "TOOL_CALL_ARGS", "toolCallId": shown.call_id, "delta": delta, **owner_field(shown.owner)}
                )
                shown.characters = len(text)
            if call.announced:
                self._end(shown)
        if _answered_at(call) > sequence:
            return
        # Unless the agent has said how it ended, a recovery may still run it.
        if call.answered and not call.in_flight:
            self._answer(call, shown, event)
        del self._changed[call.number]

    def _start(self, call: Call, event: Json) -> _Shown:
        earlier = self._shown.get(call.earlier or 0)
        if earlier and not earlier.answered:  # It was asked for again, which to the client is the same call.
            self._shown[call.number] = self._shown.pop(call.earlier or 0)
            return earlier
        if event.get("type") == "TOOL_CALL_START":
            about_it = event
        else:
            about_it = {}
        parent_of_call = self._parent_ids.pop(call.number, None) or f"console-call-{call.number}"
        parent, owner = self._normalizer.parent_of_call(parent_of_call, self._normalizer.subagents.owner(about_it))
        shown = self._shown[call.number] = _Shown(self._ids.take(call.call_id), owner, 0)
        fields = {"toolCallId": shown.call_id, "toolCallName": call.name, "parentMessageId": parent}
        self._send({"type": "TOOL_CALL_START", **fields, **owner_field(owner), **agui_fields.envelope(about_it)})
        return shown

    def _end(self, shown: _Shown) -> None:
        if shown.characters is not None:
            shown.characters = None
            self._send({"type": "TOOL_CALL_END", "toolCallId": shown.call_id, **owner_field(shown.owner)})

    def _answer(self, call: Call, shown: _Shown, event: Json) -> None:
        if shown.answered:
            return
        self._end(shown)
        shown.answered = True
        message = history.tool_message(call, for_agent=False)
        fields = {"toolCallId": shown.call_id, "role": "tool", "content": clean_content(message["content"])}
        if event.get("type") == "TOOL_CALL_RESULT":
            envelope = agui_fields.envelope(event)
        else:
            envelope = {}
        message_id = self._normalizer.messages.take(message["id"])
        self._send(
            {"type": "TOOL_CALL_RESULT", "messageId": message_id, **fields, **owner_field(shown.owner), **envelope}
        )


def _announced_at(call: Call) -> int:
    return min((entry["sequence"] for entry in call.evidence), default=0)


def _answered_at(call: Call) -> int:
    return min((entry["sequence"] for entry in call.signs(Sign.RESULT, Sign.ERROR, Sign.REFUSAL)), default=0)
