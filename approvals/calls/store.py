"""Loading the core's calls from their rows, and saving them. Both have the same field names."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from uuid import UUID

from approvals.core.calls import Call
from approvals.core.values import as_json_text
from approvals.models import CalledTool, GatedTool, Thread, ToolCall

_FIELDS = [field.name for field in fields(Call)]
_OUTCOME = ["receipt", "status", "result", "evidence"]


def core_call(row: ToolCall) -> Call:
    return Call(**{name: getattr(row, name) for name in _FIELDS})


def calls_since(thread_id: UUID, version: int) -> list[Call]:
    """Load the calls that have changed since the thread had this version."""
    rows = ToolCall.objects.filter(thread=thread_id, version__gt=version).order_by("number")
    return [Call(**row) for row in rows.values(*_FIELDS)]


def load_calls(thread: Thread) -> dict[int, Call]:
    """Load all of a thread's calls, by their numbers."""
    calls = {call.number: call for call in calls_since(thread.pk, -1)}
    for call in calls.values():
        call.dirty = False
    return calls


def save_calls(calls_by_thread: Mapping[Thread, Iterable[Call]]) -> None:
    """Write the calls that have changed. Writing the same changes twice does no harm."""
    rows = [_row(thread, call) for thread, calls in calls_by_thread.items() for call in calls if call.dirty]
    if rows:
        ToolCall.objects.bulk_create(
            rows,
            update_conflicts=True,
            unique_fields=["thread", "number"],
            update_fields=[*_FIELDS, "version", "search_text"],
        )


def _row(thread: Thread, call: Call) -> ToolCall:
    values = {name: getattr(call, name) for name in _FIELDS}
    return ToolCall(thread=thread, version=thread.version, search_text=_search_text(call), **values)


def _search_text(call: Call) -> str:
    if not call.announced:
        return call.name.casefold()
    return " ".join([call.name, as_json_text(call.proposed_arguments), as_json_text(call.edited_arguments)]).casefold()


def save_outcome(thread: Thread, row: ToolCall, call: Call) -> None:
    """Store what the guard or a reviewer has said of one call."""
    for name in _OUTCOME:
        setattr(row, name, getattr(call, name))
    row.version = thread.version
    row.save(update_fields=[*_OUTCOME, "version"])


def save_statuses(thread: Thread, calls: list[Call]) -> None:
    """Store the statuses of these calls, and nothing else of them."""
    for status in {call.status for call in calls}:
        numbers = [call.number for call in calls if call.status == status]
        ToolCall.objects.filter(thread=thread, number__in=numbers).update(status=status, version=thread.version)


def note_retries(thread: Thread, first_attempts: Mapping[int, int]) -> None:
    """Link new calls to those that did not run and for which they were asked. Both are given by number."""
    rows = list(thread.calls.filter(number__in=first_attempts).only("number", "thread"))
    for row in rows:
        row.retry_of = first_attempts[row.number]
    ToolCall.objects.bulk_update(rows, ["retry_of"])


def note_tools(thread: Thread, calls: Iterable[Call]) -> None:
    """Remember that the thread's agent has called these calls' tools."""
    # They are sorted so that two transactions cannot wait for each other.
    names = sorted({GatedTool.stored_name(call.name) for call in calls if call.name})
    CalledTool.objects.bulk_create([CalledTool(agent=thread.agent, name=name) for name in names], ignore_conflicts=True)
