"""Passing on an agent's sub-agents and steps, so that each is started once and ended once."""

from collections.abc import Callable
from typing import Any

from approvals.core.values import Json, as_dict, as_text, optional

from . import agui_fields
from .agui_fields import owner_field
from .unique_ids import UniqueIds


class Subagents:
    """An event's owner is the sub-agent that sent it, under the id that the client knows it by, or "" for the agent."""

    def __init__(self, send: Callable[[Json], None]) -> None:
        self._send = send
        self._ids = UniqueIds()
        self._owners: dict[str, str] = {}  # These are by the agent's id.
        self._started: set[str] = set()
        self._active: dict[str, None] = {}
        self._steps: dict[tuple[str, str], None] = {}  # These are the open ones' owners and names.

    def owner(self, event: Json) -> str:
        if (given := as_text(event.get("subagentRunId"))) and given not in self._owners:
            self._owners[given] = self._ids.take(given)
        return self._owners.get(given, "")

    def pass_on(self, event: Json, /, **fields: Any) -> None:
        """Send the event with only these fields, its owner, and those that any event may have."""
        self._send({"type": event["type"], **fields, **owner_field(self.owner(event)), **agui_fields.envelope(event)})

    def end_steps(self) -> None:
        for owner, name in reversed(self._steps):
            self._send({"type": "STEP_FINISHED", "stepName": name, **owner_field(owner)})
        self._steps.clear()

    def end_all(self, ending: Json) -> None:
        for owner in reversed(self._active):
            self._send({**ending, "subagentRunId": owner})

    def step_started(self, event: Json) -> None:
        if (name := as_text(event.get("stepName"))) and (key := (self.owner(event), name)) not in self._steps:
            self._steps[key] = None
            self.pass_on(event, stepName=name)

    def step_finished(self, event: Json) -> None:
        if (key := (self.owner(event), as_text(event.get("stepName")))) in self._steps:
            del self._steps[key]
            self.pass_on(event, stepName=key[1])

    def started(self, event: Json) -> None:
        if not (given := as_text(event.get("subagentRunId"))) or self._owners.get(given) in self._active:
            return
        owner = self._owners[given] = self._ids.take(given)
        fields = optional(event, description=str, parentToolCallId=str, parentMessageId=str)
        if (parent := self._owners.get(as_text(event.get("parentSubagentRunId")))) in self._started:
            fields["parentSubagentRunId"] = parent
        self._active[owner] = None
        self._started.add(owner)
        self.pass_on(event, name=as_text(event.get("name")) or given, **fields)

    def ended(self, event: Json) -> None:
        ended_as = as_dict(event, "outcome").get("type")
        # A suspension only signals the pause. To the client, the same invocation goes on afterwards.
        if (owner := self.owner(event)) not in self._active or ended_as == "suspended":
            return
        del self._active[owner]
        if event["type"] == "SUBAGENT_ERROR":
            message = as_text(event.get("message")) or "The sub-agent failed."
            self.pass_on(event, message=message, **optional(event, code=str))
        else:
            if ended_as == "success":
                outcome = {"outcome": {"type": "success"}}
            else:
                outcome = {}
            self.pass_on(event, **outcome, **optional(event, result=object))
