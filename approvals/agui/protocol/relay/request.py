"""Reading a client's `RunAgentInput`. Only the fields named here go any further."""

from dataclasses import dataclass
from typing import Any

from approvals.core.limits import Limits
from approvals.core.values import Json, as_dict, as_dicts, as_text, optional, storable

from ..content import clean_content, clean_part, is_unknown_part
from ..dialects import STANDARD
from .interrupts import ClientAnswer, read_answer

_LONGEST_THREAD_ID = 255
_PARTS_PER_MESSAGE = 5  # The largest request may have this many on average.
_SPELLINGS = {"threadId": "thread_id", "runId": "run_id", "forwardedProps": "forwarded_props"}


class Malformed(ValueError):
    def __init__(self, attr: str | None, detail: str) -> None:
        super().__init__(detail)
        self.attr = attr


class TooMany(ValueError):
    def __init__(self, attr: str, kind: str, limit: int, advice: str = "") -> None:
        super().__init__(f"The console takes at most {limit:,} {kind}. {advice}".strip())
        self.attr = attr
        self.kind = kind


class ClientCannotDecide(Exception):
    """The request answers something that only reviewers may answer."""

    def __init__(self, attr: str) -> None:
        super().__init__(f"A client cannot answer the agent's interrupts, as {attr} would. Reviewers decide them.")
        self.attr = attr


@dataclass(frozen=True)
class ClientRequest:
    thread_id: str
    run_id: str
    messages: list[Json]
    state: Any  # None if it sent none
    options: Json  # These are `tools`, `context` and `forwardedProps`.
    answers: list[ClientAnswer]  # They answer the console's own interrupts.
    unknown_parts: int  # So many content parts were left out, being of kinds that AG-UI 1.0 does not have.


def check_lengths(body: Any, limits: Limits) -> None:
    """This raises `TooMany`. Each entry of these lists costs time while the thread is locked."""

    def entries(parent: Any, name: str) -> list[Any]:
        if isinstance(value := as_dict(parent).get(name), list):
            return value
        return []

    # The agent's replies can take a thread past the limit, and its client must still be able to catch up.
    check_message_count(len(messages := entries(body, "messages")) // 2, limits)
    if sum(len(entries(each, "content")) for each in messages) > (most := _PARTS_PER_MESSAGE * limits.messages):
        raise TooMany("messages", "parts", most)
    for name, kind in (("tools", "tools"), ("resume", "answers")):
        if len(entries(body, name)) > limits.messages:
            raise TooMany(name, kind, limits.messages)


def check_message_count(count: int, limits: Limits) -> None:
    if count > limits.messages:
        raise TooMany("messages", "messages", limits.messages, "Start a new thread.")


def read(body: Any) -> ClientRequest:
    """This raises `Malformed` or `ClientCannotDecide`."""
    if not isinstance(body, dict):
        raise Malformed(None, "Send an AG-UI RunAgentInput, which is a JSON object.")
    answers = _answers(body.get("resume"))
    for name in ("forwardedProps", "forwarded_props"):
        for attr in STANDARD.resuming_props(body.get(name)):  # The agent's framework may not be known.
            raise ClientCannotDecide(attr)
    # Some Python clients write snake_case, which most agents accept.
    body = {name: body.get(twin) for name, twin in _SPELLINGS.items()} | {
        k: v for k, v in body.items() if v is not None
    }
    for name in ("threadId", "runId"):
        if not (isinstance(body[name], str) and body[name]):
            raise Malformed(name, f"Give {name} as text.")
    if len(body["threadId"]) > _LONGEST_THREAD_ID or storable(body["threadId"]) != body["threadId"]:
        raise Malformed("threadId", f"Give at most {_LONGEST_THREAD_ID} characters, and no NUL or lone surrogate.")
    if not isinstance(body.get("protocolVersion", ""), str):
        raise Malformed("protocolVersion", 'Give protocolVersion as text, such as "1.0".')
    if "messages" not in body:
        raise Malformed("messages", "Give the list of messages.")
    options = {
        "tools": _objects(body, "tools", "name"),
        "context": _objects(body, "context"),
        "forwardedProps": {} if body["forwardedProps"] is None else body["forwardedProps"],
    }
    messages = [_message(each, at) for at, each in enumerate(_objects(body, "messages", "role"))]
    unknown_parts = sum(is_unknown_part(part) for each in body["messages"] for part in as_dicts(each.get("content")))
    return ClientRequest(body["threadId"], body["runId"], messages, body.get("state"), options, answers, unknown_parts)


def _answers(resume: Any) -> list[ClientAnswer]:
    answers = []
    for at, entry in enumerate(resume if isinstance(resume, list) else [] if resume is None else [resume]):
        if (answer := read_answer(entry)) is None:
            raise ClientCannotDecide("resume")
        if answer.item and answer.verdict and answer.has_edit:  # They did not mean the call to run as it was.
            raise ClientCannotDecide(f"resume.{at}.payload.editedArgs")
        if answer.item and answer.verdict is None and answer.has_payload:
            raise Malformed(f"resume.{at}.payload", 'Answer with {"approved": true} or {"approved": false}.')
        answers.append(answer)
    return answers


def _objects(body: Json, name: str, required: str = "") -> list[Json]:
    given = body.get(name, [])
    if not isinstance(given, list) or len(as_dicts(given)) < len(given):
        raise Malformed(name, f"Give {name} as a list of objects.")
    for at, each in enumerate(given):
        if required and not isinstance(each.get(required), str):
            raise Malformed(f"{name}.{at}.{required}", f"Give {required} as text.")
    return given


def _message(given: Json, at: int) -> Json:
    """Give the message without calls, and without the extra fields in which some frameworks look for approvals."""
    role = given["role"]
    content = given.get("content")
    message = {"id": as_text(given.get("id")), "role": role}
    if role == "tool":
        call_id = as_text(given.get("toolCallId") or given.get("tool_call_id"))
        return {
            **message,
            "toolCallId": call_id,
            "content": clean_content(content),
            **optional(given, error=str, metadata=dict),
        }
    if role != "user":
        has_calls = bool(given.get("toolCalls") or given.get("tool_calls"))
        return {**message, "content": as_text(content), "hasCalls": has_calls, **optional(given, name=str)}
    if not isinstance(content, str | list):
        raise Malformed(f"messages.{at}.content", "Give a user message's content as text, or as a list of parts.")
    if isinstance(content, list):
        parts = {position: clean_part(each) for position, each in enumerate(content) if not is_unknown_part(each)}
        for position, part in parts.items():
            if part is None:
                raise Malformed(
                    f"messages.{at}.content.{position}",
                    "A part is text with its text, or an image, audio, video or document with its source.",
                )
        content = list(parts.values())
    return {**message, "content": content or "", **optional(given, name=str, metadata=dict)}
