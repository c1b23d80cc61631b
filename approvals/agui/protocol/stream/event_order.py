"""The order that AG-UI 1.0 demands of a run's events. A breach is only noted, and changes nothing that is read."""

from collections.abc import Callable

from approvals.core.values import Json, as_dict, as_dicts, as_text

from .expansion import ID_FIELDS, owner_of

_NOUNS = {
    "TEXT_MESSAGE": "a message",
    "REASONING_MESSAGE": "a reasoning message",
    "REASONING": "a reasoning span",
    "TOOL_CALL": "a tool call",
    "STEP": "a step",
    "SUBAGENT": "a sub-agent",
}
_OPENING = ("START", "STARTED")
_CLOSING = ("END", "FINISHED", "ERROR")
_FAMILY_OF_ROLE = {"reasoning": "REASONING", "activity": "ACTIVITY"}


class OrderCheck:
    """Takes the events after their expansion."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._last_boundary = ""
        self._open: set[tuple[str, ...]] = set()  # Each begins with its family.
        self._owners: dict[tuple[str, ...], str] = {}  # It covers all that this run has opened.
        self._unanswered: set[str] = set()

    def check(self, event: Json) -> None:
        family, _, phase = event["type"].rpartition("_")
        if family == "RUN":
            self._boundary(event)
            return
        if self._last_boundary != "RUN_STARTED":
            self._note("an event after the run had ended" if self._last_boundary else "an event before RUN_STARTED")
        if phase == "RESULT":
            self._unanswered.discard(as_text(event.get("toolCallId")))
        elif family in ID_FIELDS:
            self._streamed(event, (family, as_text(event.get(ID_FIELDS[family]))), phase)
        elif family == "STEP":
            self._open_or_close((family, owner_of(event), as_text(event.get("stepName"))), phase)
        elif family == "SUBAGENT":
            self._subagent(event, phase)
        elif family == "ACTIVITY":
            self._activity(event, phase)
        elif family == "MESSAGES":
            self._snapshot(event)

    def _boundary(self, event: Json) -> None:
        kind = event["type"]
        active = self._last_boundary == "RUN_STARTED"
        if kind == "RUN_STARTED":
            if active:
                self._note("a second RUN_STARTED inside a run")
            else:
                self._open = set()
                self._owners = {}
                self._unanswered = set()
        elif kind == "RUN_ERROR":
            if self._last_boundary == kind:
                self._note("a second RUN_ERROR")
        elif not active:
            self._note("a RUN_FINISHED outside a run")
        else:
            for family in sorted({key[0] for key in self._open}):
                self._note(f"{_NOUNS[family]} that was never ended")
            pending = as_dict(event, "outcome").get("pendingToolCallIds")
            if pending and isinstance(pending, list) and set(map(as_text, pending)) != self._unanswered:
                self._note("pendingToolCallIds that are not the calls left unanswered")
        self._last_boundary = kind

    def _open_or_close(self, key: tuple[str, ...], phase: str) -> None:
        if phase in _OPENING:
            if key in self._open:
                self._note(f"the start of {_NOUNS[key[0]]} that is already open")
            self._open.add(key)
        elif key not in self._open:
            self._note(f"{'the end of' if phase in _CLOSING else 'content for'} {_NOUNS[key[0]]} that is not open")
        elif phase in _CLOSING:
            self._open.remove(key)

    def _streamed(self, event: Json, key: tuple[str, str], phase: str) -> None:
        self._open_or_close(key, phase)
        owner = owner_of(event)
        if event["type"] == "TOOL_CALL_START":
            self._unanswered.add(key[1])
            parent = ("TEXT_MESSAGE", as_text(event.get("parentMessageId")))
            if parent in self._owners:  # A call belongs to whoever owns its message.
                self._require_owner(parent, owner)
                owner = owner or self._owners[parent]
        # A span and the reasoning message inside it may share an id, and then share an owner.
        self._require_owner((key[0].replace("REASONING_MESSAGE", "REASONING"), key[1]), owner)

    def _require_owner(self, key: tuple[str, ...], owner: str) -> None:
        if owner not in ("", self._owners.setdefault(key, owner)):
            self._note("an event that names another sub-agent than the one that it continues")

    def _subagent(self, event: Json, phase: str) -> None:
        key = ("SUBAGENT", owner_of(event))
        if phase == "STARTED":
            if key in self._owners and key not in self._open:
                self._note("a sub-agent's id that is used again")
            if (parent := as_text(event.get("parentSubagentRunId"))) and ("SUBAGENT", parent) not in self._owners:
                self._note("a sub-agent whose parent was never started")
            self._owners[key] = parent
        self._open_or_close(key, phase)

    def _activity(self, event: Json, phase: str) -> None:
        key = ("ACTIVITY", as_text(event.get("messageId")))
        if phase == "SNAPSHOT":
            if event.get("replace") is not False or key not in self._owners:
                self._owners[key] = owner_of(event)
        elif key in self._owners:
            self._require_owner(key, owner_of(event))

    def _snapshot(self, event: Json) -> None:
        """A snapshot says anew who owns each of its messages and calls."""
        for message in as_dicts(event.get("messages")):
            family = _FAMILY_OF_ROLE.get(as_text(message.get("role")), "TEXT_MESSAGE")
            self._owners[family, as_text(message.get("id"))] = owner_of(message)
            for call in as_dicts(message.get("toolCalls")):
                self._owners["TOOL_CALL", as_text(call.get("id"))] = owner_of(message)
