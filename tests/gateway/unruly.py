"""Seeded streams from an agent that breaks every rule, with so few ids that they keep colliding."""

from tests.support import streams

_KINDS = [
    *(
        f"{family}_{phase}"
        for family in ("TEXT_MESSAGE", "REASONING_MESSAGE")
        for phase in ("START", "CONTENT", "END", "CHUNK")
    ),
    *(f"TOOL_CALL_{phase}" for phase in ("START", "START", "ARGS", "END", "CHUNK", "RESULT")),
    *(
        "REASONING_START",
        "REASONING_END",
        "REASONING_ENCRYPTED_VALUE",
        "THINKING_START",
        "THINKING_TEXT_MESSAGE_CONTENT",
    ),
    *("STEP_STARTED", "STEP_FINISHED", "SUBAGENT_STARTED", "SUBAGENT_FINISHED", "SUBAGENT_ERROR"),
    *("STATE_SNAPSHOT", "STATE_DELTA", "ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA", "MESSAGES_SNAPSHOT"),
    *("CUSTOM", "RAW", "UNHEARD_OF"),
]
_JUNK = [None, 7, True, "", [], {}, [{"type": "image", "source": {}}], "\0\ud800", -1.5]
_PATCHES = [
    [{"op": "add", "path": "/n", "value": 1}],
    [{"op": "add", "path": "/list", "value": []}, {"op": "add", "path": "/list/-", "value": 2}],
    [{"op": "remove", "path": "/n"}],
    [{"op": "add", "path": "no slash", "value": 1}],
    [{"op": "explode"}],
]


def unruly_event(random):
    pick = random.choice
    message = {"id": pick("mno"), "role": pick(["assistant", "user", "reasoning"]), "content": pick("xyz")}
    event = {
        "type": pick(_KINDS),
        "messageId": pick("mno"),
        "parentMessageId": pick("mno"),
        "entityId": pick(["m", "call-a"]),
        "toolCallId": f"call-{pick('abc')}",
        "toolCallName": pick(["deploy", "deploy", "lookup", "confirm_changes"]),
        "role": pick(["assistant", "assistant", "user", "tool"]),
        "subagentRunId": pick([None, None, "s", "t"]),
        "parentSubagentRunId": pick([None, "s", "t"]),
        "outcome": {"type": pick(["success", "suspended", "odd"])},
        "subtype": pick(["message", "tool-call"]),
        "stepName": pick("pq"),
        "name": pick(["progress", "helper"]),
        "snapshot": {"n": random.randrange(3)},
        "patch": pick(_PATCHES),
        "messages": random.sample([message, streams.calling(pick("abc")), streams.answering(pick("abc"))], 2),
        **dict.fromkeys(["encryptedValue", "activityType", "value", "event", "message", "source"], "text"),
        "metadata": {"key": 1},
        "timestamp": 1,
    }
    event["delta"] = pick(_PATCHES) if event["type"] == "STATE_DELTA" else pick(["word ", '{"target": "a"}', "{"])
    event |= {"content": {"done": 1}, "messageId": pick("xy")} if "ACTIVITY" in event["type"] else {"content": "output"}
    for name in random.sample(list(event), random.randrange(4)):
        event[name] = pick(_JUNK)
    return event


def unruly_run(random, *, pausing):
    events = [streams.STARTED, *[unruly_event(random) for _ in range(random.randrange(60))]]
    for stray in random.sample([streams.STARTED, streams.FINISHED, None, None, None, None], 2):
        events.insert(random.randrange(len(events) + 1), stray or unruly_event(random))
    if pausing:
        return [*events, streams.STARTED, streams.paused(streams.approval(random.choice("abc")))]
    return events + random.choice([[streams.FINISHED], [streams.FINISHED], [streams.run_error()], []])
