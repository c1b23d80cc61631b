"""Rewriting the protocol's shorthand and its retired events as starts, contents and ends that each carry their id.

A chunk need not repeat its id. It then continues what its own sub-agent, or the parent agent, was sending.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from approvals.core.values import Json, as_text

from ..event_fields import EVENTS

ID_FIELDS = {
    "TEXT_MESSAGE": "messageId",
    "REASONING_MESSAGE": "messageId",
    "REASONING": "messageId",
    "TOOL_CALL": "toolCallId",
}
RETIRED = {
    "THINKING_START": "REASONING_START",
    "THINKING_END": "REASONING_END",
    "THINKING_TEXT_MESSAGE_START": "REASONING_MESSAGE_START",
    "THINKING_TEXT_MESSAGE_CONTENT": "REASONING_MESSAGE_CONTENT",
    "THINKING_TEXT_MESSAGE_END": "REASONING_MESSAGE_END",
}
_ENDS_ALL_CHUNKS = ("RUN_STARTED", "RUN_FINISHED", "RUN_ERROR", "MESSAGES_SNAPSHOT")
_ENDS_NO_CHUNKS = ("RAW", "ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA", "REASONING_ENCRYPTED_VALUE", "SUBAGENT_STARTED")
# A later chunk may repeat these, but not change them.
_OPENING_FIELDS = {"TEXT_MESSAGE": ("role", "name"), "TOOL_CALL": ("toolCallName", "parentMessageId")}


class FromChunk(dict[str, Any]):
    """A start or an end that the agent did not send, and that its chunks only imply."""


class Unlabelled(dict[str, Any]):
    """Content from a chunk that named neither what it continues nor a sub-agent."""


@dataclass(frozen=True)
class _Chunked:
    """A message or call that is arriving in chunks."""

    family: str
    id: str
    first_chunk: Json


def owner_of(event: Json) -> str:
    """Give the id of the sub-agent that it names, or "" for the parent agent."""
    return as_text(event.get("subagentRunId"))


class Expansion:
    """For one stream. `note` is told what was wrong, and the events are still made as well as they can be."""

    def __init__(self, note: Callable[[str], None] = lambda _: None) -> None:
        self._note = note
        self._open: dict[str, _Chunked] = {}  # These are by owner, who has one at a time.
        self._last_ids: dict[str, dict[str, str]] = defaultdict(dict)  # These are by family and owner.

    def expand(self, event: Json, sequence: int) -> list[Json]:
        """Give what the event stands for, which is nothing if its type is unknown."""
        if event["type"] in RETIRED:
            event = {**event, "type": RETIRED[event["type"]]}
        if (kind := event["type"]) not in EVENTS:
            return []
        family, _, phase = kind.rpartition("_")
        if phase == "CHUNK":
            return self._chunk(event, family, sequence)
        ended = []
        if self._open and kind not in _ENDS_NO_CHUNKS:
            ended = self._end(*(self._open if kind in _ENDS_ALL_CHUNKS else [owner_of(event)]))
        if ID_FIELDS.get(family) == "messageId":
            event = self._with_message_id(event, family, phase, sequence)
        return [*ended, event]

    def _with_message_id(self, event: Json, family: str, phase: str, sequence: int) -> Json:
        """The retired events have no ids. Each continues what was last started."""
        owner = owner_of(event)
        last_ids = self._last_ids[family]
        if given := as_text(event.get("messageId")):
            last_ids[owner] = given
            return event
        if phase == "START" or owner not in last_ids:
            last_ids[owner] = f"console-streamed-{sequence}"
        return {**event, "messageId": last_ids[owner]}

    def _end(self, *owners: str) -> list[Json]:
        ended = [self._open.pop(owner) for owner in owners if owner in self._open]
        return [FromChunk({"type": f"{each.family}_END", ID_FIELDS[each.family]: each.id}) for each in ended]

    def _chunk(self, chunk: Json, family: str, sequence: int) -> list[Json]:
        id_field = ID_FIELDS[family]
        owner = owner_of(chunk)
        content = {**chunk, "type": "TOOL_CALL_ARGS" if family == "TOOL_CALL" else f"{family}_CONTENT"}
        given = as_text(chunk.get(id_field))
        candidates = self._continued_by(family, given, owner)
        if len(candidates) == 1:
            self._check_repeats(candidates[0], chunk)
            continued = {**content, id_field: candidates[0].id}
            return [continued if given or owner else Unlabelled(continued)]
        if not given:
            self._note("a chunk that several sub-agents may have sent" if candidates else "a first chunk with no id")
            if candidates:
                given = ""
            else:
                given = self._last_id(family, owner)
        if family == "TOOL_CALL" and not given:
            return [content]  # It gets no id, because a guess could put these arguments on another call.
        if family == "TOOL_CALL" and chunk.get("toolCallName") is None:
            self._note("a first chunk with no tool name")
        ended = self._end(owner)
        given = self._last_ids[family][owner] = given or f"console-streamed-{sequence}"
        self._open[owner] = _Chunked(family, given, {"role": "assistant"} | chunk)
        return [*ended, FromChunk({**chunk, "type": f"{family}_START", id_field: given}), {**content, id_field: given}]

    def _continued_by(self, family: str, given_id: str, owner: str) -> list[_Chunked]:
        """Give what a chunk may continue: what has its id, or else its owner's, or with no owner named, anyone's."""
        own = self._open.get(owner)
        if own and own.family == family and given_id in ("", own.id):
            return [own]
        if owner and not given_id:
            return []
        return [each for each in self._open.values() if each.family == family and given_id in ("", each.id)]

    def _last_id(self, family: str, owner: str) -> str:
        """Another event has come between two chunks. The later one goes on with the same thing, if that is plain."""
        last_ids = self._last_ids[family]
        if owner or len(last_ids) != 1:
            return last_ids.get(owner, "")
        return next(iter(last_ids.values()))

    def _check_repeats(self, chunked: _Chunked, chunk: Json) -> None:
        for name in _OPENING_FIELDS.get(chunked.family, ()):
            if chunk.get(name) not in (None, chunked.first_chunk.get(name)):
                self._note(f"a chunk whose {name} is not that of the first chunk")
