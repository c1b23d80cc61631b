"""Applying a run's events to the conversation, one at a time. Nothing that is wrong with them hides an interrupt."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from approvals.core.calls import Call, EventRef
from approvals.core.limits import LimitExceeded
from approvals.core.values import Json, as_dict, as_dicts, as_text

from .. import dialects, history, state
from ..conversation import Conversation
from ..dialects.base import Pause
from ..responses.translation import translation_for
from ..run import RunFacts
from .evidence import EvidenceRecorder, Report
from .expansion import FromChunk
from .reader import EventReader
from .replays import Replays
from .snapshots import SnapshotMerge, call_id_of, report_of
from .streamed_messages import StreamedMessages
from .tool_call_events import ToolCallEvents


@dataclass
class RunEnd:
    """What the stream has said of the run's start and end."""

    started: bool = False
    finished: bool = False
    error: Json | None = None
    sequence: int = 0  # The final event has this number.

    @property
    def reached(self) -> bool:
        return self.finished or self.error is not None


class Fold:
    """One run's events, folded into the conversation. `outcome.conclusion.conclude` then says what they came to.

    One event can hold much work, so `check_deadline` is called between its parts. It raises to give the run up.
    """

    def __init__(
        self, conversation: Conversation, run: RunFacts, check_deadline: Callable[[], None] = lambda: None
    ) -> None:
        self.conversation = conversation
        self.run = run
        self.check_deadline = check_deadline
        self.reader = EventReader(run.settings.limits, translation_for(run.protocol))
        self.recorder = EvidenceRecorder(conversation, run)
        self.call_events = ToolCallEvents(self.recorder)
        self.ref = EventRef(run.number)  # It points to the event that is being read.
        self.end = RunEnd()
        self.replays = Replays()
        self.predictions = state.Predictions()
        self.history_lost = False
        self._messages = StreamedMessages(conversation, run.number)
        self._results: dict[str, tuple[Call, Report]] = {}  # These are by message id.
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
            "RAW": self._raw,
        }

    @property
    def pause(self) -> Pause:
        return self.call_events.pause

    def feed(self, frame: str, sequence: int) -> None:
        """This raises `LimitExceeded` for an event beyond a limit. Anything else that is wrong is noted and skipped."""
        self.ref = EventRef(self.run.number, sequence)
        events = self.reader.read(frame, sequence)
        if events is None and "TOOL_CALL" in frame:
            self.call_events.lose_piece(self.ref)
        for event in events or ():
            if handler := self._handlers.get(event["type"]):
                handler(event)

    def sync(self) -> None:
        """Bring streamed text and arguments into the conversation. Call it before storing."""
        self.call_events.sync()
        self._messages.sync()

    def close(self) -> None:
        self.call_events.end_all(self.check_deadline)
        self.sync()
        self.recorder.close()

    # The run

    def _run_started(self, event: Json) -> None:
        if self.end.reached:
            self._treat_as_replayed()
        self.end.started = True

    def _treat_as_replayed(self) -> None:
        """Another run follows in the same stream, so the one before it is taken for a replay of history."""
        self.call_events.end_all(self.check_deadline)
        self.sync()
        self.replays.undo(self.conversation, self.run.number, self.check_deadline)
        if self.end.error is None:
            asked = dialects.recognise(self.pause).items(self.pause)
        else:
            asked = []
        for item in asked:
            if helper := self.pause.helpers.get(item.call_id):
                item.call_id = helper.guards
        self.replays.note_pause(asked, self.conversation, self.run.number)
        self.recorder.restated.clear()
        self.end, self.call_events = RunEnd(sequence=self.end.sequence), ToolCallEvents(self.recorder)
        self._messages = StreamedMessages(self.conversation, self.run.number)
        self._results.clear()

    def _run_finished(self, event: Json) -> None:
        listed = as_dict(event, "outcome").get("interrupts") or event.get("interrupt")
        if not self.pause.interrupts:
            self.pause.finished = event
            self.pause.interrupts = as_dicts([listed] if isinstance(listed, dict) and listed else listed)
        self.end.finished = True
        if self.end.error is None:
            self.end.sequence = self.ref.sequence

    def _run_error(self, event: Json) -> None:
        if self.end.error is None:
            self.end.error = event
            self.end.sequence = self.ref.sequence

    # Messages

    def _text(self, event: Json) -> None:
        self._messages.feed(event)

    def _encrypted_value(self, event: Json) -> None:
        entity = as_text(event.get("entityId"))
        value = as_text(event.get("encryptedValue"))
        opaque = history.opaque_fields(event, "encryptedValue")
        if not value:
            return
        if event.get("subtype") == "tool-call":
            if not self.call_events.keep_encrypted_value(entity, opaque):
                self.reader.note_violation("an encrypted value for an unknown call")
        elif entity in self._results:
            call, report = self._results[entity]
            marked = self.recorder.dialect.marks_error(value)
            self.recorder.record(call, replace(report, fields=history.updated(report.fields, opaque), marked=marked))
        elif message := self._messages.named(entity):
            message.body = history.updated(message.body, opaque)
        else:
            self.reader.note_violation("an encrypted value for an unknown message")

    def _snapshot(self, event: Json) -> None:
        if not isinstance(event.get("messages"), list):
            return
        self.call_events.end_unidentified()
        self.sync()
        merge = SnapshotMerge(
            self.recorder, replace(self.ref, source="snapshot"), self._helper_ids, self.check_deadline
        )
        merge.apply(as_dicts(event["messages"]))
        self.history_lost = merge.lost_history and not self.recorder.restated
        self._messages.forget_dropped()

    # Calls

    def _call_start(self, event: Json) -> None:
        if not (call_id := call_id_of(event)):
            self.reader.note_violation("a tool call with no id")
            return
        if isinstance(event, FromChunk) and self.call_events.is_open(call_id):
            return
        self.replays.originals.pop(call_id, None)
        self.predictions.note_call(call_id, as_text(event.get("toolCallName")), self.conversation.state)
        self.call_events.start(call_id, event, self.ref, self._messages.parent_of_call(event))

    def _call_arguments(self, event: Json) -> None:
        call_id = call_id_of(event)
        self.call_events.continue_after_a_pause(call_id, event, self.ref)
        if self.call_events.is_open(call_id):
            self.call_events.extend(call_id, event, self.ref)
        elif not call_id:
            self.call_events.lose_piece(self.ref)

    def _call_end(self, event: Json) -> None:
        # Agents do mix the chunks of parallel calls, so such a call stays open until its result or the run's end.
        if not isinstance(event, FromChunk):
            self.call_events.merge_metadata(call_id_of(event), event)
            self.call_events.end(call_id_of(event))

    def _call_result(self, event: Json) -> None:
        """Match a result to the latest call with its id, or in a replay to the old call that it repeats."""
        report = report_of(event, self.ref, event.get("messageId"))
        self.call_events.end(report.call_id)
        original = self.replays.originals.get(report.call_id)
        replayed = original and (original.result == report.content or original.refused)
        if call := original if replayed else self.conversation.latest(report.call_id):
            self._results[report.fields.get("id", "")] = (call, report)
            self.recorder.record(call, report)
        elif report.call_id not in self.pause.helpers and report.call_id not in self._helper_ids:
            self.reader.note_violation("a result for a call that was never announced")

    # State and signals

    def _state_snapshot(self, event: Json) -> None:
        if "snapshot" in event:
            self.conversation.set_state(event["snapshot"])

    def _state_delta(self, event: Json) -> None:
        try:
            operations = state.patch_operations(event.get("delta"))
            limits = self.run.settings.limits
            self.conversation.set_state(state.patched(self.conversation.state, operations, limits, self.check_deadline))
        except LimitExceeded:
            raise
        except ValueError:
            self.reader.note_violation("a state delta that does not apply")

    def _custom(self, event: Json) -> None:
        if (name := as_text(event.get("name"))) == "PredictState":
            self.predictions.declared = as_dicts(event.get("value"))
        elif name in dialects.SIGNAL_NAMES:
            self.pause.signals.append(event)

    def _raw(self, event: Json) -> None:
        self.pause.last_raw_events[as_text(event.get("source"))] = self.ref.sequence
        call_id, error = self.recorder.dialect.failed_call(event) or ("", "")
        if call_id and (call := self.conversation.latest(call_id)):
            self.recorder.record(call, Report(call_id, error, self.ref, {"error": error}))
