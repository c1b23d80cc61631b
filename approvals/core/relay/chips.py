"""Telling the client about calls. They come from the fold, which has dealt with helpers, repeats and placeholders."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from .. import history
from ..calls import Call, Sign
from ..content import clean_content
from ..values import Json
from . import shapes
from .names import Names
from .narration import Narration, tag


@dataclass
class _Shown:
    call_id: str
    owner: str = ""
    characters: int | None = None  # of its arguments that have been sent, while it is open
    answered: bool = False


class Chips:
    def __init__(self, send: Callable[[Json], None], narration: Narration, known: Collection[Call]) -> None:
        self._send, self._narration = send, narration
        self._last_known = max((call.number for call in known), default=0)
        self._ids = Names(call.call_id for call in known if call.announced)
        self._shown: dict[int, _Shown] = {}
        self._holders: dict[int, str] = {}
        self._changed: dict[int, Call] = {}
        self._due: dict[int, list[int]] = defaultdict(list)  # call numbers, by the event that brings news of them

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

    def join(self, call: Call, holder: str) -> None:
        """Announce a call whose arguments were streaming when the client came."""
        self._changed[call.number], self._holders[call.number] = call, holder

    def learn(self, calls: Iterable[Call], holders: dict[int, str]) -> None:
        """Calls as they are now. Each is told when the stream reaches the event behind the change."""
        self._holders |= holders
        for call in calls:
            if call.number > self._last_known or call.number in self._shown or call.number in self._changed:
                self._changed[call.number] = call
                for sequence in {_announced_at(call), _answered_at(call)}:
                    self._due[sequence].append(call.number)

    def reach(self, sequence: int, event: Json) -> None:
        for number in self._due.pop(sequence, ()):
            if call := self._changed.get(number):
                self._tell(call, sequence, event)

    def catch_up(self, sequence: int) -> None:
        """Tell all that is known up to this event."""
        for call in sorted(self._changed.values(), key=lambda call: call.number):
            self._tell(call, sequence, {})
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

    def _tell(self, call: Call, sequence: int, event: Json) -> None:
        if call.number not in self._shown and (_announced_at(call) > sequence or not (call.name or call.announced)):
            return
        shown = self._shown.get(call.number) or self._start(call, event)
        if shown.characters is not None:
            streamed = call.argument_sources.get("stream", "")
            text = streamed or (call.arguments_text or "{}" if call.announced else "")
            if delta := text[shown.characters :]:
                self._send({"type": "TOOL_CALL_ARGS", "toolCallId": shown.call_id, "delta": delta, **tag(shown.owner)})
                shown.characters = len(text)
            if call.announced:
                self._end(shown)
        if _answered_at(call) > sequence:
            return
        # Without the agent's word, a recovery may still bring the call back.
        if call.answered and not call.in_flight:
            self._answer(call, shown, event)
        del self._changed[call.number]

    def _start(self, call: Call, event: Json) -> _Shown:
        earlier = self._shown.get(call.earlier or 0)
        if earlier and not earlier.answered:  # asked for again, which to the client is the same call
            self._shown[call.number] = self._shown.pop(call.earlier or 0)
            return earlier
        about_it = event if event.get("type") == "TOOL_CALL_START" else {}
        holder = self._holders.pop(call.number, None) or f"console-call-{call.number}"
        parent, owner = self._narration.holder(holder, self._narration.owner(about_it))
        shown = self._shown[call.number] = _Shown(self._ids.take(call.call_id), owner, 0)
        fields = {"toolCallId": shown.call_id, "toolCallName": call.name, "parentMessageId": parent}
        self._send({"type": "TOOL_CALL_START", **fields, **tag(owner), **shapes.envelope(about_it)})
        return shown

    def _end(self, shown: _Shown) -> None:
        if shown.characters is not None:
            shown.characters = None
            self._send({"type": "TOOL_CALL_END", "toolCallId": shown.call_id, **tag(shown.owner)})

    def _answer(self, call: Call, shown: _Shown, event: Json) -> None:
        if shown.answered:
            return
        self._end(shown)
        shown.answered, message = True, history.tool_message(call)
        fields = {"toolCallId": shown.call_id, "role": "tool", "content": clean_content(message["content"])}
        envelope = shapes.envelope(event) if event.get("type") == "TOOL_CALL_RESULT" else {}
        message_id = self._narration.messages.take(message["id"])
        self._send({"type": "TOOL_CALL_RESULT", "messageId": message_id, **fields, **tag(shown.owner), **envelope})


def _announced_at(call: Call) -> int:
    return min((entry["sequence"] for entry in call.evidence), default=0)


def _answered_at(call: Call) -> int:
    return min((entry["sequence"] for entry in call.signs(Sign.RESULT, Sign.ERROR, Sign.REFUSAL)), default=0)
