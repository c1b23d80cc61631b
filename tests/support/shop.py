"""A scripted agent that is told in a message which refunds to propose, and keeps a ledger of those that it made."""

import json
import threading
import uuid

from .streams import EDITABLE, FINISHED, STARTED, approval, paused, proposes, reports, says


def plan(*batches):
    """The message that asks for these batches, one after another. A call is its arguments, or just its amount."""
    return json.dumps([[each if isinstance(each, dict) else {"amount": each} for each in batch] for batch in batches])


class Shop:
    """Use it as a `ScriptedAgent`'s `always`. Like a model, it serves each message since its last reply."""

    def __init__(self, schema=EDITABLE):
        self.schema, self.ran, self.may_go_on = schema, [], threading.Event()
        self.may_go_on.set()
        self._calls, self._batches = {}, {}

    @property
    def amounts(self):
        return [each.get("amount") for each in self.ran]

    def __call__(self, request):
        steps = [STARTED]
        for entry in request.get("resume", ()):
            key, payload = entry["interruptId"].removeprefix("ask-"), entry.get("payload") or {}
            if payload.get("approved"):
                self.ran.append(payload.get("editedArgs") or self._calls[key])
                steps.append(reports(key, "refunded"))
        if "resume" not in request:
            self._batches[request["threadId"]] = self._wanted(request["messages"])
        steps.append(self.may_go_on)
        if not (batches := self._batches[request["threadId"]]):
            return [*steps, *says("All done."), FINISHED]
        calls = {uuid.uuid4().hex: arguments for arguments in batches.pop(0)}
        self._calls |= calls
        for key, arguments in calls.items():
            steps += proposes(key, name="refund", arguments=json.dumps(arguments))
        return [*steps, paused(*[approval(key, responseSchema=self.schema) for key in calls])]

    def _wanted(self, messages):
        batches = []
        for message in reversed(messages):
            if message["role"] != "user":
                break
            if message["content"].startswith("["):
                batches = json.loads(message["content"]) + batches
        return batches
