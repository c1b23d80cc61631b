"""Folding a run's events into the conversation, one at a time. It reads tolerantly: nothing hides an interrupt."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from . import dialects, replays, state, values
from .announcements import Announcements
from .calls import Call, Place
from .conversation import Conversation
from .dialects.base import Pause
from .event_fields import EVENTS, PROTOCOL_VERSION
from .event_order import OrderCheck
from .evidence import Judge, Report
from .expansion import RETIRED, Expansion, FromChunk
from .limits import LimitExceeded
from .runs import Run
from .snapshots import Merge, call_id_of, report_of
from .streamed_messages import StreamedMessages
from .values import Json, as_dict, as_dicts, as_text

_VIOLATIONS_KEPT = 20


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
        self._expansion, self._order = Expansion(self.tolerate), OrderCheck(self.tolerate)
        self._messages = StreamedMessages(conversation, run.number)
        self._results: dict[str, tuple[Call, Report]] = {}
        self._originals: dict[str, Call] = {}  # by id: old calls that a replay announced, whose results may follow
        self._helper_ids: set[str] = set()
        self._handlers: dict[str, Callable[[Json], None]] = {
            "RUN_STARTED": self._run_started,
            "RUN_FINISHED": self._run_finished,
            "RUN_ERROR": self._run_error,
            **dict.fromkeys(("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"), self._text),
            **dict.fromkeys(("REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT"), self._text),
            "REASONING_MESSAGE_END": self._text,
            "REASONING_START": lambda event: self._messages.open_span(event),
            "REASONING_ENCRYPTED_VALUE": self._encrypted_value,
            "TOOL_CALL_START": self._call_start,
            "TOOL_CALL_ARGS": self._call_arguments,
            "TOOL_CALL_END": self._call_end,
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
        if not isinstance(event.get("type"), str) or not event["type"]:
            self.tolerate("a frame that is not an AG-UI event")
            if "TOOL_CALL" in frame:
                self.announcements.lose_piece(self.place)
            return
        self.readable_events += 1
        self._check_fields(event)
        for expanded in self._expansion.expand(event, sequence):
            self._order.check(expanded)
            if handler := self._handlers.get(expanded["type"]):
                handler(expanded)

    def _check_fields(self, event: Json) -> None:
        if (kind := event["type"]) in EVENTS:
            if field := EVENTS[kind].wrong_field(event):
                self.tolerate(f"a {kind} whose {field} is missing, malformed or of an unknown kind")
        elif kind not in RETIRED:
            self.tolerate("an event of an unknown type")

    def sync(self) -> None:
        """Bring streamed text and arguments into the conversation. Call it before storing."""
        self.announcements.sync()
        self._messages.sync()

    def close(self) -> None:
        self.announcements.end_all()
        self.sync()
        self.judge.close()

    def tolerate(self, what: str) -> None:
        if len(sequences := self.violations[what]) < _VIOLATIONS_KEPT:
            sequences.append(self.place.sequence)

    # The run

    def _run_started(self, event: Json) -> None:
        if self.ended:
            self._treat_as_replayed()
        if event.get("protocolVersion") not in (None, PROTOCOL_VERSION):
            self.tolerate(f"a protocolVersion other than {PROTOCOL_VERSION}")
        self.started = True

    def _treat_as_replayed(self) -> None:
        """Another run follows, so the one before it was history. Undo what it only repeated."""
        self.announcements.end_all()
        self.sync()
        self._originals |= replays.undo_repeats(self.conversation, self.run.number)
        self.replayed |= {call.number for call in self.conversation.in_flight() if call.run_number == self.run.number}
        self.judge.restated.clear()
        self.finished, self.error, self.announcements = False, None, Announcements(self.judge)
        self._messages = StreamedMessages(self.conversation, self.run.number)
        self._results.clear()

    def _run_finished(self, event: Json) -> None:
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
        self._messages.feed(event)

    def _encrypted_value(self, event: Json) -> None:
        entity, value = as_text(event.get("entityId")), as_text(event.get("encryptedValue"))
        opaque = {"encryptedValue": value}
        if not value:
            return
        if event.get("subtype") == "tool-call":
            if not self.announcements.keep_encrypted_value(entity, value):
                self.tolerate("an encrypted value for an unknown call")
        elif entity in self._results:
            call, report = self._results[entity]
            marked = self.judge.dialect.marks_error(value)
            self.judge.weigh(call, replace(report, fields={**report.fields, **opaque}, marked=marked))
        elif message := self._messages.named(entity):
            message.body = {**message.body, **opaque}
        else:
            self.tolerate("an encrypted value for an unknown message")

    def _snapshot(self, event: Json) -> None:
        if not isinstance(event.get("messages"), list):
            return
        self.announcements.end_undecided()
        self.sync()
        merge = Merge(
            self.judge, as_dicts(event.get("messages")), replace(self.place, source="snapshot"), self._helper_ids
        )
        merge.apply()
        self.history_lost = merge.lost_history and not self.judge.restated
        self._messages.forget_dropped()

    # Calls

    def _call_start(self, event: Json) -> None:
        if not (call_id := call_id_of(event)):
            self.tolerate("a tool call with no id")
            return
        if isinstance(event, FromChunk) and self.announcements.is_open(call_id):
            return
        self._originals.pop(call_id, None)
        name = as_text(event.get("toolCallName"))
        if baseline := state.baseline(self.conversation.state, self._predictions, name):
            self.baselines.setdefault(call_id, baseline)
        self.announcements.start(call_id, event, self.place, self._messages.parent_of_call(event))

    def _call_arguments(self, event: Json) -> None:
        if self.announcements.is_open(call_id := call_id_of(event)):
            self.announcements.extend(call_id, event, self.place)
        elif not call_id:
            self.announcements.lose_piece(self.place)

    def _call_end(self, event: Json) -> None:
        # Agents do mix the chunks of parallel calls, so such a call stays open until its result or the run's end.
        if not isinstance(event, FromChunk):
            self.announcements.merge_metadata(call_id_of(event), event)
            self.announcements.end(call_id_of(event))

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
        if "snapshot" in event:
            self.conversation.set_state(event["snapshot"])

    def _state_delta(self, event: Json) -> None:
        try:
            operations = state.patch_operations(event.get("delta"))
            self.conversation.set_state(state.patched(self.conversation.state, operations, self.run.rules.limits))
        except LimitExceeded:
            raise
        except ValueError:
            self.tolerate("a state delta that does not apply")

    def _custom(self, event: Json) -> None:
        if (name := as_text(event.get("name"))) == "PredictState":
            self._predictions = as_dicts(event.get("value"))
        elif name in dialects.SIGNAL_NAMES:
            self.pause.signals.append(event)
