"""Finding the known message or call that an entry of a snapshot is, in a time that does not grow with the history."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Container, Hashable, Iterator, Set
from itertools import islice
from typing import Any

from approvals.core.calls import Call
from approvals.core.values import canonical, content_text, parsed

from ..conversation import Conversation, Message

# Some agents give every call the same id. Of the calls that share an id and one more fact, only so many are compared.
_MOST_COMPARED = 5


class KnownHistory:
    """The conversation as it was before the snapshot."""

    def __init__(self, conversation: Conversation, listed_message_ids: Set[str]) -> None:
        self.messages = list(conversation.messages)
        self.parents: dict[int, Message] = {}  # These are by call number.
        self._conversation = conversation
        self._turns: dict[int, int | None] = {}  # These are by call number: the number of the user's message before it.
        self._by_id: dict[tuple[str, str], deque[Message]] = defaultdict(deque)
        self._by_text: dict[tuple[str, str], deque[Message]] = defaultdict(deque)
        # These are by call id, and then by one fact.
        self._unlisted: dict[str, dict[Hashable, OrderedDict[Call, None]]] = {}
        self._indexed_as: dict[tuple[str, int], set[Hashable]] = {}
        turn = None
        for message in self.messages:
            if message.role == "user":
                turn = message.number
            self._by_id[message.role, message.message_id].append(message)
            if message.text and message.message_id not in listed_message_ids:
                self._by_text[message.role, message.text].append(message)
            self.parents.update(dict.fromkeys(message.calls, message))
            self._turns.update(dict.fromkeys(message.calls, turn))

    def message(
        self, role: str, message_id: str, text: str, calls: list[Call], taken: Container[int]
    ) -> Message | None:
        """Give the message with this id, or else this text, or else one of these calls, unless its number is taken."""
        parents = deque(self.parents[call.number] for call in calls if call.number in self.parents)
        for candidates in (self._by_id.get((role, message_id)), self._by_text.get((role, text)), parents):
            while candidates:
                if (message := candidates.popleft()).number not in taken:
                    return message
        return None

    def likely_calls(self, call_id: str, arguments: str, turn: int | None, message_id: str) -> list[Call]:
        """Give the calls with this id that are not listed yet: first those of this turn, then those of this message.

        On a tie the earlier comes first, so that an old result is never credited to a call that has yet to run.
        """
        by_fact = self._by_fact(call_id)
        facts = (
            "any",
            ("turn", turn),
            ("message", message_id),
            ("arguments", canonical(parsed(arguments)) if len(by_fact["any"]) > _MOST_COMPARED else ""),
        )
        alike = {call for fact in facts for call in islice(by_fact.get(fact, ()), _MOST_COMPARED)}
        alike.update(islice(reversed(by_fact["any"]), _MOST_COMPARED))

        def distance(call: Call) -> tuple[bool, bool, int]:
            return self._turns[call.number] != turn, self.parents[call.number].message_id != message_id, call.number

        return sorted(alike, key=distance)

    def call_with_result(self, call_id: str, result: Any) -> Call | None:
        """Give a call with this id that is not listed yet, and already has this result."""
        alike = islice(self._by_fact(call_id).get(("result", content_text(result)), ()), _MOST_COMPARED)
        return next((call for call in alike if call.result == result), None)

    def note_listed(self, call: Call) -> None:
        """It can still be found by an alias, because a snapshot may list a hosted call under both of its ids."""
        by_fact = self._by_fact(call.call_id)
        for fact in self._indexed_as.pop((call.call_id, call.number), ()):
            del by_fact[fact][call]

    def _by_fact(self, call_id: str) -> dict[Hashable, OrderedDict[Call, None]]:
        if call_id not in self._unlisted:
            by_fact = self._unlisted[call_id] = defaultdict(OrderedDict)
            for call in (calls := self._conversation.occurrences(call_id)):
                facts = self._indexed_as[call_id, call.number] = set(
                    self._facts(call, with_arguments=len(calls) > _MOST_COMPARED)
                )
                for fact in facts:
                    by_fact[fact][call] = None
        return self._unlisted[call_id]

    def _facts(self, call: Call, *, with_arguments: bool) -> Iterator[Hashable]:
        if parent := self.parents.get(call.number):
            yield from ("any", ("turn", self._turns[call.number]), ("message", parent.message_id))
            if with_arguments:
                accounts = [call.arguments, *map(parsed, call.argument_sources.values())]
                yield from (("arguments", canonical(each)) for each in accounts)
            yield "result", content_text(call.result)
