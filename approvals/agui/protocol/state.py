"""The agent's state: patches to it, and changes that it shows before they are approved."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import jsonpatch
import jsonpointer

from approvals.core.items import Answer
from approvals.core.limits import LimitExceeded, Limits
from approvals.core.values import Json, as_dict, as_text, check_depth, dumps

from .event_fields import PATCH_OPERATIONS


def patch_operations(patch: Any) -> list[Json]:
    """Give a JSON Patch, less operations of kinds that a later version added.

    It raises `ValueError` if it is malformed.
    """
    if not isinstance(patch, list) or not all(isinstance(as_dict(each).get("op"), str) for each in patch):
        raise ValueError("not a list of operations")
    known = [operation for operation in patch if operation["op"] in PATCH_OPERATIONS]
    if not all(PATCH_OPERATIONS[operation["op"]](operation) for operation in known):
        raise ValueError("an operation lacks a field, or has a wrong one")
    return known


def patched(
    state: Any, operations: list[Json], limits: Limits, check_deadline: Callable[[], None] = lambda: None
) -> Any:
    """Apply a `STATE_DELTA` whole, or raise `ValueError`. One operation changes the state in place."""
    if len(operations) > 1 or any(operation.get("op") == "move" for operation in operations):
        state = copy.deepcopy(state)
    for operation in operations:
        check_deadline()
        try:
            state = jsonpatch.apply_patch(state, [operation], in_place=True)
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError, LookupError) as error:
            raise ValueError(type(error).__name__) from None
        if operation["op"] in ("copy", "move") or operation["path"].count("/") > limits.json_depth // 2:
            # A few bytes of these can double the state, or its depth.
            check_depth(state, limits.json_depth)
            if len(dumps(state)) > limits.event_bytes:
                raise LimitExceeded(f"the state is larger than {limits.event_bytes:,} bytes")
    return state


class Predictions:
    """With a `PredictState` event, an agent says which keys of its state show a call's arguments before it runs."""

    def __init__(self) -> None:
        self.declared: list[Json] = []
        # These are by call id, then by key: its `argument`, and its value `before` the call.
        self.baselines: dict[str, Json] = {}

    def note_call(self, call_id: str, tool: str, state: Any) -> None:
        of_tool = {as_text(each.get("state_key")): each for each in self.declared if each.get("tool") == tool}
        baseline: Json = {
            key: {"argument": as_text(each.get("tool_argument")) or "*"} for key, each in of_tool.items() if key
        }
        for key in baseline.keys() & as_dict(state).keys():
            baseline[key]["before"] = copy.deepcopy(state[key])
        if baseline:
            self.baselines.setdefault(call_id, baseline)


def proposed(change: Json, arguments: Any) -> Json:
    """Give the baseline, with the value that these arguments give each key."""
    return {
        key: {**entry, "after": arguments if entry["argument"] == "*" else arguments[entry["argument"]]}
        for key, entry in change.items()
        if entry["argument"] == "*" or entry["argument"] in as_dict(arguments)
    }


def settled(state: Any, answers: Iterable[Answer]) -> Any:
    """Give the state with refused predictions rolled back and approved ones as approved."""
    changes = [answer for answer in answers if answer.item.state_change]
    if not changes or not isinstance(state, dict):
        return state
    state = dict(state)
    for answer in reversed(changes):
        for key, entry in as_dict(answer.item.state_change).items():
            state.pop(key, None)
            if "before" in entry:
                state[key] = entry["before"]
    for answer in changes:
        if not answer.decision.refuses:
            for key, entry in proposed(as_dict(answer.item.state_change), answer.arguments).items():
                state[key] = entry["after"]
    return state
