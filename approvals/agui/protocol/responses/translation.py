"""Reading one Responses stream as AG-UI events. Text is streamed, and a call is announced once it is whole."""

from typing import Any

from approvals.core.findings import Code
from approvals.core.runs import Protocol
from approvals.core.values import Json, as_dict, as_dicts, as_json_text, as_text, digest

END_OF_STREAM = "[DONE]"  # Some hosts end with this frame, which is no event.
MARK = "responses"  # An interrupt has the host's request under this key of its metadata.

_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_ENDS = ("response.completed", "response.failed", "response.incomplete")
# These items neither do anything nor wait for anything.
_PASSIVE = ("reasoning", "compaction", "mcp_list_tools", "mcp_approval_response")
# The model's provider runs these tools without asking. Each has its arguments in this field.
_HOSTED_CALLS = {"web_search_call": "action", "file_search_call": "queries", "code_interpreter_call": "code"}
_LONGEST_SESSION_ID = 500
_MOST_UNKNOWN_KINDS = 5


class Translation:
    def __init__(self) -> None:
        self.session_id = ""  # Foundry keeps an agent's files in the sandbox with this id.
        self.unknown_kinds: dict[str, None] = {}  # These are the types of the items that could not be read.
        self.consents: list[Json] = []  # With these items, the host asks that someone sign in to a tool.
        self._has_started = False
        self._has_failed = False
        self._read_items: set[str] = set()
        self._unfinished: dict[str, str] = {}  # These are the types of the items that were only begun, by id.
        self._streamed_messages: set[str] = set()
        self._requests: dict[str, Json] = {}  # These are the requests for approval, by id.

    def translate(self, event: Json) -> list[Json]:
        kind = as_text(event.get("type"))
        if not (kind.startswith("response.") or kind == "error"):
            return []
        session_id = as_text(as_dict(event, "response").get("agent_session_id"))
        if 0 < len(session_id) <= _LONGEST_SESSION_ID:
            self.session_id = session_id

        events = self._start()
        if kind in _TEXT_DELTAS:
            message_id = as_text(event.get("item_id"))
            self._streamed_messages.add(message_id)
            events += _text(message_id, as_text(event.get("delta")))
        elif kind == "response.output_item.added":
            item = as_dict(event, "item")
            self._unfinished[as_text(item.get("id"))] = as_text(item.get("type"))
        elif kind == "response.output_item.done":
            events += self._item(as_dict(event, "item"))
        elif kind in _ENDS:
            events += self._end(kind.removeprefix("response."), as_dict(event, "response"))
        elif kind == "error":
            events += self._failure(as_dict(event, "error") or event)
        return events

    def _start(self) -> list[Json]:
        if self._has_started:
            return []
        self._has_started = True
        return [{"type": "RUN_STARTED"}]

    def _item(self, item: Json) -> list[Json]:
        """The final event lists every item again, and some hosts send one only there."""
        kind = as_text(item.get("type"))
        item_id = as_text(item.get("id"))
        self._unfinished.pop(item_id, None)
        if kind == "mcp_approval_request" and item_id and as_text(item.get("name")):
            self._requests[item_id] = item
            return []
        identity = digest([kind, item_id or item.get("call_id") or item])
        if identity in self._read_items:
            return []
        self._read_items.add(identity)

        match kind:
            case "message" if self._streamed_messages.isdisjoint([item_id, ""]):  # A delta may name no item.
                return _text(item_id, _text_of(item.get("content")))
            case "function_call":
                return _call(as_text(item.get("call_id")) or item_id, item.get("name"), item.get("arguments"))
            case "function_call_output":
                return _result(as_text(item.get("call_id")), item, _text_of(item.get("output")))
            case "mcp_call":
                return _mcp_call(item)
            case "oauth_consent_request":
                self.consents.append(item)
                return []
        if kind in _HOSTED_CALLS:
            field = _HOSTED_CALLS[kind]
            announced = _call(item_id, kind.removesuffix("_call"), {field: item.get(field)})
            return announced + _result(item_id, item, f"Its status is {as_text(item.get('status'))}.")
        self._note_unread(kind)
        return []

    def _note_unread(self, kind: str) -> None:
        if kind not in (*_PASSIVE, "message") and len(self.unknown_kinds) < _MOST_UNKNOWN_KINDS:
            self.unknown_kinds[kind[:100]] = None

    def _end(self, ended_as: str, response: Json) -> list[Json]:
        events = [event for item in as_dicts(response.get("output")) for event in self._item(item)]
        status = as_text(response.get("status")) or ended_as
        if "failed" in (ended_as, status):
            return events + self._failure(as_dict(response, "error"))
        is_whole = ended_as == status == "completed"
        if self.consents and not (is_whole and self._requests):
            return events + self._failure(
                {"message": about_consent(self.consents[0]), "code": Code.CONSENT_NEEDED.value}
            )
        if not is_whole:  # Its requests for approval are not put to anyone, because the host may not hold them.
            reason = as_text(as_dict(response, "incomplete_details").get("reason")) or status
            return events + self._failure({"message": "the agent's response is incomplete", "code": reason})

        for kind in self._unfinished.values():
            self._note_unread(kind)
        outcome: Json = {"type": "success"}
        if self._requests:
            interrupts = [_interrupt(request, response) for request in self._requests.values()]
            outcome = {"type": "interrupt", "interrupts": interrupts}
        return [*events, {"type": "RUN_FINISHED", "outcome": outcome}]

    def _failure(self, error: Json) -> list[Json]:
        if self._has_failed:
            return []
        self._has_failed = True
        return [{"type": "RUN_ERROR", "message": as_text(error.get("message")), "code": as_text(error.get("code"))}]


def _interrupt(request: Json, response: Json) -> Json:
    """No field joins a request to its `function_call`, so the interrupt names none, and is matched by what it says."""
    asked = {name: as_json_text(request.get(name)) for name in ("type", "id", "name", "arguments", "server_label")}
    response_id = as_text(response.get("id"))
    if response.get("store") is False:  # The host will not know the id.
        response_id = ""
    return {"id": asked["id"], "reason": "tool_call", "metadata": {MARK: {"request": asked, "response": response_id}}}


def _text(message_id: str, text: str) -> list[Json]:
    if not text:
        return []
    return [{"type": "TEXT_MESSAGE_CHUNK", "messageId": message_id, "delta": text}]


def _text_of(content: Any) -> str:
    """Read text, or a list of parts. A part that is no text is kept as JSON."""
    parts = as_dicts(content)
    if not parts or parts != content:
        return "" if content == [] else as_json_text(content)
    return "".join(as_json_text(part.get("text", part.get("refusal", part))) for part in parts)


def _call(call_id: str, name: Any, arguments: Any) -> list[Json]:
    return [
        {"type": "TOOL_CALL_START", "toolCallId": call_id, "toolCallName": as_text(name)},
        {"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": as_json_text(arguments)},
        {"type": "TOOL_CALL_END", "toolCallId": call_id},
    ]


def _result(call_id: str, item: Json, content: str) -> list[Json]:
    """An item that the host has not finished says nothing about how its call ended."""
    result = {"type": "TOOL_CALL_RESULT", "toolCallId": call_id, "messageId": f"{call_id}-result", "content": content}
    if item.get("error") or item.get("status") == "failed":
        error = as_json_text(item.get("error")) or "The call failed."
        return [{**result, "content": error, "error": error}]
    if item.get("status") in ("completed", None):
        return [result]
    return []


def _mcp_call(item: Json) -> list[Json]:
    """It is a call and its result in one. If it was asked about, the console knows it by its request's id."""
    call_id = as_text(item.get("approval_request_id")) or as_text(item.get("id"))
    announced = _call(call_id, item.get("name"), item.get("arguments"))
    if all(item.get(name) is None for name in ("output", "error", "status")):
        return announced
    return announced + _result(call_id, item, _text_of(item.get("output")))


def about_consent(item: Json) -> str:
    server = as_text(item.get("server_label")) or "one of its tools"
    return f"The agent needs someone to sign in to {server}. It gives this link: {as_text(item.get('consent_link'))}"


def translation_for(protocol: str) -> Translation | None:
    if protocol == Protocol.RESPONSES:
        return Translation()
    return None
