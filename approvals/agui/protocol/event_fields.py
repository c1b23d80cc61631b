"""The fields that AG-UI 1.0 gives each event, so that a wrong one can be noted.

The protocol's own Python models would do, but they build an object or an error for every element of a list, and one
event may hold millions. This stops at the first fault. A test holds the two to the same verdicts.
"""

import re
from collections.abc import Callable
from typing import Any

from approvals.core.values import Json, as_text

Check = Callable[[Any], bool]

PROTOCOL_VERSION = "1.0"
# An agent may answer in either of these. Version 1.1 adds only `encryptedValueType`.
KNOWN_VERSIONS = (PROTOCOL_VERSION, "1.1")
LARGEST_INTEGER = 2**53 - 1
TOKEN_COUNTS = (
    "inputTokens",
    "outputTokens",
    "totalTokens",
    "reasoningTokens",
    "cachedInputTokens",
    "cacheWriteInputTokens",
)
MEDIA = ("image", "audio", "video", "document")
_POINTER = re.compile(r"(?:/(?:[^/~]|~[01])*+)*+")


class _Object:
    """An object with these required fields, and these optional ones. It may have others too."""

    def __init__(self, required: dict[str, Check], **optional: Check) -> None:
        self._required = required
        self._checks = optional | required

    def wrong_field(self, value: Json) -> str | None:
        for name in self._required:
            if name not in value:
                return name
        return next((name for name in value if name in self._checks and not self._checks[name](value[name])), None)

    def __call__(self, value: Any) -> bool:
        return isinstance(value, dict) and self.wrong_field(value) is None


def _of_type(kind: type) -> Check:
    return lambda value: isinstance(value, kind)


def _word(*words: str) -> Check:
    return lambda value: value in words


def _list(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _by(key: str, **kinds: Check) -> Check:
    """Describe an object whose `key` says which of these kinds it is."""
    return lambda value: isinstance(value, dict) and (kind := as_text(value.get(key))) in kinds and kinds[kind](value)


def _anything(value: Any) -> bool:
    return True


def _not_null(value: Any) -> bool:
    return value is not None


def _is_pointer(value: Any) -> bool:
    return isinstance(value, str) and bool(_POINTER.fullmatch(value))


def _is_timestamp(value: Any) -> bool:
    return type(value) is int and abs(value) <= LARGEST_INTEGER


def is_count(value: Any) -> bool:
    return _is_timestamp(value) and value >= 0


def _is_content(value: Any) -> bool:
    return isinstance(value, str) or _PARTS(value)


_TEXT = _of_type(str)
_DICT = _of_type(dict)
_ROLE = _word("assistant", "user", "system", "developer")
_SOURCE = _by(
    "type",
    data=_Object({"value": _TEXT, "mimeType": _TEXT}),
    url=_Object({"value": _TEXT}, mimeType=_TEXT),
    file=_Object({"value": _TEXT}, mimeType=_TEXT, provider=_TEXT),
)
_PARTS = _list(
    _by("type", text=_Object({"text": _TEXT}, id=_TEXT), **dict.fromkeys(MEDIA, _Object({"source": _SOURCE}, id=_TEXT)))
)
PATCH_OPERATIONS: dict[str, Check] = {
    **dict.fromkeys(("add", "replace", "test"), _Object({"path": _is_pointer, "value": _anything})),
    **dict.fromkeys(("move", "copy"), _Object({"path": _is_pointer, "from": _is_pointer})),
    "remove": _Object({"path": _is_pointer}),
}
_PATCH = _list(_by("op", **PATCH_OPERATIONS))
_USAGE = _list(_Object({}, provider=_TEXT, model=_TEXT, **dict.fromkeys(TOKEN_COUNTS, is_count)))


def _message(required: dict[str, Check], **optional: Check) -> _Object:
    return _Object({"id": _TEXT, **required}, metadata=_DICT, subagentRunId=_TEXT, **optional)


_ENCRYPTED = {"encryptedValue": _TEXT, "encryptedValueType": _TEXT}
_CALL = _Object(
    {"id": _TEXT, "function": _Object({"name": _TEXT, "arguments": _TEXT})},
    type=_word("function"),
    metadata=_DICT,
    **_ENCRYPTED,
)
_MESSAGE = _by(
    "role",
    **dict.fromkeys(("system", "developer"), _message({"content": _TEXT}, name=_TEXT, **_ENCRYPTED)),
    user=_message({"content": _is_content}, name=_TEXT, **_ENCRYPTED),
    assistant=_message({}, content=_TEXT, toolCalls=_list(_CALL), name=_TEXT, **_ENCRYPTED),
    tool=_message({"content": _is_content, "toolCallId": _TEXT}, error=_TEXT, **_ENCRYPTED),
    reasoning=_message({"content": _TEXT}, **_ENCRYPTED),
    activity=_message({"content": _DICT, "activityType": _TEXT}),
)
_INTERRUPT = _message({"reason": _TEXT}, message=_TEXT, toolCallId=_TEXT, responseSchema=_DICT, expiresAt=_TEXT)
_RUN_OUTCOME = _by(
    "type",
    success=_Object({}, pendingToolCallIds=_list(_TEXT)),
    interrupt=_Object({"interrupts": lambda value: bool(value) and _list(_INTERRUPT)(value)}),
    cancelled=_anything,
)
_SUBAGENT_OUTCOME = _by("type", success=_anything, suspended=_Object({}, interruptIds=_list(_TEXT)))
_RUN_INPUT = _Object({"threadId": _TEXT, "runId": _TEXT, "messages": _list(_MESSAGE)})


def _run_event(required: dict[str, Check], **optional: Check) -> _Object:
    return _Object(required, timestamp=_is_timestamp, metadata=_DICT, rawEvent=_not_null, **optional)


def _event(required: dict[str, Check], **optional: Check) -> _Object:
    return _run_event(required, subagentRunId=_TEXT, **optional)


_RUN_IDS = {"threadId": _TEXT, "runId": _TEXT}
_MESSAGE_ID = {"messageId": _TEXT}
_CALL_ID = {"toolCallId": _TEXT}
EVENTS: dict[str, _Object] = {
    "RUN_STARTED": _run_event(_RUN_IDS, protocolVersion=_TEXT, parentRunId=_TEXT, input=_RUN_INPUT),
    "RUN_FINISHED": _run_event(_RUN_IDS, outcome=_RUN_OUTCOME, usage=_USAGE, result=_not_null),
    "RUN_ERROR": _run_event({"message": _TEXT}, code=_TEXT, usage=_USAGE),
    "STEP_STARTED": _event({"stepName": _TEXT}),
    "STEP_FINISHED": _event({"stepName": _TEXT}),
    "TEXT_MESSAGE_START": _event(_MESSAGE_ID, role=_ROLE, name=_TEXT),
    "TEXT_MESSAGE_CONTENT": _event({**_MESSAGE_ID, "delta": _TEXT}),
    "TEXT_MESSAGE_END": _event(_MESSAGE_ID),
    "TEXT_MESSAGE_CHUNK": _event({}, messageId=_TEXT, role=_ROLE, name=_TEXT, delta=_TEXT),
    "TOOL_CALL_START": _event({**_CALL_ID, "toolCallName": _TEXT}, parentMessageId=_TEXT),
    "TOOL_CALL_ARGS": _event({**_CALL_ID, "delta": _TEXT}),
    "TOOL_CALL_END": _event(_CALL_ID),
    "TOOL_CALL_CHUNK": _event({}, toolCallId=_TEXT, toolCallName=_TEXT, parentMessageId=_TEXT, delta=_TEXT),
    "TOOL_CALL_RESULT": _event({**_MESSAGE_ID, **_CALL_ID, "content": _is_content}, role=_word("tool")),
    "REASONING_START": _event(_MESSAGE_ID),
    "REASONING_END": _event(_MESSAGE_ID),
    "REASONING_MESSAGE_START": _event({**_MESSAGE_ID, "role": _word("reasoning")}),
    "REASONING_MESSAGE_CONTENT": _event({**_MESSAGE_ID, "delta": _TEXT}),
    "REASONING_MESSAGE_END": _event(_MESSAGE_ID),
    "REASONING_MESSAGE_CHUNK": _event({}, messageId=_TEXT, delta=_TEXT),
    "REASONING_ENCRYPTED_VALUE": _event(
        {"subtype": _word("message", "tool-call"), "entityId": _TEXT, "encryptedValue": _TEXT}, encryptedValueType=_TEXT
    ),
    "STATE_SNAPSHOT": _event({"snapshot": _anything}),
    "STATE_DELTA": _event({"delta": _PATCH}),
    "MESSAGES_SNAPSHOT": _run_event({"messages": _list(_MESSAGE)}),
    "ACTIVITY_SNAPSHOT": _event({**_MESSAGE_ID, "activityType": _TEXT, "content": _DICT}, replace=_of_type(bool)),
    "ACTIVITY_DELTA": _event({**_MESSAGE_ID, "activityType": _TEXT, "patch": _PATCH}),
    "SUBAGENT_STARTED": _event(
        {"subagentRunId": _TEXT, "name": _TEXT},
        **dict.fromkeys(("description", "parentSubagentRunId", "parentToolCallId", "parentMessageId"), _TEXT),
    ),
    "SUBAGENT_FINISHED": _event({"subagentRunId": _TEXT}, outcome=_SUBAGENT_OUTCOME, result=_not_null),
    "SUBAGENT_ERROR": _event({"subagentRunId": _TEXT, "message": _TEXT}, code=_TEXT),
    "RAW": _event({"event": _anything}, source=_TEXT),
    "CUSTOM": _event({"name": _TEXT, "value": _anything}),
}
