"""Builders for AG-UI streams. The call `deploy(target="a")` has the id `call-a`, and its interrupt `ask-a`."""

import json
import uuid

STARTED = {"type": "RUN_STARTED"}
FINISHED = {"type": "RUN_FINISHED", "outcome": {"type": "success"}}
APPROVAL = {"type": "object", "required": ["approved"], "properties": {"approved": {"type": "boolean"}}}
ACCEPTED = {"type": "object", "required": ["accepted"], "properties": {"accepted": {"type": "boolean"}}}
EDITABLE = APPROVAL | {
    "properties": APPROVAL["properties"] | {"editedArgs": {"type": "object"}, "reason": {"type": "string"}}
}


def run_error(message="The model is unavailable.", **fields):
    return {"type": "RUN_ERROR", "message": message} | fields


def says(text, message_id=None):
    ids = {"messageId": message_id or uuid.uuid4().hex}
    return [
        {"type": "TEXT_MESSAGE_START", "role": "assistant"} | ids,
        {"type": "TEXT_MESSAGE_CONTENT", "delta": text} | ids,
        {"type": "TEXT_MESSAGE_END"} | ids,
    ]


def proposes(target, *, call_id=None, name="deploy", arguments=None):
    """`arguments` is raw text, for when `{"target": target}` will not do."""
    ids = {"toolCallId": call_id or f"call-{target}"}
    text = json.dumps({"target": target}) if arguments is None else arguments
    return [
        {"type": "TOOL_CALL_START", "toolCallName": name} | ids,
        {"type": "TOOL_CALL_ARGS", "delta": text} | ids,
        {"type": "TOOL_CALL_END"} | ids,
    ]


def reports(target, content=None):
    content = f"deployed {target}" if content is None else content
    return {
        "type": "TOOL_CALL_RESULT",
        "toolCallId": f"call-{target}",
        "messageId": uuid.uuid4().hex,
        "content": content,
    }


def approval(target, **fields):
    return {
        "id": f"ask-{target}",
        "reason": "tool_call",
        "toolCallId": f"call-{target}",
        "responseSchema": APPROVAL,
    } | fields


def question(schema=None, **fields):
    return {"id": "question", "reason": "input_required", "message": "Which one?", "responseSchema": schema} | fields


def paused(*interrupts):
    return {"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": list(interrupts)}}


def asking_for(*targets, **fields):
    """A whole run that proposes a call for each target and pauses."""
    calls = [event for target in targets for event in proposes(target)]
    return [STARTED, *calls, paused(*[approval(target, **fields) for target in targets])]


def gate(target, key=None, schema=APPROVAL, **fields):
    """An approval as Agent Framework asks for it."""
    call = {"call_id": f"call-{key or target}", "name": "deploy", "arguments": {"target": target}}
    return approval(
        key or target, responseSchema=schema, metadata={"agent_framework": {"function_call": call}}, **fields
    )


def gating(*targets, schema=APPROVAL):
    calls = [event for target in targets for event in proposes(target)]
    return [STARTED, *calls, paused(*[gate(target, schema=schema) for target in targets])]


def executing(*targets):
    """A whole run that reports a result for each target."""
    return [STARTED, *[reports(target) for target in targets], FINISHED]


def obedient(request):
    """A whole well-behaved agent, for `always`: a message lists targets, and a resume runs the approved ones."""
    if "resume" not in request:
        return asking_for(*request["messages"][-1]["content"].split(), responseSchema=EDITABLE)
    approved = [entry for entry in request["resume"] if entry.get("payload", {}).get("approved")]
    return executing(*[entry["interruptId"].removeprefix("ask-") for entry in approved])


def snapshot(*messages):
    return {"type": "MESSAGES_SNAPSHOT", "messages": list(messages)}


def calling(*targets, message_id=None, call_id=None):
    """An assistant message, for a snapshot."""
    functions = {target: {"name": "deploy", "arguments": json.dumps({"target": target})} for target in targets}
    calls = [
        {"id": call_id or f"call-{t}", "type": "function", "function": function} for t, function in functions.items()
    ]
    return {"id": message_id or f"calls-{'-'.join(targets)}", "role": "assistant", "toolCalls": calls}


def answering(target, content=None, **fields):
    """A tool message, for a snapshot."""
    content = f"deployed {target}" if content is None else content
    return {"id": f"result-{target}", "role": "tool", "toolCallId": f"call-{target}", "content": content} | fields
