"""Passing on what an agent streams besides its calls: text, reasoning, steps, state, activity and sub-agents."""

import contextlib
import copy
from collections.abc import Callable, Container
from typing import Any

from approvals.core.limits import Limits
from approvals.core.values import Json, as_text, optional, same

from .. import dialects, history, state
from . import agui_fields
from .agui_fields import owner_field
from .subagents import Subagents
from .unique_ids import UniqueIds

_TEXT = "TEXT_MESSAGE"
_REASONING = "REASONING_MESSAGE"
_SPAN = "REASONING"
_ROLES = ("assistant", "user", "system", "developer")


class EventNormalizer:
    """It opens what was never opened, drops stray ends, and closes what is left open.

    A `given` id is the agent's, and a `shown` id is the one that the client gets for the same message.
    """

    def __init__(self, send: Callable[[Json], None], message_ids: list[str], client_state: Any, limits: Limits) -> None:
        self._send = send
        self._limits = limits
        self._state = client_state
        self.messages = UniqueIds(message_ids)
        self._shown: dict[tuple[str, str], str] = {}  # These are by family and the agent's id, for one of its runs.
        self._openers: dict[str, Json] = {}  # These are by shown id: the role, name and owner, which may never change.
        self._open: dict[tuple[str, str], None] = {}  # These are families and shown ids.
        self._reasoning_owners: dict[str, str] = {}
        self._activities: dict[str, str] = {}
        self.subagents = Subagents(send)
        self._handlers: dict[str, Callable[[Json], None]] = {
            "STEP_STARTED": self.subagents.step_started,
            "STEP_FINISHED": self.subagents.step_finished,
            "STATE_SNAPSHOT": self._state_snapshot,
            "STATE_DELTA": self._state_delta,
            "ACTIVITY_SNAPSHOT": self._activity_snapshot,
            "ACTIVITY_DELTA": self._activity_delta,
            "SUBAGENT_STARTED": self.subagents.started,
            "SUBAGENT_FINISHED": self.subagents.ended,
            "SUBAGENT_ERROR": self.subagents.ended,
            "REASONING_ENCRYPTED_VALUE": self._encrypted_value,
            "CUSTOM": self._custom,
            "RAW": self._raw,
        }

    def feed(self, event: Json) -> None:
        """Take the events after their expansion."""
        family, _, phase = event["type"].rpartition("_")
        if handler := self._handlers.get(event["type"]):
            handler(event)
        elif family in (_TEXT, _REASONING) or (family == _SPAN and phase in ("START", "END")):
            self._streamed(event, family, phase)

    def end_run(self) -> None:
        """One of the agent's runs is over. Its sub-agents may go on in the next."""
        for family, shown in reversed(list(self._open)):
            self._close(family, shown, {})
        self.subagents.end_steps()
        self._shown.clear()

    def restate(self, messages: list[Json], continuing: Container[str]) -> None:
        """The client now has these messages. The agent may still add to those that are `continuing`."""
        self.messages = UniqueIds([*(each["id"] for each in messages), *self.messages])
        self._openers = {each["id"]: optional(each, role=str, name=str, subagentRunId=str) for each in messages}
        self._reasoning_owners |= {
            each["id"]: each.get("subagentRunId", "") for each in messages if each["role"] == "reasoning"
        }
        for each in messages:
            if each["id"] in continuing and each["role"] in ("assistant", "reasoning"):
                self._shown[_TEXT if each["role"] == "assistant" else _REASONING, each["id"]] = each["id"]

    def sync_state(self, current: Any) -> None:
        """Send a snapshot of the state, unless the client already has this one."""
        if not same(self._state, current):
            self._state_snapshot({"type": "STATE_SNAPSHOT", "snapshot": current})

    def parent_of_call(self, message_id: str, owner: str) -> tuple[str, str]:
        """Give the assistant message that a call goes into, and that message's owner, which the call must share."""
        shown = self._message(_TEXT, message_id, {"role": "assistant", **owner_field(owner)})
        opener = self._openers[shown]
        if opener["role"] != "assistant" or owner not in ("", opener.get("subagentRunId")):
            self._openers[shown := self.messages.take(message_id)] = {"role": "assistant", **owner_field(owner)}
        return shown, self._openers[shown].get("subagentRunId", "")

    # Text and reasoning

    def _streamed(self, event: Json, family: str, phase: str) -> None:
        owner = self.subagents.owner(event)
        given = as_text(event["messageId"])
        if phase == "END":
            self._close(family, self._shown.get((family, given), given), event)
            return
        if phase == "CONTENT":
            delta = as_text(event.get("delta"))
        else:
            delta = ""
        if not delta and phase != "START":
            return
        shown: str | None
        if family == _SPAN:
            shown = given
        else:
            shown = self._shown.get((family, given))
        shown = shown or self._message(family, given, _opener(event, family, owner))
        if (family, shown) not in self._open:
            self._open[family, shown] = None
            if family == _SPAN:
                opener = {}
            else:
                opener = self._openers[shown]
            if family != _TEXT:
                opener = self._with_reasoning_owner(shown, opener, owner)
            if delta:
                envelope = {}
            else:
                envelope = agui_fields.envelope(event)
            self._send({"type": f"{family}_START", "messageId": shown, **opener, **envelope})
        if delta:
            self._send({"type": f"{family}_CONTENT", "messageId": shown, "delta": delta, **self._own(event, shown)})

    def _with_reasoning_owner(self, shown: str, opener: Json, owner: str) -> Json:
        """A span and a reasoning message may share an id, and then the first of them settles the owner."""
        opener.pop("subagentRunId", None)
        opener.update(owner_field(self._reasoning_owners.setdefault(shown, owner)))
        return opener

    def _message(self, family: str, given: str, opener: Json) -> str:
        if (family, given) not in self._shown:
            shown = self._shown[family, given] = self.messages.take(given)
            self._openers[shown] = opener
        return self._shown[family, given]

    def _own(self, event: Json, shown: str) -> Json:
        """Give the fields that an event brings to the message that it continues. It cannot change the owner."""
        owner = self.subagents.owner(event)
        agrees = owner and owner == self._openers.get(shown, {}).get("subagentRunId")
        return {**agui_fields.envelope(event), **owner_field(owner if agrees else "")}

    def _close(self, family: str, shown: str, event: Json) -> None:
        if (family, shown) in self._open:
            del self._open[family, shown]
            if family == _SPAN:
                own = agui_fields.envelope(event)
            else:
                own = self._own(event, shown)
            self._send({"type": f"{family}_END", "messageId": shown, **own})

    def _encrypted_value(self, event: Json) -> None:
        given = as_text(event.get("entityId"))
        value = as_text(event.get("encryptedValue"))
        shown = self._shown.get((_REASONING, given)) or self._shown.get((_TEXT, given)) or given
        if value and event.get("subtype") in ("message", "tool-call"):
            if event["subtype"] == "message":
                entity = shown
            else:
                entity = given
            encrypted = history.opaque_fields({**event, "encryptedValue": value}, "encryptedValue")
            fields = {"subtype": event["subtype"], "entityId": entity, **encrypted}
            self._send({"type": event["type"], **fields, **agui_fields.envelope(event)})

    # State, activity and the rest

    def _state_snapshot(self, event: Json) -> None:
        if "snapshot" in event:
            self.subagents.pass_on(event, snapshot=event["snapshot"])
            self._state = event["snapshot"]

    def _state_delta(self, event: Json) -> None:
        with contextlib.suppress(ValueError):
            operations = state.patch_operations(event.get("delta"))
            self._state = state.patched(self._state, copy.deepcopy(operations), self._limits)
            self.subagents.pass_on(event, delta=operations)

    def _activity_snapshot(self, event: Json) -> None:
        given = as_text(event.get("messageId"))
        kind = as_text(event.get("activityType"))
        if given and isinstance(event.get("content"), dict):
            if given not in self._activities:
                restated = self._openers.get(given, {}).get("role") == "activity"
                if restated:
                    self._activities[given] = given
                else:
                    self._activities[given] = self.messages.take(given)
            fields = {"activityType": kind, "content": event["content"], **optional(event, replace=bool)}
            self.subagents.pass_on(event, messageId=self._activities[given], **fields)

    def _activity_delta(self, event: Json) -> None:
        if shown := self._activities.get(as_text(event.get("messageId"))):
            with contextlib.suppress(ValueError):
                operations = state.patch_operations(event.get("patch"))
                fields = {"messageId": shown, "activityType": as_text(event.get("activityType")), "patch": operations}
                self._send({"type": event["type"], **fields, **agui_fields.envelope(event)})

    def _custom(self, event: Json) -> None:
        name = as_text(event.get("name"))
        # An agent must not be able to pass off a link of its own as the console's.
        if name and name not in dialects.SIGNAL_NAMES and not name.startswith("approval_console:"):
            self.subagents.pass_on(event, name=name, value=event.get("value"))

    def _raw(self, event: Json) -> None:
        if "event" in event:
            self.subagents.pass_on(event, event=event["event"], **optional(event, source=str))


def _opener(event: Json, family: str, owner: str) -> Json:
    if family == _REASONING:
        return {"role": "reasoning", **owner_field(owner)}
    if event.get("role") in _ROLES:
        role = event["role"]
    else:
        role = "assistant"
    return {"role": role, **optional(event, name=str), **owner_field(owner)}
