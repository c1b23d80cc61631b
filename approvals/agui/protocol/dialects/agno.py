"""Agno, which raises no interrupt. It ends the run with calls left open, and takes tool messages as their answers."""

import json
import re
from collections.abc import Sequence
from typing import Any

from approvals.core.calls import Call, Sign
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_dicts, as_json_text, as_text, content_text, dumps, parsed

from .base import Dialect, Pause, Unanswerable, append_tool_message

_SOURCE = "agno"
# It says this only when the model has said nothing beside the calls, and the words describe only the last call.
_ANNOUNCEMENT = re.compile(r"I have tools to execute, but (?:I need|it needs) ([a-z, ]+)\.")
_FORGOTTEN = re.compile(r"No paused run matching the provided tool results found in session .*|Session .* not found")
_INVALID = ("user_input expects ", "user_feedback expects ")
_INPUT_KEYS = ("values", "selections")
_END_OF_THINKING = "</think>"


class Agno(Dialect):
    name = "agno"
    title = "Agno"
    limits = (
        "Edits are not offered, and a cancel is sent as a rejection.",
        "It does not say which open calls need approval. List the tools of your chat application in client_tools, "
        "so that none of the agent's own is taken for one of them.",
        "A tool that wants the user's input can be answered only if the model says nothing beside the call, and "
        "cannot be cancelled.",
        "A pause survives a restart only if the agent's database does.",
    )
    cancels = False

    def recognises(self, pause: Pause) -> bool:
        marked = _SOURCE in pause.last_raw_events or _ANNOUNCEMENT.fullmatch(pause.background.last_text)
        return bool(marked and not pause.interrupts and _paused_calls(pause))

    def items(self, pause: Pause) -> list[Item]:
        calls = _paused_calls(pause)
        announced = _ANNOUNCEMENT.fullmatch(pause.background.last_text)
        own = {call.name for call in calls} - pause.background.client_tools
        wants_input = bool(announced and "user" in announced[1] and "confirmation" not in announced[1])
        if announced and calls and (wants_input or "confirmation" in announced[1]):
            own.add(calls[-1].name)  # It lists a client's calls first, so the last is its own.
        items = [Item(each.call_id, call_id=each.call_id, kind=Kind.APPROVAL) for each in calls if each.name in own]
        # The sentence is about the last call, and so about each call of that tool.
        for item, call in zip(items, (each for each in calls if each.name in own), strict=True):
            if announced and "confirmation" not in announced[1] and call.name == calls[-1].name:
                item.kind = Kind.QUESTION
                item.message = pause.background.last_text
        return items

    def payload(self, answer: Answer) -> Any:
        decision = answer.decision
        if answer.item.kind == Kind.QUESTION:
            if decision.refuses:
                raise Unanswerable("Agno has no way to decline a request for input")
            return decision.payload
        if decision.refuses and decision.reason:
            note = {"note": decision.reason}
        else:
            note = {}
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
        if message.startswith(_INVALID):
            return Stall.INVALID
        return None

    def client_result(self, content: Any) -> Any:
        parts = as_dicts(content)
        texts = [as_text(part.get("text")) for part in parts if part.get("type") == "text"]
        if not _may_answer(text := "\n".join(texts) if parts else content_text(content)):
            return content
        wrapped = _read_as_written({"result": parsed(text)})
        others = [part for part in parts if part.get("type") != "text"]
        if others:
            return [{"type": "text", "text": wrapped}, *others]
        return wrapped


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


def _may_answer(text: str) -> bool:
    """Say whether Agno could find an answer in this. It digs JSON out of other text, after deleting marks from it."""
    if _END_OF_THINKING not in text:
        try:
            value = as_dict(json.loads(text))
            return "accepted" in value or any(isinstance(value.get(key), dict) for key in _INPUT_KEYS)
        except (ValueError, RecursionError):
            pass
    letters = re.sub(r"[^a-z\\]", "", text)
    return "{" in text and any(word in letters for word in ("accepted", *_INPUT_KEYS, r"\u"))
