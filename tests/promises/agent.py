"""An agent that misbehaves at random, and keeps a ledger of what it ran. It is reached without HTTP."""

import itertools
import re
from dataclasses import dataclass

from approvals.agui.protocol.outcome.conclusion import Ending, Transport
from tests.support.streams import APPROVAL, EDITABLE, FINISHED, STARTED, paused, proposes, question, run_error

# With this schema the agent takes one answer of a resume, holds the rest, and refuses one that is spent.
ACCEPTED = {"type": "object", "properties": {"accepted": {"type": "boolean"}}}
# The ticket makes each item a question about its call.
WITH_TICKET = EDITABLE | {"required": ["approved", "ticket"]}
LETTERS = "abc"


@dataclass(frozen=True)
class Asked:
    target: str  # a letter, which the rules look at, and a number
    url: str
    interrupt: dict


class FickleAgent:
    """`on_run` is told of each call before it runs."""

    def __init__(self, chance, on_run):
        self.chance, self.on_run = chance, on_run
        # As Agent Framework, it brings up every recovery. As any other, it may ask about one call at a time.
        self.is_agent_framework = chance.random() < 0.5
        schemas = [APPROVAL, EDITABLE, ACCEPTED] if self.is_agent_framework else [EDITABLE, WITH_TICKET, WITH_TICKET]
        self.schema = chance.choice(schemas)
        self._still_to_ask, self.unreported = [], []
        self.asked = {}  # by call id
        self.ledger = {}  # the target that each call id ran with
        self._numbers = itertools.count()

    def reply(self, request, url):
        """Return the events of its reply, and how the stream ends."""
        if self.chance.random() < 0.1:
            return [], Ending(Transport.UNDELIVERED, "refused")
        if "resume" in request:
            return [STARTED, *self._resume(request["resume"], url)], Ending()
        self._still_to_ask, self.unreported = [], []
        wanted_again = re.findall(r'"target": "(\w+)"', request["messages"][-1]["content"])
        if wanted_again:
            return [STARTED, *self._ask(wanted_again + self.chance.choice([[], [], wanted_again[:1]]), url)], Ending()
        return [STARTED, *self._ask(self._new_targets(), url)], Ending()

    def _new_targets(self):
        letters = self.chance.choices(LETTERS, k=self.chance.randint(1, 3))
        targets = [f"{letter}{next(self._numbers)}" for letter in letters]
        if self.asked and self.chance.random() < 0.2:
            targets[0] = list(self.asked.values())[-1].target
        return targets

    def _ask(self, targets, url):
        events, interrupts = [], []
        for target in targets:
            call_id = f"call-{len(self.asked)}"
            call = {"call_id": call_id, "name": "deploy", "arguments": {"target": target}}
            interrupt = {"id": call_id, "reason": "tool_call", "toolCallId": call_id, "responseSchema": self.schema}
            if self.is_agent_framework:
                interrupt["metadata"] = {"agent_framework": {"function_call": call}}
            self.asked[call_id] = Asked(target, url, interrupt)
            events += proposes(target, call_id=call_id)
            interrupts.append(interrupt)
        if not self.is_agent_framework and self.chance.random() < 0.5:
            interrupts, self._still_to_ask = interrupts[:1], interrupts[1:]
        elif not self.is_agent_framework and self.chance.random() < 0.3:
            interrupts.append(question({"type": "string"}, id=f"question-{len(self.asked)}"))
        return [*events, paused(*interrupts)]

    def _resume(self, entries, url):
        fault = self.chance.choice(
            [None] * 8 + ["cut", "silent", "APPROVAL_RESUME_INVALID", "APPROVAL_RESUME_NOT_FOUND"]
        )
        if fault and fault.startswith("APPROVAL"):
            return [run_error(code=fault)]

        entries = [entry for entry in entries if entry["interruptId"] in self.asked]
        approved = [entry for entry in entries if _is_yes(entry)]
        if self.schema is ACCEPTED:
            if entries and entries[0]["interruptId"] in self.ledger:
                return [run_error(code="APPROVAL_RESUME_NOT_FOUND")]
            approved = [entry for entry in approved if entry is entries[0]]
        elif self.is_agent_framework and 0 < len(approved) < len(entries):
            return [paused(*[self.asked[each["interruptId"]].interrupt for each in entries if each not in approved])]

        self.unreported += [self._run(entry, url) for entry in approved]
        if self._still_to_ask and not fault:  # it reports on none of them until all are decided
            return [paused(self._still_to_ask.pop(0))]
        results, self.unreported = self.unreported, []
        if fault == "cut":
            return []
        if fault == "silent":
            return [FINISHED]
        if len(approved) == len(entries) and self.chance.random() < 0.4:
            return [*results, *self._ask(self._new_targets(), url)]
        return [*results, FINISHED]

    def _run(self, entry, url):
        call_id = entry["interruptId"]
        target = entry["payload"].get("editedArgs", {}).get("target", self.asked[call_id].target)
        self.on_run(call_id, target, url)
        self.ledger[call_id] = target
        return {"type": "TOOL_CALL_RESULT", "toolCallId": call_id, "content": "ok"}


def _is_yes(entry):
    payload = entry.get("payload") or {}
    return payload.get("approved") is True or payload.get("accepted") is True
