"""Everything that is known about a thread: its calls, its messages and the agent's state."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from approvals.calls import status
from approvals.calls.status import News
from approvals.core.calls import Call, EventRef, Sign, action_of
from approvals.core.runs import Origin
from approvals.core.tracked import Tracked
from approvals.core.values import Json, content_text, storable
from approvals.core.votes import Decision

_NO_STATE: Any = object()  # None would not do, because an agent may set its state to null.


@dataclass(eq=False)
class Message(Tracked):
    """A message other than a tool's. Tool messages are written from the calls, so each call gets exactly one."""

    number: int
    message_id: str
    role: str
    run_number: int
    origin: str = Origin.AGENT
    author: str = ""
    position: int = 0
    body: Json = field(default_factory=dict)  # These are its other AG-UI fields.
    calls: list[int] = field(default_factory=list)

    @property
    def text(self) -> str:
        return content_text(self.body.get("content"))


class Conversation:
    def __init__(self, calls: Iterable[Call] = (), messages: Iterable[Message] = (), state: Any = _NO_STATE) -> None:
        self.calls = {call.number: call for call in calls}
        self.messages = list(messages)
        if state is _NO_STATE:
            self.state = {}
        else:
            self.state = state
        self.state_dirty = False
        self.dropped_calls: list[int] = []
        self.dropped_messages: list[int] = []
        self._last_call = max(self.calls, default=0)
        self._last_message = max((message.number for message in self.messages), default=0)
        self._by_id: dict[str, list[Call]] = defaultdict(list)
        for call in self.calls.values():
            for call_id in (call.call_id, *call.aliases):
                self._by_id[call_id].append(call)

    def occurrences(self, call_id: str) -> list[Call]:
        return self._by_id.get(call_id, [])

    def latest(self, call_id: str) -> Call | None:
        return next(reversed(self.occurrences(call_id)), None)

    def in_flight(self) -> list[Call]:
        return [call for call in self.calls.values() if call.in_flight]

    def by_numbers(self, numbers: Iterable[int | None]) -> list[Call]:
        """Give the calls with these numbers, once each."""
        return [self.calls[number] for number in dict.fromkeys(numbers) if number is not None]

    def with_siblings(self, calls: Iterable[Call]) -> list[Call]:
        """Give every call that was proposed in the same run as one of these, unless it has been asked for again."""
        runs = {call.run_number for call in calls}
        replaced = {call.earlier for call in self.calls.values()}
        return [call for call in self.calls.values() if call.run_number in runs and call.number not in replaced]

    def add_call(self, call_id: str, name: str, run_number: int) -> Call:
        self._last_call += 1
        call = Call(number=self._last_call, call_id=call_id, name=storable(name), run_number=run_number)
        self.calls[call.number] = call
        self._by_id[call_id].append(call)
        return call

    def add_alias(self, call: Call, call_id: str) -> None:
        call.aliases = [*call.aliases, call_id]
        self._by_id[call_id].append(call)

    def drop_call(self, call: Call) -> None:
        del self.calls[call.number]
        self._by_id[call.call_id].remove(call)
        self.dropped_calls.append(call.number)

    def new_message(self, message_id: str, role: str, run_number: int) -> Message:
        """Make a message that has no place in the history yet."""
        self._last_message += 1
        return Message(self._last_message, message_id or f"console-message-{self._last_message}", role, run_number)

    def append(self, message_id: str, role: str, run_number: int) -> Message:
        message = self.new_message(message_id, role, run_number)
        message.position = len(self.messages)
        self.messages.append(message)
        return message

    def arrange(self, messages: list[Message]) -> None:
        """Make these the history, in this order."""
        kept = {message.number for message in messages}
        self.dropped_messages += [message.number for message in self.messages if message.number not in kept]
        self.messages = messages
        for position, message in enumerate(messages):
            message.position = position

    def add_to_history(self, call: Call, run_number: int, parent: Message | None = None) -> None:
        """Put a call in the history: in its parent, or beside the calls that were proposed with it."""
        if parent is None:
            if self.messages:
                last = self.messages[-1]
            else:
                last = None
            open_turn = last and last.role == "assistant" and last.run_number == run_number
            if last and open_turn and not (last.calls and self.calls[last.calls[-1]].answered):
                parent = last
            else:
                parent = self.append("", "assistant", run_number)
        parent.calls = [*parent.calls, call.number]

    def add_occurrence(self, earlier: Call, call_id: str, run_number: int) -> Call:
        """Make a new occurrence of a call. It takes the earlier one's place where the agent sees the two as one."""
        call = self.add_call(call_id, earlier.name, run_number)
        call.earlier = earlier.number
        call.call_fields = earlier.call_fields
        for message in reversed(self.messages):
            if message.role == "user" or earlier.answered or earlier.ran or call_id != earlier.call_id:
                break
            if earlier.number in message.calls:
                message.calls = [call.number if number == earlier.number else number for number in message.calls]
                return call
        self.add_to_history(call, run_number)
        return call

    def cover_open_calls(self, decisions: Iterable[Decision], run_number: int) -> None:
        """These decide items that name no call, so they may be about any open call that has no item of its own."""
        for decision in sorted(decisions, key=lambda decision: not decision.says_no)[:1]:
            covered = [call for call in self.in_flight() if not (call.decision or call.has(Sign.ASKED) or call.refusal)]
            for call in covered:
                call.uncover()
                call.note(Sign.COVERED, EventRef(run_number, source="console"), action_of(decision))
                call.reason = decision.reason
            if len(covered) == 1:  # With more, nothing says whose arguments an edit replaces.
                covered[0].edited_arguments = decision.edited_arguments

    def give_up_waiting(self) -> None:
        """The conversation moves on without the results that a client still owed."""
        for call in self.in_flight():
            status.move(call, News.SILENCE)

    def set_state(self, state: Any) -> None:
        self.state = state
        self.state_dirty = True

    def mark_stored(self) -> None:
        for record in (*self.calls.values(), *self.messages):
            if record.dirty:
                record.dirty = False
        self.state_dirty = False
        self.dropped_calls = []
        self.dropped_messages = []
