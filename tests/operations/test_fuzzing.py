"""Mangled streams, from their bytes through the decoder and the fold into the database, and back out as resumes.

Each seed is one thread. FUZZ_SCALE=50 runs fifty times as many.
"""

import contextlib
import copy
import json
import os
import random

import pytest

from approvals.access import THE_CONSOLE, Actor
from approvals.accounts import users
from approvals.agents import registry
from approvals.agui.protocol.outcome.conclusion import Ending
from approvals.agui.protocol.stream.sse import Decoder
from approvals.agui.runs import claims, recoveries, turns
from approvals.agui.runs.recording import Recording, flush
from approvals.common.errors import ApplicationError
from approvals.core.calls import CallStatus
from approvals.core.limits import Limits
from approvals.core.values import walk
from approvals.core.votes import Decision
from approvals.review.submit import submit, validate_submit
from tests.support import streams
from tests.support.streams import EDITABLE, FINISHED, STARTED, approval, paused, proposes, reports, snapshot

SEEDS = 100 * int(os.environ.get("FUZZ_SCALE", 1))
ODD = [None, True, -1, 10**30, 1e308, float("nan"), "", " ", "\0", "\ud800", "{", "x" * 300, [], {}, [None], [[]], [{}]]
ODD += ["9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00+23:59", "call-a", "ask-a", '{"accepted": true}']
CALL = {"call_id": "call-a", "name": "deploy", "arguments": {"target": "a"}}
REVIEW = {
    "action_requests": [{"name": "deploy", "args": {"target": "a"}}, {"name": "deploy", "args": {"target": "b"}}],
    "review_configs": [{"action_name": "deploy", "allowed_decisions": ["approve", "edit", "reject"]}],
}


def helper(name, **arguments):
    return proposes("helper", name=name, arguments=json.dumps(arguments))


def custom(name, value):
    return {"type": "CUSTOM", "name": name, "value": value, "rawEvent": {"id": "ask-a"}}


MIDDLES = [
    proposes("a"),
    proposes("b"),
    [reports("a")],
    [reports("b", "The user denied it.")],
    streams.says("hello", "m"),
    [{"type": "TOOL_CALL_CHUNK", "toolCallId": "call-b", "toolCallName": "deploy", "delta": "{}"}],
    [{"type": "REASONING_ENCRYPTED_VALUE", "subtype": "message", "entityId": "m", "encryptedValue": "{}"}],
    [snapshot({"id": "u", "role": "user", "content": "go"}, streams.calling("a", "b"), streams.answering("a"))],
    [snapshot(streams.calling("b", call_id="call-a"), streams.answering("a", error="no"))],
    [{"type": "STATE_SNAPSHOT", "snapshot": {"plan": [1]}}],
    [{"type": "STATE_DELTA", "delta": [{"op": "move", "from": "/plan/0", "path": "/step", "value": 1}]}],
    [custom("PredictState", [{"state_key": "plan", "tool": "deploy", "tool_argument": "target"}])],
    [custom("function_approval_request", {"id": "call-a", "function_call": CALL})],
    [custom("on_interrupt", json.dumps(REVIEW))],
    helper("confirm_changes", function_call_id="call-a", steps=[]),
    helper("adk_request_confirmation", originalFunctionCall={"id": "call-a", "name": "deploy", "args": {}}),
    helper("request_info", request_id="ask-a", data={"function_call": CALL}),
    [FINISHED, STARTED],
]
ENDS = [
    FINISHED,
    streams.run_error(code="APPROVAL_RESUME_INVALID"),
    streams.run_error(code="APPROVAL_RESUME_REQUIRED"),
    streams.run_error(code="UNKNOWN_INTERRUPT"),
    paused(approval("a"), approval("b", responseSchema=EDITABLE, expiresAt="2999-01-01T00:00:00Z")),
    paused(approval("a", id="int-call-a", responseSchema=EDITABLE), streams.question({"type": "object"})),
    paused(approval("a", metadata={"agent_framework": {"type": "function_approval_request", "function_call": CALL}})),
    paused(approval("a", metadata={"agent_framework": {"request_id": "ask-a", "data": {"function_call": CALL}}})),
    paused({"id": "ask-a", "metadata": {"langgraph": {"raw": REVIEW}}}),
    paused(approval("a", metadata={"strandsName": "ask", "tool_name": "deploy", "tool_input": {"target": "a"}})),
    paused(approval("helper", metadata={"adk": {}})),
    {"type": "RUN_FINISHED", "interrupt": [{"id": "call-a", "value": {"function_call": CALL}}]},
]


def mangled(chance):
    """The bytes of a run that is nearly right."""
    events = [STARTED, *[event for _ in range(chance.randrange(6)) for event in chance.choice(MIDDLES)]]
    events = copy.deepcopy([*events, chance.choice(ENDS)])
    for _ in range(chance.choice([0, 1, 2, 6])):
        holder = chance.choice([part for part in walk(events) if part and isinstance(part, dict | list)])
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = copy.deepcopy(chance.choice(ODD if chance.random() < 0.8 else list(walk(events))))
    ending = chance.choice([b"\n\n", b"\r\n\r\n", b"\r\r"])
    stream = bytearray(b"".join(b"data: " + json.dumps(event).encode() + ending for event in events))
    for _ in range(chance.choice([0, 0, 0, 2])):
        at = chance.randrange(len(stream))
        stream[at : at + chance.randrange(4)] = chance.randbytes(chance.randrange(4))
    return bytes(stream)


def record(claim, chance):
    recording, decoder, stream = Recording(claim), Decoder(Limits()), mangled(chance)
    while stream:
        size = chance.choice([1, 50, 2000])
        for frame in decoder.feed(stream[:size]):
            recording.feed(frame)
        stream = stream[size:]
        if chance.random() < 0.2:
            flush([recording])
    for frame in decoder.finish():
        recording.feed(frame)
    recording.finish(Ending())


def move_on(actor, thread, chance):
    if (batch := thread.current_batch) is None:
        turns.send_message(actor=actor, thread=thread, message="again")
    elif batch.status == "stalled":
        chance.choice([recoveries.recover, recoveries.close])(actor=actor, batch=batch)
    else:
        actions = [(str(item.pk), chance.choice(item.actions or ["cancel"])) for item in batch.items.all()]
        votes = [(item, Decision(action, payload={} if action == "respond" else None)) for item, action in actions]
        own_votes = validate_submit(actor=actor, batch=batch, version=None, decisions=votes)
        submit(actor=actor, batch=batch, version=None, own_votes=own_votes)


@pytest.mark.django_db
@pytest.mark.parametrize("part", range(4))
def test_no_stream_breaks_the_fold_or_makes_a_chip_slip_back(part):
    actor = Actor(users.ensure_user(actor=THE_CONSOLE, name="fuzzer", role="reviewer"))
    agent = registry.save_agent(actor=THE_CONSOLE, slug="never-called", url="http://127.0.0.1:9/")
    for seed in range(part, SEEDS, 4):
        print("seed", seed)
        chance, ran = random.Random(seed), set()
        thread = turns.start_thread(actor=actor, agent=agent, message="go")
        for step in range(4):
            if step:
                with contextlib.suppress(ApplicationError):
                    move_on(actor, thread, chance)
            while claimed := claims.claim_queued():
                record(*claimed, chance)
            thread.refresh_from_db()
            chips = dict(thread.calls.values_list("number", "status"))
            assert thread.status != "running"
            assert CallStatus.RUNNING not in chips.values()
            assert ran <= (
                ran := {number for number, chip in chips.items() if chip in (CallStatus.EXECUTED, CallStatus.FAILED)}
            )
