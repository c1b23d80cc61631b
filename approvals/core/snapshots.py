"""Merging a `MESSAGES_SNAPSHOT`: the agent's version of the history, with what it forgot put back.

An agent may retract its own words by leaving them out. It cannot retract a call, a result, or what others said.
"""

from collections import defaultdict, deque
from typing import Any

from . import dialects, history
from .calls import Call, Place, Sign
from .content import clean_content
from .conversation import Message, Origin
from .evidence import Judge, Report
from .values import Json, as_dict, as_dicts, as_json_text, as_text, content_text, parsed

# A snapshot speaks for the messages of these roles only if it lists at least one.
_SELDOM_TRACKED = ("reasoning", "activity")


def report_of(message: Json, place: Place, message_id: Any) -> Report:
    fields = history.opaque_fields(message, "encryptedValue", "metadata", "subagentRunId")
    if as_text(message_id):
        fields["id"] = as_text(message_id)
    if message.get("error"):
        fields["error"] = as_json_text(message["error"])
    return Report(call_id_of(message), clean_content(message.get("content")), place, fields)


def call_id_of(message: Json) -> str:
    return as_text(message.get("toolCallId") or message.get("tool_call_id"))


class Merge:
    """One snapshot, laid over the conversation."""

    def __init__(self, judge: Judge, messages: list[Json], place: Place, helpers: set[str]) -> None:
        self._judge, self._conversation, self._run = judge, judge.conversation, judge.run
        self._incoming, self._place, self._helpers = messages, place, helpers
        self._known = list(self._conversation.messages)
        self._index_known()
        self._ordered: dict[int, Message] = {}
        self._ids_taken: dict[str, Message] = {}
        self._turn: int | None = None
        self._nearest: dict[str, Call] = {}
        self._before_this_turn: set[Call] = set()
        self._placed: dict[int, Message] = {}
        self._reported: set[int] = set()

    def _index_known(self) -> None:
        incoming_ids = {as_text(message.get("id")) for message in self._incoming}
        self._by_id: dict[tuple[str, str], deque[Message]] = defaultdict(deque)
        self._by_text: dict[tuple[str, str], deque[Message]] = defaultdict(deque)
        self._holder: dict[int, Message] = {}
        self._turn_of: dict[int, int | None] = {}
        turn = None
        for message in self._known:
            turn = message.number if message.role == "user" else turn
            self._by_id[message.role, message.message_id].append(message)
            if message.text and message.message_id not in incoming_ids:
                self._by_text[message.role, message.text].append(message)
            self._holder.update(dict.fromkeys(message.calls, message))
            self._turn_of.update(dict.fromkeys(message.calls, turn))

    def apply(self) -> None:
        for message in self._incoming:
            if (role := as_text(message.get("role"))) == "tool":
                self._tool_message(message)
            elif role in history.ROLES:
                self._message(message, role)
        self._put_back_forgotten()
        for call in self._conversation.calls.values():
            if call.ran and call.number in self._holder and call.number not in self._reported:
                call.note(Sign.OMITTED, self._place)

    @property
    def lost_history(self) -> bool:
        return not any(
            message.number in self._ordered for message in self._known if message.run_number < self._run.number
        )

    def _message(self, incoming: Json, role: str) -> None:
        message_id, body = as_text(incoming.get("id")), history.body_of(incoming)
        listed = as_dicts(incoming.get("toolCalls") or incoming.get("tool_calls")) if role == "assistant" else []
        calls = list({call.number: call for each in listed if (call := self._call(each, message_id))}.values())
        twin = self._ids_taken.get(message_id)
        repeated = twin is not None and twin.role == role and twin.text == content_text(body.get("content"))
        if not calls and (repeated or not body):
            return
        message = self._counterpart(message_id, role, body, calls)
        message.message_id = message_id or message.message_id
        # The agent may rewrite its own messages. Of other people's, it must not lose what it leaves out.
        message.body = body if message.origin == Origin.AGENT else {**message.body, **body}
        self._ordered[message.number] = self._ids_taken[message.message_id] = message
        self._placed.update(dict.fromkeys((call.number for call in calls), message))
        if role == "user":
            self._turn = message.number
            if message.origin != Origin.AGENT and message.run_number == self._run.number:
                self._before_this_turn = set(self._nearest.values())

    def _counterpart(self, message_id: str, role: str, body: Json, calls: list[Call]) -> Message:
        """The known message that this one is, under whatever id, or a new one."""
        text = content_text(body.get("content"))
        holders = deque(self._holder[call.number] for call in calls if call.number in self._holder)
        same_text = self._by_text.get((role, text), deque())
        for candidates in (self._by_id.get((role, message_id), deque()), same_text, holders):
            while candidates:
                if (message := candidates.popleft()).number not in self._ordered:
                    return message
        return self._conversation.new_message(message_id, role, self._run.number)

    def _call(self, listed: Json, message_id: str) -> Call | None:
        """The occurrence that a listed call is. None for a helper or a repeat."""
        call_id, function = as_text(listed.get("id")), as_dict(listed, "function")
        name, text = as_text(function.get("name")), as_json_text(function.get("arguments"))
        if not call_id or (name in dialects.HELPER_NAMES and dialects.guarded_call(name, parsed(text)) is not None):
            self._helpers.add(call_id)
            return None
        call = self._known_call(call_id, text, message_id)
        if call is None and self._is_repeat(call_id, text):
            return None
        call = call or self._unseen_call(call_id, name, text)
        self._nearest[call_id] = call
        if call.number in self._placed:  # a hosted call, listed under both of its ids
            return None
        call.name = call.name or name
        call.call_fields = {**call.call_fields, **history.opaque_fields(listed, "encryptedValue", "metadata")}
        if not call.has(Sign.ASKED):
            if "snapshot" not in call.argument_sources or call.in_flight:
                call.add_source("snapshot", text)
        else:
            self._judge.restate(call, call_id, name, text, self._place)
        return call

    def _known_call(self, call_id: str, text: str, message_id: str) -> Call | None:
        free = [
            call
            for call in self._conversation.occurrences(call_id)
            if call.number in self._holder and (call.number not in self._placed or call_id != call.call_id)
        ]
        # On a tie the earlier wins, so an old result is never credited to a call that has yet to run.
        ranked = sorted(
            free,
            key=lambda call: (
                not call.fits(text),
                self._turn_of[call.number] != self._turn,
                self._holder[call.number].message_id != message_id,
            ),
        )
        for call in ranked:
            current = call.in_flight or call.run_number == self._run.number or call in self._judge.answered
            if call.fits(text) or current or self._holder[call.number].message_id == message_id:
                return call
        return None

    def _is_repeat(self, call_id: str, text: str) -> bool:
        """The same id and arguments make a new call only if this run's own message stands between the two."""
        previous = self._nearest.get(call_id)
        return previous is not None and previous.fits(text) and previous not in self._before_this_turn

    def _unseen_call(self, call_id: str, name: str, text: str) -> Call:
        if twin := self._judge.adopt(call_id, name, parsed(text)):
            return twin
        call = self._conversation.add_call(call_id, name, self._run.number)
        call.note(Sign.ANNOUNCED, self._place)
        return call

    def _tool_message(self, message: Json) -> None:
        report = report_of(message, self._place, message.get("id"))
        occurrences = self._conversation.occurrences(report.call_id)
        call = self._nearest.get(report.call_id) or next(reversed(occurrences), None)
        if call is None:
            return
        if call.result != report.content:
            # The agent may keep one entry where the console has two occurrences.
            absent = (each for each in occurrences if each.number not in self._placed)
            call = next((each for each in absent if each.result == report.content), call)
        self._judge.weigh(call, report)
        if call.result is not None and (report.content == call.result or not self._judge.dialect.meaning(report.text)):
            self._reported.add(call.number)

    def _put_back_forgotten(self) -> None:
        listed: dict[int, list[int]] = defaultdict(list)
        for number, message in self._placed.items():
            listed[message.number].append(number)
        for message in {*self._known, *self._ordered.values()}:
            message.calls = listed[message.number] + [number for number in message.calls if number not in self._placed]

        listed_roles = {message.role for message in self._ordered.values()}
        following: dict[int | None, list[Message]] = defaultdict(list)
        anchor = None
        for message in self._known:
            if message.number in self._ordered:
                anchor = message.number
                continue
            # What precedes all that a snapshot lists is not retracted: the agent has restarted, or trims its history.
            in_reach = anchor is not None or message.run_number == self._run.number
            tracked = message.role not in _SELDOM_TRACKED or message.role in listed_roles
            if message.origin == Origin.AGENT and in_reach and tracked:
                message.body = history.opaque_fields(message.body, "subagentRunId") if message.calls else {}
            if message.body or message.calls:
                following[anchor].append(message)
        merged = list(following[None])
        for message in self._ordered.values():
            merged += [message, *following[message.number]]
        self._conversation.arrange(merged)
