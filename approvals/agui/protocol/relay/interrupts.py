"""The console's own interrupts, which are the only ones that a client may answer, and reading those answers.

A review interrupt says that the turn is not over. A confirm interrupt puts one item to the person in the chat.
"""

import re
from dataclasses import dataclass
from typing import Any

from approvals.core.calls import Call
from approvals.core.items import Item
from approvals.core.values import Json, as_dict, as_text, readable
from approvals.core.verdicts import FLAGS, verdict_of

REVIEW = "approval_console:review"
_CONFIRM = "approval_console:confirm"
_ID = re.compile(
    rf"(?:{REVIEW}|{_CONFIRM}:(?P<item>[0-9a-f-]+)):(?P<thread>[0-9a-f-]+)"
    r":(?P<sequence>[0-9]{1,18})(?::(?P<turn>[0-9]{1,9}))?"
)
_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}
_WORDS_FOR_STATUS = {"waiting": "This is waiting for a decision", "blocked": "This has stalled"}


@dataclass(frozen=True)
class ClientAnswer:
    thread: str
    sequence: int  # The client's last event before the interrupt had this number.
    turn: int | None  # An id that a chat has kept from the first release names no turn.
    item: str | None  # The client was asked to confirm the item with this id.
    verdict: bool | None  # It is None if the answer says neither yes nor no.
    is_cancel: bool
    has_edit: bool
    has_payload: bool
    reason: str


def review_id(thread: str, sequence: int, turn: int) -> str:
    return f"{REVIEW}:{thread}:{sequence}:{turn}"


def confirm_id(thread: str, sequence: int, item: Item) -> str:
    return f"{_CONFIRM}:{item.id}:{thread}:{sequence}"


def review_interrupt(review: Json) -> Json:
    state = _WORDS_FOR_STATUS.get(review["status"], "This is still under way")
    return {
        "id": review["interruptId"],
        "reason": REVIEW,
        "message": f"{state}: see {review['url']}. Answer to keep waiting. That approves nothing.",
        "metadata": {"approval_console": review},
    }


def confirm_interrupt(review: Json, sequence: int, item: Item, call: Call) -> Json:
    """It has no `expiresAt`, because the reference client would refuse to go on once that time has passed."""
    return {
        "id": confirm_id(review["thread"], sequence, item),
        "reason": "tool_call",
        "toolCallId": call.call_id,
        "message": f"Run {item.tool} with {readable(item.arguments)}?",
        "responseSchema": _SCHEMA,
        "metadata": {"approval_console": {"url": review["url"], "tool": item.tool, "arguments": item.arguments}},
    }


def read_answer(entry: Any) -> ClientAnswer | None:
    """Read one entry of a `resume`. It is None if it answers an interrupt that is not the console's."""
    entry = as_dict(entry)
    if not (own := _ID.fullmatch(as_text(entry.get("interruptId", entry.get("interrupt_id"))))):
        return None
    payload = entry.get("payload")
    is_cancel = entry.get("status") == "cancelled"
    # A no counts in any plain wording. A yes must be exactly what the schema asks for.
    is_yes = entry.get("status") == "resolved" and (
        payload is True or any(as_dict(payload).get(flag) is True for flag in FLAGS)
    )
    return ClientAnswer(
        thread=own["thread"],
        sequence=int(own["sequence"]),
        turn=int(own["turn"]) if own["turn"] else None,
        item=own["item"],
        verdict=False if is_cancel or verdict_of(payload) is False else is_yes or None,
        is_cancel=is_cancel,
        has_edit=as_dict(payload).get("editedArgs") is not None,
        has_payload=payload not in (None, {}),
        reason=as_text(as_dict(payload).get("reason")).strip(),
    )
