"""Loading the core's calls from their rows, and saving them. Both have the same field names."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from uuid import UUID

from approvals.core.calls import Call
from approvals.models import CalledTool, GatedTool, Thread, ToolCall
from approvals.presenting import lookups, secrets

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
    rows = []
    for thread, calls in calls_by_thread.items():
        changed = [call for call in calls if call.dirty]
        secrets.learn(thread, (place for call in changed for place in secrets.places_in_call(call)))
        rows += [_row(thread, call) for call in changed]
    if rows:
        ToolCall.objects.bulk_create(
            rows,
            update_conflicts=True,
            unique_fields=["thread", "number"],
            update_fields=[*_FIELDS, "version", *lookups.OF_A_CALL],
        )


def _row(thread: Thread, call: Call) -> ToolCall:
    values = {name: getattr(call, name) for name in _FIELDS}
    values |= lookups.of_call(thread, secrets.masks_of(thread), call)
    return ToolCall(thread=thread, version=thread.version, **values)


def save_outcome(thread: Thread, row: ToolCall, call: Call) -> None:
    """Store what the guard or a reviewer has said of one call."""
    secrets.learn(thread, secrets.places_in_call(call))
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
