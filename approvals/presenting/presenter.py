"""The one place that says what a page, an API answer, an export or a message shows of a thread's rows."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model

from approvals.core import erasure
from approvals.core.masks import Masks
from approvals.core.runs import Origin
from approvals.core.values import Json
from approvals.models import AuditEntry, Finding, Item, Message, Note, Run, ToolCall, Vote

from . import secrets

Row = TypeVar("Row", bound=Model)
_Masking = Callable[[Masks, Any, Any], Any]  # It takes the masks, the row and the column's value.

_ARGUMENTS_IN_A_RECORD = ("arguments", "proposed_arguments", "edited_arguments", "payload")


def masked_record(masks: Masks, data: Json, tool: str = "") -> Json:
    """Mask an audit entry's data, or a decision."""
    tool = data.get("tool") or tool
    masked = {}
    for name, value in data.items():
        if name in erasure.STRUCTURE:
            masked[name] = value
        elif name in _ARGUMENTS_IN_A_RECORD:
            masked[name] = masks.arguments(value, tool)
        elif name == "decisions":
            masked[name] = [masked_record(masks, each) for each in value]
        elif name == "error":
            masked[name] = masks.reported(value)
        else:
            masked[name] = masks.said(value)
    return masked


def _tool(row: ToolCall | Item | Vote) -> str:
    if isinstance(row, Vote):
        return row.item.tool
    if isinstance(row, Item):
        return row.tool
    return row.name


def _arguments(masks: Masks, row: ToolCall | Item | Vote, value: Any) -> Any:
    return masks.arguments(value, _tool(row))


def _sources(masks: Masks, row: ToolCall | Item, sources: dict[str, str]) -> dict[str, str]:
    masked = {text: masks.arguments_text(text, _tool(row)) for text in set(sources.values())}
    return {name: masked[text] for name, text in sources.items()}


def _result(masks: Masks, call: ToolCall, content: Any) -> Any:
    return masks.result(content, call.name)


def _receipt(masks: Masks, call: ToolCall, receipt: Json) -> Json:
    return {**receipt, "result": _result(masks, call, receipt["result"])}


def _evidence(masks: Masks, call: ToolCall, entries: list[Json]) -> list[Json]:
    return [{**entry, "text": _result(masks, call, entry["text"])} for entry in entries]


def _result_fields(masks: Masks, call: ToolCall, fields: Json) -> Json:
    return {name: _result(masks, call, masks.reported(value)) for name, value in fields.items()}


def _copy_of_arguments(masks: Masks, row: ToolCall | Item, value: Any) -> Any:
    """A framework may keep the arguments here again, under keys of its own."""
    return masks.said(_arguments(masks, row, value))


def _state_change(masks: Masks, item: Item, change: Json) -> Json:
    masked = {key: dict(entry) for key, entry in change.items()}
    for key, entry in masked.items():
        for side in entry.keys() & {"before", "after"}:
            [entry[side]] = _copy_of_arguments(masks, item, {key: entry[side]}).values()
            if side == "after" and entry["argument"] != "*":
                [entry[side]] = _arguments(masks, item, {entry["argument"]: entry[side]}).values()
    return masked


def _decision(masks: Masks, item: Item, decision: Json) -> Json:
    return masked_record(masks, decision, item.tool)


def _ruling(masks: Masks, item: Item, ruling: Json) -> Json:
    return {**ruling, "reason_for_review": masks.reported(ruling["reason_for_review"])}


def _body(masks: Masks, message: Message, body: Json) -> Json:
    if message.origin == Origin.USER:
        return {name: masks.said(value) for name, value in body.items()}
    return {name: masks.reported(value) for name, value in body.items()}


def _data(masks: Masks, entry: AuditEntry, data: Json) -> Json:
    return masked_record(masks, data)


def _said(masks: Masks, row: Model, value: Any) -> Any:
    return masks.said(value)


def _reported(masks: Masks, row: Model, value: Any) -> Any:
    return masks.reported(value)


# These are the columns that can hold a secret. A run's request and events stay raw, so `access.py` guards them.
_COLUMNS: dict[type[Model], dict[str, _Masking]] = {
    ToolCall: {
        "argument_sources": _sources,
        "edited_arguments": _arguments,
        "result": _result,
        "receipt": _receipt,
        "evidence": _evidence,
        "result_fields": _result_fields,
        "reason": _said,
        **dict.fromkeys(("call_fields", "sent_payloads"), _copy_of_arguments),
    },
    Item: {
        "argument_sources": _sources,
        "state_change": _state_change,
        "decision": _decision,
        "ruling": _ruling,
        **dict.fromkeys(("before", "facts"), _arguments),
        **dict.fromkeys(("metadata", "answer_format"), _copy_of_arguments),
        **dict.fromkeys(("message", "response_schema", "edit_schema"), _said),
    },
    Vote: {"edited_arguments": _arguments, "payload": _arguments, "reason": _said},
    Message: {"body": _body},
    Note: {"text": _said},
    Finding: {"message": _reported},
    Run: {"error": _reported},
    AuditEntry: {"data": _data},
}


def masked(masks: Masks, row: Row) -> Row:
    """Give the row as it is shown: a copy if anything in it is masked, which must never be saved."""
    changes = {}
    for name, masking in _COLUMNS.get(type(row), {}).items():
        value = vars(row).get(name)  # A column that was not loaded is not shown either.
        if value and (shown := masking(masks, row, value)) != value:
            changes[name] = shown
    if not changes:
        return row
    row = copy.copy(row)
    vars(row).update(changes)
    return row


def thread_id_of(row: Model) -> UUID | None:
    if isinstance(row, Vote):
        return row.item.batch.thread_id
    if isinstance(row, Item | Note):
        return row.batch.thread_id
    return getattr(row, "thread_id", None)


class Presenter:
    """It reads each thread's masks once. Make it after reading the rows, so that it knows every secret they repeat."""

    def __init__(self) -> None:
        self._masks: dict[UUID, Masks] = {}

    def load(self, thread_ids: Iterable[UUID | None]) -> None:
        """Read the masks of many threads at once."""
        if missing := {pk for pk in thread_ids if pk} - self._masks.keys():
            self._masks |= secrets.masks_by_thread(missing)

    def masks(self, thread_id: UUID) -> Masks:
        self.load([thread_id])
        return self._masks[thread_id]

    def shown(self, row: Row) -> Row:
        if type(row) in _COLUMNS and (thread_id := thread_id_of(row)):
            return masked(self.masks(thread_id), row)
        return row

    def all_shown(self, rows: Iterable[Row]) -> list[Row]:
        rows = list(rows)
        self.load(map(thread_id_of, rows))
        return [self.shown(row) for row in rows]


def written_title(masks: Masks, shown: Item) -> str:
    """Give the title that an admin wrote for a masked item's tool, with the arguments that would run now."""
    edit = shown.decision and shown.decision["edited_arguments"]
    return masks.description(shown.tool).title_for(shown.arguments_after(edit))
