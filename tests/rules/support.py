"""An agent that proposes refunds, and rules for it."""

import json
import uuid

from tests.support.streams import EDITABLE, STARTED, approval, obedient, paused, proposes

SMALL = {"name": "small", "tool": "refund", "when": "args.amount > 0 && args.amount <= 50", "then": "approve"}
LARGE = {"name": "large", "tool": "refund", "when": "args.amount > 1000", "then": "review", "approvals": 2}
FROZEN = {"name": "frozen", "when": "args.amount == 13", "then": "reject", "reason": "That account is frozen."}


def refunds(*amounts):
    """A run that asks about a refund of each amount. Text stands for the whole arguments."""
    keys = [uuid.uuid4().hex for _ in amounts]
    texts = [each if isinstance(each, str) else json.dumps({"amount": each}) for each in amounts]
    calls = [proposes(key, name="refund", arguments=text) for key, text in zip(keys, texts, strict=True)]
    interrupts = [approval(key, responseSchema=EDITABLE) for key in keys]
    return [STARTED, *[event for call in calls for event in call], paused(*interrupts)]


def refunder(request):
    """For `always`: a message lists amounts, and a resume runs the approved ones."""
    if "resume" in request:
        return obedient(request)
    return refunds(*map(int, request["messages"][-1]["content"].split()))


def decisions(thread):
    """Of each item of the open batch: its rule, and what has been decided."""
    return [(item["rule"], item["decision"] and item["decision"]["action"]) for item in thread.batch["items"]]
