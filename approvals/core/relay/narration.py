"""Passing on what an agent streams besides its calls: text, reasoning, steps, state, activity and sub-agents."""

import contextlib
import copy
from collections.abc import Callable, Container
from typing import Any

from .. import dialects, state
from ..limits import Limits
from ..values import Json, as_dict, as_text, optional, same
from . import shapes
from .names import Names

_TEXT, _REASONING, _SPAN = "TEXT_MESSAGE", "REASONING_MESSAGE", "REASONING"
_ROLES = ("assistant", "user", "system", "developer")


class Narration:
    """Repairs as it goes: it opens what was never opened, drops stray ends, and closes what is left open."""

    def __init__(self, send: Callable[[Json], None], message_ids: list[str], client_state: Any, limits: Limits) -> None:
        self._send, self._limits, self._state = send, limits, client_state
        self.messages = Names(message_ids)
        self._shown: dict[tuple[str, str], str] = {}  # by family and the agent's id, for one of its runs
        self._openers: dict[str, Json] = {}  # by shown id: the role, name and owner, which may never change
        self._open: dict[tuple[str, str], None] = {}  # families and shown ids
        self._steps: dict[tuple[str, str], None] = {}  # owners and names
        self._thinkers: dict[str, str] = {}
        self._activities: dict[str, str] = {}
        self._invocations = Names()
        self._subagents: dict[str, str] = {}  # by the agent's id
        self._announced: set[str] = set()
        self._active: dict[str, None] = {}
        self._handlers: dict[str, Callable[[Json], None]] = {
            "STEP_STARTED": self._step_started,
            "STEP_FINISHED": self._step_finished,
            "STATE_SNAPSHOT": self._state_snapshot,
            "STATE_DELTA": self._state_delta,
            "ACTIVITY_SNAPSHOT": self._activity_snapshot,
            "ACTIVITY_DELTA": self._activity_delta,
            "SUBAGENT_STARTED": self._subagent_started,
            "SUBAGENT_FINISHED": self._subagent_ended,
            "SUBAGENT_ERROR": self._subagent_ended,
            "REASONING_ENCRYPTED_VALUE": self._encrypted_value,
            "CUSTOM": self._custom,
            "RAW": self._raw,
        }

    def feed(self, event: Json) -> None:
        """Takes the events after their expansion."""
        family, _, phase = event["type"].rpartition("_")
        if handler := self._handlers.get(event["type"]):
            handler(event)
        elif family in (_TEXT, _REASONING) or (family == _SPAN and phase in ("START", "END")):
            self._streamed(event, family, phase)

    def end_run(self) -> None:
        """One of the agent's runs is over. Its sub-agents may go on in the next."""
        for family, shown in reversed(list(self._open)):
            self._close(family, shown, {})
        for owner, name in reversed(self._steps):
            self._send({"type": "STEP_FINISHED", "stepName": name, **tag(owner)})
        self._steps.clear()
        self._shown.clear()

    def end_subagents(self, ending: Json) -> None:
        for shown in reversed(self._active):
            self._send({**ending, "subagentRunId": shown})

    def restate(self, messages: list[Json], continuing: Container[str]) -> None:
        """The client now holds these messages. The agent may still add to those that are `continuing`."""
        self.messages = Names([*(each["id"] for each in messages), *self.messages])
        self._openers = {each["id"]: optional(each, role=str, name=str, subagentRunId=str) for each in messages}
        self._thinkers |= {
            each["id"]: each.get("subagentRunId", "") for each in messages if each["role"] == "reasoning"
        }
        for each in messages:
            if each["id"] in continuing and each["role"] in ("assistant", "reasoning"):
                self._shown[_TEXT if each["role"] == "assistant" else _REASONING, each["id"]] = each["id"]

    def agree_on(self, current: Any) -> None:
        if not same(self._state, current):
            self._state_snapshot({"type": "STATE_SNAPSHOT", "snapshot": current})

    def owner(self, event: Json) -> str:
        """The sub-agent that the event is attributed to, if any."""
        if (given := as_text(event.get("subagentRunId"))) and given not in self._subagents:
            self._subagents[given] = self._invocations.take(given)
        return self._subagents.get(given, "")

    def holder(self, message_id: str, owner: str) -> tuple[str, str]:
        """The assistant message that a call goes into, and that message's owner, which the call must share."""
        shown = self._message(_TEXT, message_id, {"role": "assistant", **tag(owner)})
        opener = self._openers[shown]
        if opener["role"] != "assistant" or owner not in ("", opener.get("subagentRunId")):
            self._openers[shown := self.messages.take(message_id)] = {"role": "assistant", **tag(owner)}
        return shown, self._openers[shown].get("subagentRunId", "")

    def _pass(self, event: Json, /, **fields: Any) -> None:
        self._send({"type": event["type"], **fields, **tag(self.owner(event)), **shapes.envelope(event)})

    # Text and reasoning

    def _streamed(self, event: Json, family: str, phase: str) -> None:
        owner, given = self.owner(event), as_text(event["messageId"])
        if phase == "END":
            self._close(family, self._shown.get((family, given), given), event)
            return
        delta = as_text(event.get("delta")) if phase == "CONTENT" else ""
        if not delta and phase != "START":
            return
        shown = given if family == _SPAN else self._shown.get((family, given))
        shown = shown or self._message(family, given, _opener(event, family, owner))
        if (family, shown) not in self._open:
            self._open[family, shown] = None
            opener = {} if family == _SPAN else self._openers[shown]
            if family != _TEXT:
                opener = self._as_thinker(shown, opener, owner)
            envelope = {} if delta else shapes.envelope(event)
            self._send({"type": f"{family}_START", "messageId": shown, **opener, **envelope})
        if delta:
            self._send({"type": f"{family}_CONTENT", "messageId": shown, "delta": delta, **self._own(event, shown)})

    def _as_thinker(self, shown: str, opener: Json, owner: str) -> Json:
        """A span and a reasoning message may share an id, and then the first of them settles the owner."""
        opener.pop("subagentRunId", None)
        opener.update(tag(self._thinkers.setdefault(shown, owner)))
        return opener

    def _message(self, family: str, given: str, opener: Json) -> str:
        if (family, given) not in self._shown:
            shown = self._shown[family, given] = self.messages.take(given)
            self._openers[shown] = opener
        return self._shown[family, given]

    def _own(self, event: Json, shown: str) -> Json:
        """The fields that an event brings to the message that it continues. It cannot change the owner."""
        owner = self.owner(event)
        agrees = owner and owner == self._openers.get(shown, {}).get("subagentRunId")
        return {**shapes.envelope(event), **tag(owner if agrees else "")}

    def _close(self, family: str, shown: str, event: Json) -> None:
        if (family, shown) in self._open:
            del self._open[family, shown]
            own = shapes.envelope(event) if family == _SPAN else self._own(event, shown)
            self._send({"type": f"{family}_END", "messageId": shown, **own})

    def _encrypted_value(self, event: Json) -> None:
        given, value = as_text(event.get("entityId")), as_text(event.get("encryptedValue"))
        shown = self._shown.get((_REASONING, given)) or self._shown.get((_TEXT, given)) or given
        if value and event.get("subtype") in ("message", "tool-call"):
            entity = shown if event["subtype"] == "message" else given
            fields = {"subtype": event["subtype"], "entityId": entity, "encryptedValue": value}
            self._send({"type": event["type"], **fields, **shapes.envelope(event)})

    # Steps and sub-agents

    def _step_started(self, event: Json) -> None:
        if (name := as_text(event.get("stepName"))) and (key := (self.owner(event), name)) not in self._steps:
            self._steps[key] = None
            self._pass(event, stepName=name)

    def _step_finished(self, event: Json) -> None:
        if (key := (self.owner(event), as_text(event.get("stepName")))) in self._steps:
            del self._steps[key]
            self._pass(event, stepName=key[1])

    def _subagent_started(self, event: Json) -> None:
        if not (given := as_text(event.get("subagentRunId"))) or self._subagents.get(given) in self._active:
            return
        shown = self._subagents[given] = self._invocations.take(given)
        fields = optional(event, description=str, parentToolCallId=str, parentMessageId=str)
        if (parent := self._subagents.get(as_text(event.get("parentSubagentRunId")))) in self._announced:
            fields["parentSubagentRunId"] = parent
        self._active[shown] = None
        self._announced.add(shown)
        self._pass(event, name=as_text(event.get("name")) or given, **fields)

    def _subagent_ended(self, event: Json) -> None:
        ended_as = as_dict(event, "outcome").get("type")
        # A suspension only signals the pause. To the client, the same invocation goes on afterwards.
        if (shown := self.owner(event)) not in self._active or ended_as == "suspended":
            return
        del self._active[shown]
        if event["type"] == "SUBAGENT_ERROR":
            message = as_text(event.get("message")) or "The sub-agent failed."
            self._pass(event, message=message, **optional(event, code=str))
        else:
            outcome = {"outcome": {"type": "success"}} if ended_as == "success" else {}
            self._pass(event, **outcome, **optional(event, result=object))

    # State, activity and the rest

    def _state_snapshot(self, event: Json) -> None:
        if "snapshot" in event:
            self._pass(event, snapshot=event["snapshot"])
            self._state = event["snapshot"]

    def _state_delta(self, event: Json) -> None:
        with contextlib.suppress(ValueError):
            operations = state.patch_operations(event.get("delta"))
            self._state = state.patched(self._state, copy.deepcopy(operations), self._limits)
            self._pass(event, delta=operations)

    def _activity_snapshot(self, event: Json) -> None:
        given, kind = as_text(event.get("messageId")), as_text(event.get("activityType"))
        if given and isinstance(event.get("content"), dict):
            if given not in self._activities:
                restated = self._openers.get(given, {}).get("role") == "activity"
                self._activities[given] = given if restated else self.messages.take(given)
            fields = {"activityType": kind, "content": event["content"], **optional(event, replace=bool)}
            self._pass(event, messageId=self._activities[given], **fields)

    def _activity_delta(self, event: Json) -> None:
        if shown := self._activities.get(as_text(event.get("messageId"))):
            with contextlib.suppress(ValueError):
                operations = state.patch_operations(event.get("patch"))
                fields = {"messageId": shown, "activityType": as_text(event.get("activityType")), "patch": operations}
                self._send({"type": event["type"], **fields, **shapes.envelope(event)})

    def _custom(self, event: Json) -> None:
        name = as_text(event.get("name"))
        # An agent must not be able to pass off a link of its own as the console's.
        if name and name not in dialects.SIGNAL_NAMES and not name.startswith("approval_console:"):
            self._pass(event, name=name, value=event.get("value"))

    def _raw(self, event: Json) -> None:
        if "event" in event:
            self._pass(event, event=event["event"], **optional(event, source=str))


def tag(owner: str) -> Json:
    return {"subagentRunId": owner} if owner else {}


def _opener(event: Json, family: str, owner: str) -> Json:
    if family == _REASONING:
        return {"role": "reasoning", **tag(owner)}
    role = event["role"] if event.get("role") in _ROLES else "assistant"
    return {"role": role, **optional(event, name=str), **tag(owner)}
