"""The history that the console sends: whole, without repeats, and with one tool message per finished call."""

from collections.abc import Container

from approvals.core.calls import Call, CallStatus, Witness
from approvals.core.values import Json, as_dict, as_json_text, as_text, content_text, readable

from .content import clean_content
from .conversation import Conversation, Message

# Marks the console's own words, so that they are never taken for a result when an agent repeats them.
NOTE_PREFIX = "[Approval Console] "

ROLES = frozenset({"user", "assistant", "system", "developer", "reasoning", "activity"})
_FIELDS = {"name": str, "encryptedValue": str, "metadata": dict, "subagentRunId": str}
_FIELDS_OF_ROLE = {
    "activity": ("metadata", "subagentRunId"),
    "reasoning": ("encryptedValue", "metadata", "subagentRunId"),
}
_RAN = "This call ran. The agent did not report its result."
_CUT = "This call ran. Its result was cut, and only this much is known:\n"
_NOTES: dict[str, str] = {
    CallStatus.REJECTED: "This call was rejected, so it did not run.",
    CallStatus.CANCELLED: "This call was cancelled, so it did not run.",
    CallStatus.EXPIRED: "Nobody decided on this call in time, so it did not run.",
    # A receipt's error is left out, because the framework may have meant to keep it from the model and the client.
    CallStatus.FAILED: "This call failed. It may have had effects.",
    CallStatus.NOT_RUN: "This call did not run.",
    CallStatus.UNCONFIRMED: "No result was confirmed for this call. It may or may not have run.",
}


def opaque_fields(source: Json, *names: str) -> Json:
    """Give the optional AG-UI fields that are present and of the right type. An encrypted value brings its type."""
    fields = {name: source[name] for name in names if isinstance(source.get(name), _FIELDS[name])}
    if "encryptedValue" in fields and isinstance(source.get("encryptedValueType"), str):
        fields["encryptedValueType"] = source["encryptedValueType"]
    return fields


def updated(fields: Json, newer: Json) -> Json:
    """Give the fields with the newer ones laid over them. A new encrypted value never keeps the old one's type."""
    kept = dict(fields)
    if "encryptedValue" in newer:
        kept.pop("encryptedValueType", None)
    return {**kept, **newer}


def with_metadata(fields: Json, event: Json) -> Json:
    """Give the fields of a message or call, with the event's metadata merged in. Each key's last value wins, whole."""
    if not (metadata := as_dict(event, "metadata")):
        return fields
    return {**fields, "metadata": {**fields.get("metadata", {}), **metadata}}


def body_of(message: Json) -> Json:
    """Give what to keep of a message besides its id, role and calls."""
    role = as_text(message.get("role"))
    content = message.get("content")
    body = opaque_fields(message, *_FIELDS_OF_ROLE.get(role, _FIELDS))
    if role == "activity":
        kind = as_json_text(message.get("activityType"))
        return {**body, "activityType": kind, "content": content if isinstance(content, dict) else {}}
    if content:
        if role == "user":
            body["content"] = clean_content(content)
        else:
            body["content"] = as_json_text(content)
    return body


def render(conversation: Conversation, pending: Container[int] = (), *, for_agent: bool = True) -> list[Json]:
    """Give the AG-UI messages. Calls whose numbers are `pending` are about to be answered, so they get no note."""
    rendered: list[Json] = []
    for message in conversation.messages:
        calls = [conversation.calls[number] for number in message.calls]
        if message.role == "activity" and for_agent:
            continue
        if message.role == "assistant" and not (calls or message.body.keys() & {"content", "encryptedValue"}):
            continue
        rendered.append(_message(message, calls))
        rendered += [
            tool_message(call, for_agent=for_agent)
            for call in calls
            if not call.in_flight and call.number not in pending
        ]
    return _with_unique_ids(rendered)


def tool_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_message(call: Call, *, for_agent: bool) -> Json:
    """Write a finished call's result, or a note of what is known about it. A client never gets a receipt's result."""
    message = {"id": f"console-result-{call.number}", "role": "tool", "toolCallId": call.call_id}
    if call.confirmed_by == Witness.PERSON:
        return {**message, "id": call.result_fields.get("id", message["id"]), "content": _as_confirmed(call)}
    if call.result is not None and not call.agent_contradicts_receipt:
        return {**message, **call.result_fields, "content": call.result}
    message["id"] = call.result_fields.get("id", message["id"])
    if call.status == CallStatus.EXECUTED and call.receipt and not for_agent:
        return {**message, "content": NOTE_PREFIX + _RAN}
    if call.status == CallStatus.EXECUTED and call.result_cut:
        return {**message, "content": NOTE_PREFIX + _CUT + call.best_result}
    if call.status == CallStatus.EXECUTED:
        return {**message, "content": call.best_result}
    if call.refusal and call.reason:
        reason = f" Reason: {call.reason}"
    else:
        reason = ""
    return {**message, "content": NOTE_PREFIX + _NOTES[call.status] + reason}


def _as_confirmed(call: Call) -> str:
    """The reviewer's note is left out, because it is for people and not for the model."""
    if not call.ran:
        return f"{NOTE_PREFIX}A reviewer has checked that this call did not run."
    if call.result is None:
        reported = "Its result was not received."
    else:
        reported = f"Reported: {content_text(call.result)}"
    return f"{NOTE_PREFIX}A reviewer has checked that this call ran. {reported}"


def _message(message: Message, calls: list[Call]) -> Json:
    rendered: Json = {"id": message.message_id, "role": message.role, **message.body}
    if calls:
        rendered["toolCalls"] = [
            {**tool_call(call.call_id, call.name, _arguments(call)), **call.call_fields} for call in calls
        ]
    elif message.role != "assistant":
        rendered.setdefault("content", "")
    return rendered


def _arguments(call: Call) -> str:
    # Until it has run, a call carries what the reviewer saw: some agents run whatever the history holds.
    if call.ran and call.edited_arguments is not None:
        return readable(call.edited_arguments)
    return call.arguments_text or "{}"


def _with_unique_ids(messages: list[Json]) -> list[Json]:
    seen: set[str] = set()
    for position, message in enumerate(messages):
        while message["id"] in seen:
            message["id"] = f"{message['id']}-{position}"
        seen.add(message["id"])
    return messages
