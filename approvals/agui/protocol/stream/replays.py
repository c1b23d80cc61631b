"""Some agents replay earlier runs first, in the same stream. This removes what such a replay added."""

from collections.abc import Callable, Sequence

from approvals.core.calls import Call, Sign
from approvals.core.items import Item
from approvals.core.runs import Origin

from ..conversation import Conversation

_SECOND_RESULTS = (Sign.RESULT_AGAIN, Sign.RESULT_UNDER_NEW_ID)


class Replays:
    def __init__(self) -> None:
        # These are by id: old calls that a replay announced, whose results may follow.
        self.originals: dict[str, Call] = {}
        # These are the numbers of the calls that only a replay announced, with no result.
        self.left_open: set[int] = set()
        self.wiped: list[Item] = []  # The earlier runs paused for these, whose calls were not known before.

    def note_pause(self, asked: Sequence[Item], conversation: Conversation, run_number: int) -> None:
        """A pause is a replay only if its calls are from earlier runs. Call this after `undo`, which drops repeats."""
        for item in asked:
            call = conversation.latest(item.call_id)
            if call is None or call.run_number == run_number:
                self.wiped.append(item)

    def undo(self, conversation: Conversation, run_number: int, check_deadline: Callable[[], None]) -> None:
        for call in list(conversation.calls.values()):
            check_deadline()
            call.evidence = [e for e in call.evidence if e["run"] != run_number or e["kind"] not in _SECOND_RESULTS]
            if call.run_number == run_number:
                older = (each for each in conversation.occurrences(call.call_id) if each.run_number < run_number)
                if original := next(filter(call.repeats, older), None):
                    self.originals[call.call_id] = original
                    conversation.drop_call(call)
        old = {"", *(message.text for message in conversation.messages if message.run_number < run_number)}
        kept = []
        for message in conversation.messages:
            message.calls = [each for each in message.calls if each in conversation.calls]
            streamed_now = message.run_number == run_number and message.origin == Origin.AGENT
            if not streamed_now or message.calls or message.text not in old:
                kept.append(message)
        conversation.arrange(kept)
        self.left_open |= {call.number for call in conversation.in_flight() if call.run_number == run_number}
