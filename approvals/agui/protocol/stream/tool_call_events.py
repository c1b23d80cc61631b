"""Putting tool calls together from their events. Agents reuse ids, so each may be a new call or a known one."""

from collections.abc import Callable
from dataclasses import dataclass, field

from approvals.core.calls import Call, EventRef, Sign
from approvals.core.values import Json, as_json_text, as_text, parsed, same

from .. import dialects, history
from ..conversation import Message
from ..dialects.base import Helper, Pause
from .evidence import EvidenceRecorder
from .expansion import Unlabelled, owner_of


@dataclass
class _Draft:
    """A call whose events are still arriving."""

    call_id: str
    name: str
    ref: EventRef
    parent: Message | None
    owner: str
    fields: Json = field(default_factory=dict)  # These are its metadata and encrypted value.
    garbled_at: EventRef | None = None
    pieces: list[str] = field(default_factory=list)
    call: Call | None = None  # It is unset while only the arguments can tell which call it is.

    @property
    def text(self) -> str:
        self.pieces = ["".join(self.pieces)]
        return self.pieces[0]


class ToolCallEvents:
    def __init__(self, recorder: EvidenceRecorder) -> None:
        self._recorder = recorder
        self._conversation = recorder.conversation
        self._run = recorder.run
        self._open: dict[str, _Draft] = {}
        self._grown: set[str] = set()
        self.pause = Pause()  # Helper calls end up here, and never become chips.

    def is_open(self, call_id: str) -> bool:
        return call_id in self._open

    def unfinished(self) -> list[tuple[str, str]]:
        """Give the tool, and the arguments so far, of each call whose events are still arriving."""
        return [(draft.name, draft.text) for draft in self._open.values() if draft.pieces]

    def start(self, call_id: str, event: Json, ref: EventRef, parent: Message | None) -> None:
        self.end(call_id)
        name = as_text(event.get("toolCallName"))
        owner = owner_of(event) or (owner_of(parent.body) if parent else "")
        draft = self._open[call_id] = _Draft(call_id, name, ref, parent, owner)
        self.merge_metadata(call_id, event)
        if not (name in dialects.HELPER_NAMES or self._conversation.latest(call_id) or self._recorder.unreported(name)):
            draft.call = self._new_call(draft)
            draft.call.announced = False

    def continue_after_a_pause(self, call_id: str, event: Json, ref: EventRef) -> None:
        """An agent may pause for one call in the middle of announcing the next, and send the rest in its next run."""
        call = None if self.is_open(call_id) else self._conversation.latest(call_id)
        if call is None or call.run_number == self._run.number or not call.in_flight:
            return
        if not (call.has(Sign.ASKED) or isinstance(call.proposed_arguments, dict)):
            so_far = [call.argument_sources.get("stream", "")]
            self._open[call_id] = _Draft(call_id, call.name, ref, None, owner_of(event), pieces=so_far, call=call)

    def extend(self, call_id: str, event: Json, ref: EventRef) -> None:
        draft = self._open[call_id]
        other_owner = owner_of(event) not in ("", draft.owner)
        if other_owner or (draft.name and as_text(event.get("toolCallName")) not in ("", draft.name)):
            draft.garbled_at = ref
        if isinstance(event, Unlabelled) and draft.owner and self._parent_is_mid_call():
            self.lose_piece(ref)
        if not (other_owner and draft.owner):  # Two sub-agents may have chosen the same id.
            draft.pieces.append(as_json_text(event.get("delta")))
            self._grown.add(call_id)
            self.merge_metadata(call_id, event)

    def _parent_is_mid_call(self) -> bool:
        own = (draft for draft in self._open.values() if not draft.owner)
        return any(not (draft.pieces and draft.pieces[-1].rstrip().endswith("}")) for draft in own)

    def lose_piece(self, ref: EventRef) -> None:
        """Arguments came that cannot be read or placed, so any open call may be missing them."""
        for draft in self._open.values():
            draft.garbled_at = ref

    def merge_metadata(self, call_id: str, event: Json) -> None:
        if draft := self._open.get(call_id):
            draft.fields = history.with_metadata(draft.fields, event)

    def keep_encrypted_value(self, call_id: str, encrypted: Json) -> bool:
        """Keep the value and its type with their call. Return False if there is no such call."""
        if draft := self._open.get(call_id):
            draft.fields = history.updated(draft.fields, encrypted)
        elif call := self._conversation.latest(call_id):
            call.call_fields = history.updated(call.call_fields, encrypted)
        return bool(draft or call)

    def sync(self) -> None:
        for call_id in self._grown & self._open.keys():
            if (draft := self._open[call_id]).call:
                draft.call.add_source("stream", draft.text)
        self._grown.clear()

    def end(self, call_id: str) -> None:
        if (draft := self._open.pop(call_id, None)) is None:
            return
        if call := draft.call or self._identify(draft):
            call.add_source("stream", draft.text)
            call.announced = True
        if call_id not in self.pause.helpers and (call := call or self._conversation.latest(call_id)):
            encrypted = history.opaque_fields(draft.fields, "encryptedValue")
            call.call_fields = history.with_metadata(history.updated(call.call_fields, encrypted), draft.fields)
            if draft.garbled_at:
                call.note(Sign.GARBLED, draft.garbled_at)

    def end_unidentified(self) -> None:
        """End the drafts that are not calls yet, so that a snapshot finds them."""
        self.sync()
        for call_id in [call_id for call_id, draft in self._open.items() if draft.call is None]:
            self.end(call_id)

    def end_all(self, check_deadline: Callable[[], None]) -> None:
        for call_id in list(self._open):
            check_deadline()
            self.end(call_id)

    def _identify(self, draft: _Draft) -> Call | None:
        """Give a new call, or None if the draft is a helper or a known call announced again."""
        text = draft.text
        if text.strip():
            arguments = parsed(text)
        else:
            arguments = None
        if (guards := dialects.guarded_call(draft.name, arguments)) is not None:
            self.pause.helpers[draft.call_id] = Helper(draft.call_id, draft.name, text, guards)
            return None
        known = self._conversation.latest(draft.call_id)
        if twin := self._recorder.match_under_new_id(draft.call_id, draft.name, arguments):
            known = twin
        elif known is None or not self._is_same(known, draft, arguments):
            return self._new_call(draft)
        self._restate(known, draft, arguments)
        return None

    def _is_same(self, known: Call, draft: _Draft, arguments: object) -> bool:
        if known.name not in ("", draft.name) and self._recorder.dialect.delegates(draft.name):
            return False  # The known call is the sub-agent's, and was asked about under this id.
        if known.answered:
            # A snapshot may have shown the whole call just before the stream did.
            return known.run_number == self._run.number and "stream" not in known.argument_sources
        if known.name == draft.name and known.fits(draft.text):
            return True
        older = self._conversation.occurrences(draft.call_id)[:-1]
        return known.in_flight and not any(each.name == draft.name and each.takes(arguments) for each in older)

    def _restate(self, call: Call, draft: _Draft, arguments: object) -> None:
        call.note(Sign.ANNOUNCED, draft.ref)
        call.name = call.name or draft.name
        if call.has(Sign.ASKED):
            self._recorder.restate(call, draft.call_id, draft.name, draft.text, draft.ref)
        elif draft.name not in ("", call.name):
            call.note(Sign.CHANGED, draft.ref, f"{draft.name} {draft.text}")
        elif "stream" not in call.argument_sources:
            call.add_source("stream", draft.text)
        elif _completes(call.argument_sources["stream"], draft.text):
            call.add_source("stream", call.argument_sources["stream"] + draft.text)
        elif not same(arguments, parsed(call.argument_sources["stream"])):
            call.add_source("stream_again", draft.text)

    def _new_call(self, draft: _Draft) -> Call:
        call = self._conversation.add_call(draft.call_id, draft.name, self._run.number)
        call.note(Sign.ANNOUNCED, draft.ref)
        self._conversation.add_to_history(call, self._run.number, draft.parent)
        return call


def _completes(beginning: str, rest: str) -> bool:
    """The protocol lets an agent reopen a call to send the rest of its arguments. Most only repeat them."""
    return parsed(beginning) is beginning and isinstance(parsed(beginning + rest), dict)
