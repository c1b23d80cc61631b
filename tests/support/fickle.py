"""An agent that misbehaves at random and notes what it was told, reached without HTTP."""

import json
import re

from approvals.core.outcome.conclusion import Ending, Transport
from approvals.services.runs import claims
from approvals.services.runs.recording import Recording
from approvals.services.runs.sending import Undeliverable

from .streams import APPROVAL, EDITABLE, FINISHED, STARTED, paused, proposes, run_error

ACCEPTED = {"type": "object", "properties": {"accepted": {"type": "boolean"}}}


class FickleAgent:
    """Speaks like Agent Framework, so that every recovery comes up."""

    def __init__(self, chance):
        self.chance, self.schema = chance, chance.choice([APPROVAL, EDITABLE, EDITABLE, ACCEPTED])
        self.interrupts = {}
        self.taken = []  # the target of each approval that may have made a tool run

    def new_targets(self):
        return self.chance.choices("abc", k=3)

    def ask(self, target):
        call_id = f"call-{len(self.interrupts)}"
        call = {"call_id": call_id, "name": "deploy", "arguments": {"target": target}}
        metadata = {"agent_framework": {"function_call": call}}
        interrupt = {"id": call_id, "reason": "tool_call", "toolCallId": call_id, "responseSchema": self.schema}
        self.interrupts[call_id] = {**interrupt, "metadata": metadata, "target": target}
        return proposes(target, call_id=call_id), self.interrupts[call_id]

    def reply(self, request):
        """The events, and how the stream ends."""
        if self.chance.random() < 0.15:
            return [], Ending(Transport.UNDELIVERED, "refused")
        if "resume" in request:
            return self.resume(request["resume"]), Ending()
        again = re.findall(r'"target": "(\w+)"', request["messages"][-1]["content"])
        targets = again + self.chance.choice([[], [], again[:1], ["x"]]) or self.new_targets()
        asked = [self.ask(target) for target in targets]
        return [
            STARTED,
            *[event for events, _ in asked for event in events],
            paused(*[each for _, each in asked]),
        ], Ending()

    def resume(self, entries):
        yes = [
            entry for entry in entries if True in [entry.get("payload", {}).get(k) for k in ("approved", "accepted")]
        ]
        fault = self.chance.choice([None] * 6 + ["cut", "APPROVAL_RESUME_INVALID", "APPROVAL_RESUME_NOT_FOUND"])
        if fault and fault != "cut":
            return [STARTED, run_error(code=fault)]
        if self.schema is ACCEPTED:
            yes = [entry for entry in yes if entry is entries[0]]
        elif yes and len(yes) < len(entries):
            return [STARTED, paused(*[self.interrupts[each["interruptId"]] for each in entries if each not in yes])]
        for entry in yes:
            self.taken.append(entry["payload"].get("editedArgs", self.interrupts[entry["interruptId"]])["target"])
        results = [{"type": "TOOL_CALL_RESULT", "toolCallId": entry["interruptId"], "content": "ok"} for entry in yes]
        return [STARTED] if fault else [STARTED, *results, FINISHED]


def deliver_everything(agent):
    while claimed := claims.claim_queued():
        [claim] = claimed
        recording = Recording(claim)
        try:
            recording.mark_sent()
            events, ending = agent.reply(recording.run.request)
        except Undeliverable as error:
            events, ending = [], Ending(Transport.UNDELIVERED, str(error))
        for event in events:
            recording.feed(json.dumps(event))
        recording.finish(ending)
