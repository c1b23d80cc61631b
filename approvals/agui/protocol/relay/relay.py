"""Turning a thread's recorded events into the one valid run that a client sees, however many runs the agent needs."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from approvals.core import values
from approvals.core.calls import Call
from approvals.core.limits import Limits
from approvals.core.values import Json, as_dict, as_json_text, as_text, optional

from .. import history
from ..content import clean_content
from ..conversation import Conversation, Message
from ..event_fields import PROTOCOL_VERSION
from ..responses.translation import Translation, translation_for
from ..stream.expansion import Expansion, FromChunk
from . import agui_fields
from .call_events import CallEvents
from .event_normalizer import EventNormalizer
from .interrupts import REVIEW
from .new_input import ClientMessageIds
from .recoveries import Recoveries
from .request import ClientRequest

_STATE = ("STATE_SNAPSHOT", "STATE_DELTA")
_ACTIVITY = ("ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA")
_SPOKEN = ("TEXT_MESSAGE", "REASONING", "THINKING")
_ENDS = ("RUN_FINISHED", "RUN_ERROR")


class Frame(NamedTuple):
    sequence: int
    run: Any  # Any value that tells the agent's runs apart will do.
    text: str
    protocol: str


@dataclass
class Page:
    """The next recorded events, and the calls that have changed."""

    frames: Sequence[Frame]
    sequence: int  # They reach this far, even if events have been pruned.
    calls: Sequence[Call] = ()
    parent_ids: dict[int, str] = field(default_factory=dict)  # These are message ids, by call number.
    starting_states: dict[Any, Any] = field(default_factory=dict)  # These are by run.
    recoveries: Recoveries = field(default_factory=Recoveries)


class Relay:
    """Each method adds to what `drain` returns."""

    def __init__(
        self, request: ClientRequest, conversation: Conversation, limits: Limits, *, tells_statuses: bool = False
    ) -> None:
        self.tells_statuses = tells_statuses
        self.decided_by: Mapping[tuple[int, str], str] = {}  # The key is a call's number and its decision.
        self._ids = {"threadId": request.thread_id, "runId": request.run_id}
        self._limits = limits
        self._unsent: list[str] = []
        known_ids = [each["id"] for each in request.messages]
        self._normalizer = EventNormalizer(
            self._send, known_ids, {} if request.state is None else request.state, limits
        )
        self._calls = CallEvents(self._send, self._normalizer, conversation.calls.values())
        self._expansions: dict[Any, Expansion] = {}
        self._translations: dict[Any, Translation | None] = {}
        self.run: Any = None
        self.state_moved = False
        self._received = self._joined = 0
        self._final_event: Json = {}
        self._usage: list[Any] = []
        self._snapshot_withheld = False
        self._send({"type": "RUN_STARTED", **self._ids, "protocolVersion": PROTOCOL_VERSION})

    def _send(self, event: Json) -> None:
        self._unsent.append(f"data: {values.dumps(event)}\n\n")

    def drain(self) -> bytes:
        unsent = "".join(self._unsent).encode()
        self._unsent[:] = []
        return unsent

    def begin(self, conversation: Conversation) -> None:
        """The client has started a turn."""
        self._normalizer.sync_state(conversation.state)

    def join(
        self, conversation: Conversation, client_ids: ClientMessageIds, *, received: int, sequence: int, run_number: int
    ) -> None:
        """The client is back. What came after the event it last `received`, up to `sequence`, is sent as snapshots.

        A snapshot holds no custom events and no activity, so feed the whole turn all the same.
        """
        self._received = received
        self._joined = sequence
        self.state_moved = True
        for message in conversation.messages:
            calls = conversation.by_numbers(message.calls)
            streaming = [call for call in calls if call.in_flight and not call.announced]
            message.calls = [call.number for call in calls if call not in streaming]
            for call in streaming:
                self._calls.join(call, message.message_id)
        self._send_snapshots(
            conversation,
            client_ids,
            {each.message_id for each in conversation.messages if each.run_number == run_number},
        )

    def feed(self, page: Page) -> None:
        self._calls.learn(page.recoveries.calls_as_shown(page.calls).values(), page.parent_ids)
        events = [(frame, event) for frame in page.frames for event in self._events_in(frame)]
        replayed = _replayed_until(events)
        for frame, event in events:
            missed = frame.sequence <= self._joined
            if frame.run != self.run:
                self.run = frame.run
                self._final_event = {}
                if not missed:
                    self._next_run(frame, page.starting_states)
            kind = event["type"]
            if frame.run in page.recoveries.releases and kind.startswith(_SPOKEN):
                continue
            if frame.sequence < replayed.get(frame.run, 0):
                if kind in _STATE and not missed:
                    self._pass(event)
            elif kind in _ENDS or kind == "RUN_STARTED":
                self._boundary(frame, event)
            elif not missed:
                self._pass(event)
                if not (isinstance(event, FromChunk) and kind.endswith("_END")):  # That ends what came earlier.
                    self._calls.reach(frame.sequence, event)
            elif kind in _ACTIVITY or (kind == "CUSTOM" and frame.sequence > self._received):
                self._pass(event)
        self._calls.catch_up(max(page.sequence, self._joined))

    def _events_in(self, frame: Frame) -> list[Json]:
        try:
            event = as_dict(values.loads(frame.text, self._limits.json_depth))
        except ValueError:
            return []
        if frame.run not in self._expansions:
            self._expansions[frame.run] = Expansion()
            self._translations[frame.run] = translation_for(frame.protocol)
        if not isinstance(event.get("type"), str):
            return []
        events = [event]
        if translation := self._translations[frame.run]:
            events = translation.translate(event)
        return [each for one in events for each in self._expansions[frame.run].expand(one, frame.sequence)]

    def _pass(self, event: Json) -> None:
        kind = event["type"]
        self.state_moved = self.state_moved or kind in _STATE
        self._snapshot_withheld = self._snapshot_withheld or kind == "MESSAGES_SNAPSHOT"
        if event.get("subtype") != "tool-call" or as_text(event.get("entityId")) in self._calls:
            self._normalizer.feed(event)

    def _next_run(self, frame: Frame, starting_states: dict[Any, Any]) -> None:
        self._calls.catch_up(frame.sequence - 1)
        self._normalizer.end_run()
        if frame.run in starting_states:  # A refused prediction has been rolled back.
            self._normalizer.sync_state(starting_states[frame.run])

    def _boundary(self, frame: Frame, event: Json) -> None:
        if event["type"] == "RUN_STARTED":
            self._final_event = {}
        elif self._final_event.get("type") not in ("RUN_ERROR", event["type"]):
            if not self._final_event and frame.sequence > self._received and isinstance(event.get("usage"), list):
                self._usage += event["usage"]
            # Not the interrupts, which may be large: a held client should cost little.
            self._final_event = optional(event, type=str, message=object, code=str, result=object, metadata=dict)

    def last_run_was(self, run: Any) -> None:
        """If the thread's last run left no events, forget the final event, which is that of an earlier run."""
        if run != self.run:
            self._final_event = {}

    def hold(self, conversation: Conversation, client_ids: ClientMessageIds, review: Json) -> None:
        """The thread waits for reviewers."""
        self._normalizer.end_run()
        self._calls.end_all()
        if self._snapshot_withheld:  # It may have said things that the agent never streamed.
            self._send_snapshots(conversation, client_ids)
        else:
            self.tell_statuses(conversation)
        self.tell_review(review)

    def tell_review(self, review: Json) -> None:
        self._send({"type": "CUSTOM", "name": REVIEW, "value": review})

    def tell_statuses(self, conversation: Conversation) -> None:
        """AG-UI gives a call no status, so a client that wants its chips to be true asks for this event."""
        if self.tells_statuses:
            calls = [
                {
                    "toolCallId": call.call_id,
                    "status": call.status,
                    "decision": call.decision or None,
                    "reason": call.reason,
                    "decidedBy": self.decided_by.get((call.number, call.decision)),
                    "editedArguments": call.edited_arguments,
                }
                for call in conversation.calls.values()
            ]
            self._send({"type": "CUSTOM", "name": "approval_console:calls", "value": calls})

    def interrupt(self, conversation: Conversation, client_ids: ClientMessageIds, interrupts: list[Json]) -> None:
        self._close_open_events(
            conversation, client_ids, {"type": "SUBAGENT_FINISHED", "outcome": {"type": "suspended"}}
        )
        self._end("RUN_FINISHED", **self._ids, outcome={"type": "interrupt", "interrupts": interrupts})

    def finish(self, conversation: Conversation, client_ids: ClientMessageIds, *, given_up: bool) -> None:
        self._close_open_events(conversation, client_ids, {"type": "SUBAGENT_FINISHED"})
        outcome: Json = {"type": "cancelled" if given_up else "success"}
        if not given_up and (pending := [call.call_id for call in conversation.in_flight()]):
            outcome["pendingToolCallIds"] = pending
        returned = optional(self._final_event, result=object, metadata=dict)
        self._end("RUN_FINISHED", **self._ids, outcome=outcome, **returned)

    def fail(self, conversation: Conversation, client_ids: ClientMessageIds, code: str, message: str) -> None:
        """End with the agent's own error if it gave one, and otherwise with this."""
        if self._final_event.get("type") == "RUN_ERROR":
            code = self._final_event.get("code", "")
            message = as_json_text(self._final_event.get("message")) or message
        self._close_open_events(conversation, client_ids, {"type": "SUBAGENT_ERROR", "message": message})
        self._end("RUN_ERROR", message=message, **({"code": code} if code else {}))

    def break_off(self, code: str, message: str) -> None:
        """The console cannot go on with this client. An error ends whatever is open."""
        self._send({"type": "RUN_ERROR", "message": message, "code": code})

    def _close_open_events(
        self, conversation: Conversation, client_ids: ClientMessageIds, subagent_ending: Json
    ) -> None:
        self._normalizer.end_run()
        self._calls.finish(conversation.calls.values())
        self._normalizer.subagents.end_all(subagent_ending)
        self._send_snapshots(conversation, client_ids)

    def _end(self, kind: str, **fields: Any) -> None:
        usage = agui_fields.total_usage(self._usage)
        self._send({"type": kind, **fields, **({"usage": usage} if usage else {})})

    def _send_snapshots(
        self, conversation: Conversation, client_ids: ClientMessageIds, continuing: Container[str] = ()
    ) -> None:
        """Send the state and the console's own history as snapshots."""
        messages = _messages(conversation, client_ids)
        self._normalizer.sync_state(conversation.state)
        # A client keeps each message that it knows in its place, and appends the others. So where the agent has
        # re-keyed or reordered some, the client must first let go of all that come after them.
        if (misplaced := _first_misplaced(messages, self._normalizer.messages)) is not None:
            self._send({"type": "MESSAGES_SNAPSHOT", "messages": messages[:misplaced]})
        self._send({"type": "MESSAGES_SNAPSHOT", "messages": messages})
        self._normalizer.restate(messages, continuing)
        self._calls.assume(call for message in conversation.messages for call in conversation.by_numbers(message.calls))
        self._snapshot_withheld = False
        self.tell_statuses(conversation)


def _messages(conversation: Conversation, client_ids: ClientMessageIds) -> list[Json]:
    ids = client_ids.ids(conversation)
    renamed = [replace(each, message_id=ids.get(each.number, each.message_id)) for each in conversation.messages]
    renamed = [_quoted(each) if client_ids.is_a_reviewers(each, conversation) else each for each in renamed]
    messages = history.render(Conversation(conversation.calls.values(), renamed), for_agent=False)
    return [
        {**each, "content": clean_content(each["content"])} if each["role"] in ("user", "tool") else each
        for each in messages
    ]


def _quoted(message: Message) -> Message:
    """A chat would show a message in the user's role as its end user's own words."""
    words = values.content_text(message.body.get("content"))
    return replace(message, role="assistant", body={"content": f"{history.NOTE_PREFIX}A reviewer wrote: {words}"})


def _first_misplaced(messages: list[Json], known_ids: Iterable[str]) -> int | None:
    # A client moves results to their calls by itself, and never says which activity it holds.
    places = {each["id"]: at for at, each in enumerate(messages) if each["role"] not in ("tool", "activity")}
    kept = dict.fromkeys(message_id for message_id in known_ids if message_id in places)
    merged = kept | dict.fromkeys(places)
    return next((places[wanted] for wanted, got in zip(places, merged, strict=True) if wanted != got), None)


def _replayed_until(events: list[tuple[Frame, Json]]) -> dict[Any, int]:
    """For each stream that holds several runs, find where the last begins. The earlier ones are history."""
    ended = set()
    until = {}
    for frame, event in events:
        if event["type"] in _ENDS:
            ended.add(frame.run)
        elif event["type"] == "RUN_STARTED" and frame.run in ended:
            ended.remove(frame.run)
            until[frame.run] = frame.sequence
    return until
