"""A strict AG-UI 1.0 consumer: it checks a stream against the protocol, and applies it as a client would."""

import copy
import json

import jsonpatch
from ag_ui.core import Event
from pydantic import BaseModel, TypeAdapter

_EVENT = TypeAdapter(Event)
_STREAMED = {
    "TEXT_MESSAGE": "messageId",
    "REASONING_MESSAGE": "messageId",
    "REASONING": "messageId",
    "TOOL_CALL": "toolCallId",
}


def parse(text):
    return [json.loads(line.removeprefix("data: ")) for line in text.split("\n") if line.startswith("data: ")]


def of_type(events, *kinds):
    return [event for event in events if event["type"] in kinds]


def _no_unknown_fields(value):
    if isinstance(value, BaseModel):
        # JSON Patch allows more members on an operation, and says to ignore them.
        unknown = set(value.model_extra or ())
        if getattr(value, "encrypted_value", None):  # AG-UI 1.1 adds this field, and a 1.0 client strips it.
            unknown.discard("encryptedValueType")
        assert not unknown or hasattr(value, "op"), value
        value = list(dict(value).values())
    for child in value if isinstance(value, list) else ():
        _no_unknown_fields(child)


def check(events, thread_id, run_id):
    """Fails unless the events are exactly one valid run, with nothing open at its end."""
    for event in events:
        _no_unknown_fields(_EVENT.validate_python(event))
        assert None not in [value for name, value in event.items() if name not in ("value", "snapshot", "event")], event
    first, *middle, last = events
    assert (first["type"], first["threadId"], first["runId"]) == ("RUN_STARTED", thread_id, run_id)
    assert last["type"] == "RUN_ERROR" or (last["type"], last["threadId"], last["runId"]) == (
        "RUN_FINISHED",
        thread_id,
        run_id,
    )
    opened, once, owners = set(), set(), {}
    for event in middle:
        kind, owner = event["type"], event.get("subagentRunId")
        family, _, phase = kind.rpartition("_")
        assert family != "RUN", event
        assert phase != "CHUNK", event
        if family == "STEP":
            key = (family, owner, event["stepName"])
        elif family == "SUBAGENT":
            key = (family, owner)
            assert (family, event.get("parentSubagentRunId", owner)) in once | {key}, event
        elif family in _STREAMED:
            key = (family, event[_STREAMED[family]])
            known_as = (family.partition("_")[0], key[1])
            established = owners.setdefault(known_as, owner)
            assert owner in (None, established) or phase == "RESULT", event
        else:
            for message in event["messages"] if kind == "MESSAGES_SNAPSHOT" else ():
                owners["REASONING" if message["role"] == "reasoning" else "TEXT", message["id"]] = message.get(
                    "subagentRunId"
                )
                owners.update(
                    {("TOOL", call["id"]): message.get("subagentRunId") for call in message.get("toolCalls", ())}
                )
            continue
        if kind == "TOOL_CALL_START":
            assert owner in (None, owners.get(("TEXT", event["parentMessageId"]), owner)), event
        if kind in ("TOOL_CALL_START", "SUBAGENT_STARTED", "TOOL_CALL_RESULT"):
            mark = (kind, *key) if phase == "RESULT" else key
            assert mark not in once, f"repeated: {event}"
            once.add(mark)
        assert (key in opened) != (phase in ("START", "STARTED", "RESULT")), f"out of order: {event}"
        if phase in ("START", "STARTED"):
            opened.add(key)
        elif phase in ("END", "FINISHED", "ERROR"):
            opened.remove(key)
    assert not opened


def apply(events, messages, state):
    """The messages and state that a client holds after these events."""
    held, state = {message["id"]: message for message in copy.deepcopy(messages)}, copy.deepcopy(state)
    for event in copy.deepcopy(events):
        match event["type"]:
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                held.setdefault(event["messageId"], {"id": event["messageId"], "role": event["role"]})
            case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT":
                message = held[event["messageId"]]
                message["content"] = message.get("content", "") + event["delta"]
            case "TOOL_CALL_START":
                held.setdefault(event["parentMessageId"], {"id": event["parentMessageId"], "role": "assistant"})
            case "ACTIVITY_SNAPSHOT":
                held.setdefault(event["messageId"], {"id": event["messageId"], "role": "activity"})
            case "MESSAGES_SNAPSHOT":
                restated = {message["id"]: message for message in event["messages"]}
                assert len(restated) == len(event["messages"])
                merged = {key: restated[key] for key in held if key in restated} | restated
                # Known messages keep their places, and results follow their calls.
                order = [key for key, message in merged.items() if message["role"] not in ("tool", "activity")]
                wanted = [key for key, message in restated.items() if message["role"] not in ("tool", "activity")]
                held = restated if order == wanted else merged
            case "STATE_SNAPSHOT":
                state = event["snapshot"]
            case "STATE_DELTA":
                state = jsonpatch.apply_patch(state, event["delta"])
    return list(held.values()), state
