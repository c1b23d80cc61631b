"""What a card tells besides its own call: other calls about the same subject, and what the thread has found out."""

import copy
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from approvals.core.calls import CallStatus
from approvals.core.masks import Masks
from approvals.core.tools import Description, comparable, scalars_in, value_at
from approvals.core.values import as_json_text, content_text, parsed, same
from approvals.models import Item, Thread, ToolCall
from approvals.review import earlier_calls

from ..display import diff, lossless_json, values

_MOST_RESULTS = 3
_LATEST_CALLS = 200
_LONGEST_RESULT = 100_000  # A longer one is found only by its call's arguments.
_MOST_ALIKE = {CallStatus.EXECUTED: 3, CallStatus.REJECTED: 2}  # Of any other status, the latest call says enough.

# By a call's status: how its sentence begins, and its tone.
_WORDS: dict[str, tuple[str, str]] = {
    CallStatus.EXECUTED: ("This ran", "bad"),
    CallStatus.FAILED: ("This ran, and failed,", "bad"),
    CallStatus.UNCONFIRMED: ("This may have run", "bad"),
    CallStatus.RUNNING: ("This is running already. It was asked for", "bad"),
    CallStatus.REJECTED: ("This was rejected", "bad"),
    CallStatus.WAITING: ("This is also waiting as another call, asked for", "warn"),
    CallStatus.CANCELLED: ("This was cancelled", "quiet"),
    CallStatus.EXPIRED: ("This expired undecided", "quiet"),
    CallStatus.NOT_RUN: ("This was asked for, and did not run,", "quiet"),
}
_APPROVED_ALREADY = ("This is approved already, and has yet to run. It was asked for", "bad")


@dataclass(frozen=True)
class EarlierCall:
    call: ToolCall  # It is masked.
    at: datetime
    other_arguments: str  # It is empty if they are the same as the card's.

    @property
    def words(self) -> tuple[str, str]:
        if self.call.status == CallStatus.WAITING and self.call.decision:
            return _APPROVED_ALREADY
        return _WORDS[self.call.status]

    @property
    def needs_a_look(self) -> bool:
        return self.words[1] == "bad"


def told_of(item: Item, calls: Mapping[ToolCall, ToolCall], description: Description) -> list[EarlierCall]:
    """Choose what a true item's card says. `calls` has each true call, newest first, with its masked copy."""
    told = []
    counts: Counter[str] = Counter()
    for call, shown in calls.items():
        counts[call.status] += 1
        if counts[call.status] > _MOST_ALIKE.get(CallStatus(call.status), 1):
            continue
        other_arguments = ""
        if not same(call.arguments, item.arguments):
            other_arguments = description.title_for(shown.arguments) or values.in_a_line(shown.arguments_as_text)
        told.append(EarlierCall(shown, earlier_calls.time_of(call), other_arguments))
    return sorted(told, key=lambda each: list(_WORDS).index(each.call.status))


def results_about(thread: Thread, items: Collection[Item]) -> dict[Item, list[ToolCall]]:
    """For each item, find the thread's latest results whose call, or which themselves, name all of its subject."""
    wanted = {item: subject for item in items if (subject := _subject_of(thread, item))}
    if not wanted:
        return {}
    calls = thread.calls.filter(status=CallStatus.EXECUTED).defer("search_text").order_by("-number")[:_LATEST_CALLS]
    named = {call: _named_by(call) for call in calls if call.best_result is not None}
    found = {}
    for item, subject in wanted.items():
        about_it = [
            call
            for call, (in_arguments, in_result) in named.items()
            if all(value in in_arguments or (key, value) in in_result for key, value in subject)
        ]
        found[item] = about_it[:_MOST_RESULTS]
    return found


def _subject_of(thread: Thread, item: Item) -> list[tuple[str, str]]:
    paths = Description.of(thread.agent.tools, item.tool).subject
    found = {path: value_at(item.arguments, path) for path in paths}
    return [(_last_key(path), comparable(value)) for path, value in found.items() if value is not None]


def _named_by(call: ToolCall) -> tuple[set[str], set[tuple[str, str]]]:
    """Another tool may call the same argument something else. A result has too many values to ignore their keys."""
    in_arguments = {comparable(value) for _, value in scalars_in(call.arguments)}
    return in_arguments, {(_last_key(path), comparable(value)) for path, value in scalars_in(_result_of(call))}


def _result_of(call: ToolCall) -> Any:
    if isinstance(call.best_result, dict):
        return call.best_result
    return parsed(content_text(call.best_result)[:_LONGEST_RESULT])


def _last_key(path: str) -> str:
    return path.rpartition(".")[2]


def as_beside(masks: Masks, shown: ToolCall, tool: str) -> ToolCall:
    """Mask a masked call's result by the card's own tool too, or the old value would give the new one away."""
    beside = copy.copy(shown)
    beside.result = masks.result(shown.best_result, tool)
    beside.receipt = None
    return beside


def gist_of(call: ToolCall) -> str:
    return values.in_a_line(as_json_text(_result_of(call)))


def differences(arguments: Any, result_of: ToolCall, description: Description) -> list[diff.Change]:
    """Compare each masked argument with the one value that a masked result has under the same key."""
    given = _by_last_key(arguments)
    found = _by_last_key(_result_of(result_of))
    subject = set(map(_last_key, description.subject))
    keys = [key for key in given if key in found and key not in subject]
    before, after = ({key: side[key] for key in keys} for side in (found, given))
    return list(diff.changes(lossless_json.of(before), lossless_json.of(after)))


def _by_last_key(value: Any) -> dict[str, Any]:
    pairs = [(_last_key(path), each) for path, each in scalars_in(value) if path]
    counts = Counter(key for key, _ in pairs)
    return {key: each for key, each in pairs if counts[key] == 1}
