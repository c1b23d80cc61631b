"""Folding a run's events into the conversation, one at a time. It reads tolerantly: nothing hides an interrupt."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from . import dialects, history, replays, state, values
from .announcements import Announcements
from .calls import Call, Place
from .conversation import Conversation, Message
from .dialects.base import Pause
from .evidence import Judge, Report
from .limits import LimitExceeded
from .runs import Run
from .snapshots import Merge, call_id_of, report_of
from .values import Json, as_dict, as_dicts, as_json_text, as_text

_VIOLATIONS_KEPT = 20
# Events that the protocol defines, or once did, and that say nothing about calls or history.
_PASSED_OVER = ("TEXT_MESSAGE_END", "STEP_", "ACTIVITY_", "REASONING_", "SUBAGENT_", "THINKING_", "RAW")


class Fold:
    def __init__(self, conversation: Conversation, run: Run) -> None:
        self.conversation, self.run = conversation, run
        self.judge = Judge(conversation, run)
        self.announcements = Announcements(self.judge)
        self.place = Place(run.number)
        self.readable_events = 0
        self.started = self.finished = False
        self.error: Json | None = None
        self.ended_at = 0  # the sequence number of the final event
        self.history_lost = False
        self.replayed: set[int] = set()  # calls from the stream's earlier runs
        self.violations: dict[str, list[int]] = defaultdict(list)
        self.baselines: dict[str, Json] = {}  # by call id: the state that its prediction overwrote
        self._predictions: list[Json] = []
        self._messages: dict[tuple[str, str], Message] = {}
        self._pieces: dict[Message, list[str]] = defaultdict(list)
        self._roles: dict[str, str] = {}
        self._attributions: dict[str, Json] = {}
        self._last_chunk: dict[str, str] = defaultdict(str)
        self._results: dict[str, tuple[Call, Report]] = {}
        self._originals: dict[str, Call] = {}  # by id: old calls that a replay announced, whose results may follow
        self._helper_ids: set[str] = set()
        self._chunked: dict[str, None] = {}  # calls sent as chunks, which have no end of their own
        self._handlers: dict[str, Callable[[Json], None]] = {
            "RUN_STARTED": self._run_started,
            "RUN_FINISHED": self._run_finished,
            "RUN_ERROR": self._run_error,
            "TEXT_MESSAGE_START": self._text,
            "TEXT_MESSAGE_CONTENT": self._text,
            "TEXT_MESSAGE_CHUNK": self._text,
            "REASONING_MESSAGE_START": self._text,
            "REASONING_MESSAGE_CONTENT": self._text,
            "REASONING_MESSAGE_CHUNK": self._text,
            "REASONING_ENCRYPTED_VALUE": self._encrypted_value,
            "TOOL_CALL_START": self._call_start,
            "TOOL_CALL_ARGS": self._call_arguments,
            "TOOL_CALL_END": self._call_end,
            "TOOL_CALL_CHUNK": self._call_chunk,
            "TOOL_CALL_RESULT": self._call_result,
            "MESSAGES_SNAPSHOT": self._snapshot,
            "STATE_SNAPSHOT": self._state_snapshot,
            "STATE_DELTA": self._state_delta,
            "CUSTOM": self._custom,
        }

    @property
    def pause(self) -> Pause:
        return self.announcements.pause

    @property
    def ended(self) -> bool:
        return self.finished or self.error is not None

    def feed(self, frame: str, sequence: int) -> None:
        """Raises `LimitExceeded` for an event beyond a limit. Anything else that is wrong is noted and skipped."""
        self.place = Place(self.run.number, sequence)
        try:
            event = as_dict(values.loads(frame, self.run.rules.limits.json_depth))
        except LimitExceeded:
            raise
        except ValueError:
            event = {}
        if not (kind := as_text(event.get("type"))):
            self.tolerate("a frame that is not an AG-UI event")
            return
        if not self.readable_events and kind not in ("RUN_STARTED", "RUN_ERROR"):
            self.tolerate("an event before RUN_STARTED")
        self.readable_events += 1
        if handler := self._handlers.get(kind):
            handler(event)
        elif not kind.startswith(_PASSED_OVER):
            self.tolerate("an event of an unknown type")

    def sync(self) -> None:
        """Bring streamed text and arguments into the conversation. Call it before storing."""
        self.announcements.sync()
        for message, pieces in self._pieces.items():
            message.body = {**message.body, "content": message.text + "".join(pieces)}
        self._pieces.clear()

    def close(self) -> None:
        self._end_chunked_calls()
        if self.announcements.end_all() and self.finished:
            self.tolerate("a tool call that was never ended")
        self.sync()
        self.judge.close()

    def tolerate(self, what: str) -> None:
        if len(sequences := self.violations[what]) < _VIOLATIONS_KEPT:
            sequences.append(self.place.sequence)

    # The run

    def _run_started(self, event: Json) -> None:
        if self.ended:
            self._treat_as_replayed()
        elif self.started:
            self.tolerate("a second RUN_STARTED inside a run")
        self.started = True

    def _treat_as_replayed(self) -> None:
        """Another run follows, so the one before it was history. Undo what it only repeated."""
        self.announcements.end_all()
        self.sync()
        self._originals |= replays.undo_repeats(self.conversation, self.run.number)
        self.replayed |= {call.number for call in self.conversation.in_flight() if call.run_number == self.run.number}
        self.judge.restated.clear()
        self.finished, self.error, self.announcements = False, None, Announcements(self.judge)
        self._messages.clear()
        self._results.clear()

    def _run_finished(self, event: Json) -> None:
        if self.ended:
            self.tolerate("a RUN_FINISHED after the run had ended")
        listed = as_dict(event, "outcome").get("interrupts") or event.get("interrupt")
        if not self.pause.interrupts:
            self.pause.finished = event
            self.pause.interrupts = as_dicts([listed] if isinstance(listed, dict) and listed else listed)
        self.finished = True
        self.ended_at = self.ended_at if self.error else self.place.sequence

    def _run_error(self, event: Json) -> None:
        if self.error is None:
            self.error, self.ended_at = event, self.place.sequence

    # Messages

    def _text(self, event: Json) -> None:
        family = "reasoning" if event["type"].startswith("REASONING") else "text"
        message_id = self._last_chunk[family] = as_text(event.get("messageId")) or self._last_chunk[family]
        if event.get("role") in ("user", "system", "developer"):
            self._roles[message_id] = event["role"]
        if not event["type"].endswith("CONTENT"):
            self._attribute(message_id, event, "name", "subagentRunId", "metadata")
        if delta := as_text(event.get("delta")):
            role = family if family == "reasoning" else self._roles.get(message_id, "assistant")
            self._pieces[self._message(message_id, role)].append(delta)

    def _attribute(self, message_id: str, event: Json, *names: str) -> None:
        """Keep who speaks until the message has something to say."""
        if fields := history.opaque_fields(event, *names):
            self._attributions.setdefault(message_id, fields)

    def _message(self, message_id: str, role: str) -> Message:
        if (role, message_id) not in self._messages:
            message = self._messages[role, message_id] = self.conversation.append(message_id, role, self.run.number)
            message.body = history.body_of({"role": role, **self._attributions.pop(message_id, {})})
        return self._messages[role, message_id]

    def _encrypted_value(self, event: Json) -> None:
        entity, value = as_text(event.get("entityId")), as_text(event.get("encryptedValue"))
        opaque = {"encryptedValue": value}
        if event.get("subtype") == "tool-call":
            if call := self.conversation.latest(entity):
                call.call_fields = {**call.call_fields, **opaque}
        elif entity in self._results:
            call, report = self._results[entity]
            marked = self.judge.dialect.marks_error(value)
            self.judge.weigh(call, replace(report, fields={**report.fields, **opaque}, marked=marked))
        elif value:
            message = self._messages.get(("assistant", entity)) or self._message(entity, "reasoning")
            message.body = {**message.body, **opaque}

    def _snapshot(self, event: Json) -> None:
        self.announcements.end_undecided()
        self.sync()
        merge = Merge(
            self.judge, as_dicts(event.get("messages")), replace(self.place, source="snapshot"), self._helper_ids
        )
        merge.apply()
        self.history_lost = merge.lost_history and not self.judge.restated
        kept = set(self.conversation.messages)
        self._messages = {key: message for key, message in self._messages.items() if message in kept}

    # Calls

    def _call_start(self, event: Json) -> None:
        if not (call_id := call_id_of(event)):
            self.tolerate("a tool call with no id")
            return
        self._originals.pop(call_id, None)
        name, parent_id = as_text(event.get("toolCallName")), as_text(event.get("parentMessageId"))
        if baseline := state.baseline(self.conversation.state, self._predictions, name):
            self.baselines.setdefault(call_id, baseline)
        self._attribute(parent_id, event, "subagentRunId")
        self.announcements.start(
            call_id, name, self.place, self._message(parent_id, "assistant") if parent_id else None
        )

    def _call_arguments(self, event: Json) -> None:
        if self.announcements.is_open(call_id := call_id_of(event)):
            self.announcements.extend(call_id, as_json_text(event.get("delta")))
        else:
            self.tolerate("arguments for a call that is not open")

    def _call_end(self, event: Json) -> None:
        if not self.announcements.is_open(call_id := call_id_of(event)) and call_id not in self._helper_ids:
            self.tolerate("the end of a call that is not open")
        self.announcements.end(call_id)

    def _call_chunk(self, event: Json) -> None:
        call_id = call_id_of(event) or self._last_chunk["call"]
        if not self.announcements.is_open(call_id):
            self._call_start({**event, "toolCallId": call_id})
        self._last_chunk["call"] = call_id
        self._chunked[call_id] = None
        self._call_arguments({**event, "toolCallId": call_id})

    def _end_chunked_calls(self) -> None:
        for call_id in self._chunked:
            self.announcements.end(call_id)

    def _call_result(self, event: Json) -> None:
        report = report_of(event, self.place, event.get("messageId"))
        self.announcements.end(report.call_id)
        original = self._originals.get(report.call_id)
        replayed = original and (original.result == report.content or original.refused)
        if call := original if replayed else self.conversation.latest(report.call_id):
            self._results[report.fields.get("id", "")] = (call, report)
            self.judge.weigh(call, report)
        elif report.call_id not in self.pause.helpers and report.call_id not in self._helper_ids:
            self.tolerate("a result for a call that was never announced")

    # State and signals

    def _state_snapshot(self, event: Json) -> None:
        if event.get("snapshot") is not None:
            self.conversation.set_state(event["snapshot"])

    def _state_delta(self, event: Json) -> None:
        try:
            self.conversation.set_state(
                state.patched(self.conversation.state, event.get("delta"), self.run.rules.limits)
            )
        except LimitExceeded:
            raise
        except ValueError:
            self.tolerate("a state delta that does not apply")

    def _custom(self, event: Json) -> None:
        if (name := as_text(event.get("name"))) == "PredictState":
            self._predictions = as_dicts(event.get("value"))
        elif name in dialects.SIGNAL_NAMES:
            self.pause.signals.append(event)
