"""Merging a `MESSAGES_SNAPSHOT`: the agent's version of the history, with what it forgot put back.

An agent may retract its own words by leaving them out. It cannot retract a call, a result, or what others said.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from approvals.core.calls import Call, EventRef, Sign
from approvals.core.runs import Origin
from approvals.core.values import Json, as_dict, as_dicts, as_json_text, as_text, content_text, parsed

from .. import dialects, history
from ..content import clean_content
from ..conversation import Message
from .evidence import EvidenceRecorder, Report
from .known_history import KnownHistory

# A snapshot speaks for the messages of these roles only if it lists at least one.
_SELDOM_TRACKED = ("reasoning", "activity")


def report_of(message: Json, ref: EventRef, message_id: Any) -> Report:
    """Bring a tool message or a `TOOL_CALL_RESULT` into the one form that the rules of evidence take."""
    fields = history.opaque_fields(message, "encryptedValue", "metadata", "subagentRunId")
    if as_text(message_id):
        fields["id"] = as_text(message_id)
    if message.get("error"):
        fields["error"] = as_json_text(message["error"])
    return Report(call_id_of(message), clean_content(message.get("content")), ref, fields)


def call_id_of(message: Json) -> str:
    return as_text(message.get("toolCallId") or message.get("tool_call_id"))


class SnapshotMerge:
    """Applies one snapshot to the conversation. `helpers` collects the ids of a framework's helper calls."""

    def __init__(
        self, recorder: EvidenceRecorder, ref: EventRef, helpers: set[str], check_deadline: Callable[[], None]
    ) -> None:
        self._recorder = recorder
        self._conversation = recorder.conversation
        self._run = recorder.run
        self._ref = ref
        self._helpers = helpers
        self._check_deadline = check_deadline
        self._ordered: dict[int, Message] = {}  # These are the messages that it has listed so far, by number.
        self._ids_taken: dict[str, Message] = {}
        self._turn: int | None = None  # The last user's message that the snapshot listed has this number.
        self._nearest: dict[str, Call] = {}  # These are by call id: the last call that it listed under that id.
        self._before_this_turn: set[Call] = set()
        self._placed: dict[int, Message] = {}  # These are by call number: the message in which it listed the call.
        self._reported: set[int] = set()  # These are the numbers of the calls whose results it listed.

    def apply(self, incoming: list[Json]) -> None:
        self._known = KnownHistory(self._conversation, {as_text(message.get("id")) for message in incoming})
        for message in incoming:
            self._check_deadline()
            if (role := as_text(message.get("role"))) == "tool":
                self._tool_message(message)
            elif role in history.ROLES:
                self._message(message, role)
        self._put_back_forgotten()
        for call in self._conversation.calls.values():
            if call.ran and call.answered and call.number in self._known.parents and call.number not in self._reported:
                call.note(Sign.OMITTED, self._ref)

    @property
    def lost_history(self) -> bool:
        """Say whether it listed nothing from before this run, as an agent does that has restarted."""
        earlier = (message for message in self._known.messages if message.run_number < self._run.number)
        return not any(message.number in self._ordered for message in earlier)

    def _message(self, incoming: Json, role: str) -> None:
        message_id = as_text(incoming.get("id"))
        body = history.body_of(incoming)
        if role == "assistant":
            listed = as_dicts(incoming.get("toolCalls") or incoming.get("tool_calls"))
        else:
            listed = []
        calls = list({call.number: call for each in listed if (call := self._call(each, message_id))}.values())
        same_id = self._ids_taken.get(message_id)
        repeated = same_id is not None and same_id.role == role and same_id.text == content_text(body.get("content"))
        if not calls and (repeated or not body):
            return
        message = self._known.message(role, message_id, content_text(body.get("content")), calls, self._ordered)
        message = message or self._conversation.new_message(message_id, role, self._run.number)
        message.message_id = message_id or message.message_id
        # The agent may rewrite its own messages. Of other people's, it must not lose what it leaves out.
        if message.origin == Origin.AGENT:
            message.body = body
        else:
            message.body = history.updated(message.body, body)
        self._ordered[message.number] = self._ids_taken[message.message_id] = message
        for call in calls:
            self._placed[call.number] = message
            self._known.note_listed(call)
        if role == "user":
            self._turn = message.number
            if message.origin != Origin.AGENT and message.run_number == self._run.number:
                self._before_this_turn = set(self._nearest.values())

    def _call(self, listed: Json, message_id: str) -> Call | None:
        """Give the occurrence that a listed call is. It is None for a helper or a repeat."""
        self._check_deadline()
        call_id = as_text(listed.get("id"))
        function = as_dict(listed, "function")
        name = as_text(function.get("name"))
        text = as_json_text(function.get("arguments"))
        if not call_id or (name in dialects.HELPER_NAMES and dialects.guarded_call(name, parsed(text)) is not None):
            self._helpers.add(call_id)
            return None
        call = self._known_call(call_id, text, message_id)
        if call is None and self._is_repeat(call_id, text):
            return None
        call = call or self._unseen_call(call_id, name, text)
        self._nearest[call_id] = call
        if call.number in self._placed:  # A hosted call is listed under both of its ids.
            return None
        call.name = call.name or name
        fields = history.opaque_fields(listed, "encryptedValue", "metadata")
        call.call_fields = history.updated(call.call_fields, fields)
        if not call.has(Sign.ASKED):
            if "snapshot" not in call.argument_sources or call.in_flight:
                call.add_source("snapshot", text)
        else:
            self._recorder.restate(call, call_id, name, text, self._ref)
        return call

    def _known_call(self, call_id: str, text: str, message_id: str) -> Call | None:
        """Give the likeliest call with these arguments. Failing that, one whose arguments may still be changing."""
        likely = self._known.likely_calls(call_id, text, self._turn, message_id)
        for call in likely:
            if call.fits(text):
                return call
        for call in likely:
            current = call.in_flight or call.run_number == self._run.number or call in self._recorder.answered
            if current or self._known.parents[call.number].message_id == message_id:
                return call
        return None

    def _is_repeat(self, call_id: str, text: str) -> bool:
        """The same id and arguments make a new call only if this run's own message stands between the two."""
        previous = self._nearest.get(call_id)
        return previous is not None and previous.fits(text) and previous not in self._before_this_turn

    def _unseen_call(self, call_id: str, name: str, text: str) -> Call:
        if approved := self._recorder.match_under_new_id(call_id, name, parsed(text)):
            return approved
        call = self._conversation.add_call(call_id, name, self._run.number)
        call.note(Sign.ANNOUNCED, self._ref)
        return call

    def _tool_message(self, message: Json) -> None:
        """Match a result to the nearest call before it that has its id."""
        report = report_of(message, self._ref, message.get("id"))
        call = self._nearest.get(report.call_id) or self._conversation.latest(report.call_id)
        if call is None:
            return
        if call.result != report.content:
            # The agent may keep one entry where the console has two occurrences.
            call = self._known.call_with_result(report.call_id, report.content) or call
        self._recorder.record(call, report)
        if call.result is not None and (
            report.content == call.result or not self._recorder.dialect.meaning(report.text)
        ):
            self._reported.add(call.number)

    def _put_back_forgotten(self) -> None:
        """Arrange the history in the snapshot's order, with each message that it cannot retract where it was."""
        listed: dict[int, list[int]] = defaultdict(list)
        for number, message in self._placed.items():
            listed[message.number].append(number)
        for message in {*self._known.messages, *self._ordered.values()}:
            message.calls = listed[message.number] + [number for number in message.calls if number not in self._placed]

        listed_roles = {message.role for message in self._ordered.values()}
        following: dict[int | None, list[Message]] = defaultdict(list)
        anchor = None
        for message in self._known.messages:
            if message.number in self._ordered:
                anchor = message.number
                continue
            # What precedes all that a snapshot lists is not retracted: the agent has restarted, or trims its history.
            in_reach = anchor is not None or message.run_number == self._run.number
            tracked = message.role not in _SELDOM_TRACKED or message.role in listed_roles
            if message.origin == Origin.AGENT and in_reach and tracked:
                if message.calls:
                    message.body = history.opaque_fields(message.body, "subagentRunId")
                else:
                    message.body = {}
            if message.body or message.calls:
                following[anchor].append(message)
        merged = list(following[None])
        for message in self._ordered.values():
            merged += [message, *following[message.number]]
        self._conversation.arrange(merged)
