"""Keeping recoveries from a client. To the person in the chat, a call that was asked for again is the same call."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from approvals.core.calls import Call, CallStatus, Sign
from approvals.core.runs import Origin

from ..conversation import Conversation, Message


@dataclass(frozen=True)
class Recoveries:
    retry_of: Mapping[int, int] = field(default_factory=dict)  # It leads from a call to the one that did not run.
    releases: Collection[int] = ()  # These are the numbers of the runs in which the console rejected a whole batch.
    follow_up: int | None = None  # This follow-up is under way, so its calls are not matched to earlier ones yet.
    open_from: int | None = None  # From this run on, a recovery may still change how the calls end.

    def calls_as_shown(self, calls: Iterable[Call]) -> dict[int, Call]:
        """Give the last attempt at each call, under the number of the first."""
        shown = {}
        for call in sorted(calls, key=lambda each: each.number):
            if call.run_number != self.follow_up:
                first = self.first_attempt(call.number)
                may_run_yet = self.open_from is not None and call.run_number >= self.open_from and _is_wanted(call)
                shown[first] = replace(call, number=first, status=CallStatus.WAITING if may_run_yet else call.status)
        return shown

    def conversation_as_shown(self, conversation: Conversation) -> Conversation:
        """Each call keeps the place and the id that the client already has for it."""
        unplaced = self.calls_as_shown(conversation.calls.values())
        # The agent's reply to a release is about rejections that nobody made.
        released_in = {entry["run"] for call in conversation.calls.values() for entry in call.signs(Sign.RELEASED)}
        untrue = released_in.intersection(self.releases)
        placed: list[Call] = []
        messages: list[Message] = []
        for message in conversation.messages:
            numbers = []
            for listed in conversation.by_numbers(message.calls):
                if last := unplaced.pop(self.first_attempt(listed.number), None):
                    placed.append(replace(last, call_id=listed.call_id))
                    numbers.append(last.number)
            is_hidden = message.origin == Origin.CONSOLE or (
                message.origin == Origin.AGENT and message.run_number in untrue
            )
            if numbers or not is_hidden:
                messages.append(replace(message, calls=numbers, body={} if is_hidden else message.body))
        calls = sorted([*placed, *unplaced.values()], key=lambda call: call.number)
        return Conversation(calls, messages, conversation.state)

    def first_attempt(self, number: int) -> int:
        while number in self.retry_of:
            number = self.retry_of[number]
        return number


def _is_wanted(call: Call) -> bool:
    return call.approved and not call.in_flight and (call.is_undone or call.status == CallStatus.NOT_RUN)
