"""Agno, which raises no interrupt. It ends the run with calls left open, and takes tool messages as their answers."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ..calls import Call, Sign
from ..items import Answer, Item, Kind
from ..runs import Stall
from ..values import Json, as_dict, as_json_text, as_text, content_text, dumps, parsed
from .base import Dialect, Pause, append_tool_message

_SOURCE = "agno"
# It says this only when the model has said nothing beside the calls, and the words describe only the last call.
_ANNOUNCEMENT = re.compile(r"I have tools to execute, but (?:I need|it needs) ([a-z, ]+)\.")
_FORGOTTEN = re.compile(r"No paused run matching the provided tool results found in session .*|Session .* not found")
_INVALID = ("user_input expects ", "user_feedback expects ")
_END_OF_THINKING = "</think>"


class Agno(Dialect):
    name = "agno"
    title = "Agno"
    limits = (
        "Edits are not offered, and a cancel is sent as a rejection.",
        "It does not say which open calls need approval. List the tools of your chat application in client_tools, "
        "so that none of the agent's own is taken for one of them.",
        "A pause survives a restart only if the agent's database does.",
    )
    cancels = False

    def recognises(self, pause: Pause) -> bool:
        marked = _SOURCE in pause.last_raw_events or _ANNOUNCEMENT.fullmatch(pause.background.last_text)
        return bool(marked and not pause.interrupts and _paused_calls(pause))

    def items(self, pause: Pause) -> list[Item]:
        calls = _paused_calls(pause)
        announced = _ANNOUNCEMENT.fullmatch(pause.background.last_text)
        confirms = announced is None or "confirmation" in announced[1]
        own = {call.name for call in calls} - pause.background.client_tools
        if announced and confirms and calls:  # it lists a client's calls first, so the last is its own
            own.add(calls[-1].name)
        message = "" if confirms else pause.background.last_text
        kind = Kind.APPROVAL if confirms else Kind.QUESTION
        return [
            Item(call.call_id, call_id=call.call_id, kind=kind, message=message) for call in calls if call.name in own
        ]

    def payload(self, answer: Answer) -> Any:
        decision = answer.decision
        if answer.item.kind == Kind.QUESTION and not decision.refuses:
            return decision.payload
        note = {"note": decision.reason} if decision.refuses and decision.reason else {}
        return {"accepted": not decision.refuses, **note}

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        del request["resume"]
        for answer in answers:
            append_tool_message(request, answer.item.call_id, _read_as_written(self.payload(answer)))

    def failed_call(self, raw_event: Json) -> tuple[str, str] | None:
        event = as_dict(raw_event, "event")
        if raw_event.get("source") != _SOURCE or event.get("event") not in ("ToolCallError", "TeamToolCallError"):
            return None
        return as_text(as_dict(event, "tool").get("tool_call_id")), as_json_text(event.get("error"))

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        if _FORGOTTEN.fullmatch(message):
            return Stall.FORGOTTEN
        return Stall.INVALID if message.startswith(_INVALID) else None

    def client_result(self, content: Any) -> Any:
        if not _may_approve(content):
            return content
        return _read_as_written({"result": parsed(content_text(content))})


def _paused_calls(pause: Pause) -> list[Call]:
    """It announces the calls that it pauses for last of all. One from before its last raw event had already begun."""
    since = pause.last_raw_events.get(_SOURCE, 0)
    return [
        call
        for call in pause.background.open_calls
        if any(entry["sequence"] > since for entry in call.signs(Sign.ANNOUNCED))
    ]


def _read_as_written(value: Any) -> str:
    """Agno would drop everything up to a `</think>`, even inside a string, and look for an answer in the rest."""
    return dumps(value).replace("<", r"\u003c")


def _may_approve(content: Any) -> bool:
    """Whether Agno could find `accepted` in this. It digs JSON out of other text, after deleting marks from it."""
    text = content_text(content)
    if isinstance(content, str) and _END_OF_THINKING not in text:
        try:
            return "accepted" in as_dict(json.loads(text))
        except (ValueError, RecursionError):
            pass
    letters = re.sub(r"[^a-z\\]", "", text)
    return "{" in text and ("accepted" in letters or r"\u" in letters)
