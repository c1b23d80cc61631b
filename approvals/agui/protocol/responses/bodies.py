"""Turning an AG-UI request into the body of a Responses request.

Some hosts run an approved tool again for every request that is chained through its approval. So a new turn is never
chained, and carries the console's own history. A resume is chained only where `may_chain` allows it.
"""

from collections.abc import Container, Iterable, Sequence

from approvals.core.calls import Call
from approvals.core.items import Answer
from approvals.core.values import Json, content_text

from ..history import NOTE_PREFIX

# An agent's `request_fields` cannot have these. With `conversation`, the host would chain every request.
OWN_FIELDS = ("input", "stream", "previous_response_id", "conversation", "background", "agent_session_id")


def for_a_message(request: Json, session_id: str) -> Json:
    return _body(_history(request["messages"]), session_id)


def for_a_resume(request: Json, session_id: str, answers: Sequence[Answer], *, is_chained: bool) -> Json:
    responses = [entry["payload"] for entry in request["resume"]]
    response_id = answers[0].item.answer_format["response"]
    if is_chained and response_id:
        return {**_body(responses, session_id), "previous_response_id": response_id}
    pending = [answer.item.answer_format["request"] for answer in answers]
    # A call that is known by its request's id had no `function_call`, so the request alone stands for it.
    history = _history(request["messages"], without_calls={each["id"] for each in pending})
    return _body([*history, *pending, *responses], session_id)


def may_chain(answered: Iterable[Call]) -> bool:
    """Say whether a resume may be chained, given the calls that have been answered since the last message.

    The host must have reported an output for each approval among them. Once a resume was not chained, no later one of
    the turn can be: 1.0.0a260618 gives the requests in its history new ids, and then cannot find them.
    """
    return all(call.result is not None for call in answered if call.approved)


def _body(items: list[Json], session_id: str) -> Json:
    body: Json = {"input": items, "stream": True}
    if session_id:
        body["agent_session_id"] = session_id
    return body


def _history(messages: Sequence[Json], without_calls: Container[str] = ()) -> list[Json]:
    items: list[Json] = []
    for message in messages:
        role = message["role"]
        content = message.get("content")
        if role == "tool":
            output = content_text(content) or message.get("error", "")
            items.append({"type": "function_call_output", "call_id": message["toolCallId"], "output": output})
        elif content and role in ("user", "assistant", "system", "developer"):
            items.append({"type": "message", "role": role, "content": _content(content)})
        for call in message.get("toolCalls", ()):
            if call["id"] not in without_calls:
                items.append({"type": "function_call", "call_id": call["id"], **call["function"]})
    return items


def _content(content: str | list[Json]) -> str | list[Json]:
    if isinstance(content, str):
        return content
    return [_part(part) for part in content]


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    source = part["source"]
    value = source["value"]
    if source["type"] == "data":
        value = f"data:{source['mimeType']};base64,{value}"
    match part["type"], source["type"]:
        case "image", "file":
            return {"type": "input_image", "detail": "auto", "file_id": value}
        case "image", _:
            return {"type": "input_image", "detail": "auto", "image_url": value}
        case "document", "file":
            return {"type": "input_file", "file_id": value}
        case "document", "url":
            return {"type": "input_file", "file_url": value}
        case "document", _:
            return {"type": "input_file", "filename": "document", "file_data": value}
    return {"type": "input_text", "text": f"{NOTE_PREFIX}An attachment ({part['type']}) could not be passed on."}
