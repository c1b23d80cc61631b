"""An item's editor: a form where one fits the value, and JSON where none does."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import QueryDict

from approvals.common.errors import ApplicationError
from approvals.core import items
from approvals.core.calls import HasArguments
from approvals.core.values import as_dict, as_dicts, as_text, readable, same
from approvals.core.votes import Decision
from approvals.models import Item, Vote

from ..display import diff, lossless_json
from ..display.text import has_hidden
from . import fields, shapes
from .fields import Field
from .shapes import MISSING, Kind, Shape

_ROOT = "value"
_AS_JSON = Shape(Kind.JSON, required=True)
_MOST_STEPS = 300  # A posted form may have only so many fields.
_OFF = "disabled"
_ON = "enabled"


@dataclass(frozen=True)
class Step:
    name: str
    label: str
    on: bool


def edit_or_answer(item: Item, vote: Vote | Decision | None) -> Any:
    """Give what the item's editor would hold for this vote, or None."""
    return vote and (vote.payload if item.kind == items.Kind.QUESTION else vote.edited_arguments)


def edit_of(proposal: HasArguments, edited: Any) -> list[diff.Change]:
    try:
        original = lossless_json.read(proposal.arguments_text or "")
    except ValueError:
        original = proposal.arguments_text or diff.ABSENT
    return list(diff.changes(original, lossless_json.of(edited)))


class Editor:
    def __init__(self, item: Item, value: Any = MISSING) -> None:
        """Start from the value, or else from the call's arguments or the schema's defaults."""
        self.item = item
        self.is_edit = item.kind == items.Kind.APPROVAL
        self.original = item.arguments
        self.declared = shapes.of_schema(item.edit_schema if self.is_edit else item.response_schema)
        if self.is_edit:
            self.shape = shapes.of_value(self.original, self.declared)
        else:
            self.shape = self.declared
        self.show(self.original if self.is_edit and value is MISSING else value)

    @classmethod
    def of_vote(cls, item: Item, vote: Vote | None) -> "Editor":
        saved = edit_or_answer(item, vote)
        return cls(item, MISSING if saved is None else saved)

    @classmethod
    def posted(cls, item: Item, data: QueryDict) -> "Editor":
        editor = cls(item)
        editor.root = fields.posted(_AS_JSON if data.get("mode") == "json" else editor.shape, data, _ROOT)
        editor._apply_steps(data)
        return editor

    def show(self, value: Any, *, as_json: bool = False) -> None:
        self.root = fields.filled(self.shape, value, _ROOT)
        if as_json or not (value is MISSING or self._holds(value)):
            self.root = fields.filled(_AS_JSON, value, _ROOT)

    def _holds(self, value: Any) -> bool:
        """Say whether the form would give this value back. A browser alters some characters in a text box."""
        typed = [each.text for each in self.root.walk() if each.shape.kind == Kind.TEXT]
        kept = self.root.value()
        return kept is not MISSING and same(kept, value) and not any(map(has_hidden, typed))

    @property
    def is_json(self) -> bool:
        return self.root.shape.kind == Kind.JSON

    @property
    def has_form(self) -> bool:
        return self.shape.kind != Kind.JSON

    @property
    def has_errors(self) -> bool:
        return any(each.errors for each in self.root.walk())

    def value(self) -> Any:
        """Give what was entered, as far as it can be read. If that is not all, `has_errors`."""
        value = self.root.value()
        self._mark(list(_format_errors(self.declared, value, self.original if self.is_edit else MISSING)))
        for each in self.root.walk():
            needed = each is self.root or self.is_edit
            if needed and not each.errors and (each.value() is MISSING or (each is self.root and value is None)):
                each.errors = ["This is required."]
        return value

    def add_form_errors(self, error: ApplicationError) -> bool:
        """Put a service's errors about the value at their fields. False if they are about something else."""
        named = [(*(each.attr or "").partition("."), each.detail) for each in error.errors]
        self._mark([(path, detail) for part, _, path, detail in named if part in ("payload", "edited_arguments")])
        return self.has_errors

    def _mark(self, errors: Sequence[tuple[str, str]]) -> None:
        """Put each error at the field nearest to its dotted path, unless that field could not even be read."""
        unread = [each for each in self.root.walk() if each.errors and not self.is_json]
        for path, detail in errors:
            field, rest = self.root.find(path)
            if not any(field is other for other in unread):
                field.errors.append(f"{rest}: {detail}" if rest else detail)

    def rearrange(self, change: str) -> Field | None:
        """Switch between the form and JSON, or add or remove a list's entry. Returns the field to go on with."""
        verb, _, name = change.partition(":")
        if verb in ("json", "form"):
            value = self.root.value()
            if not self.has_errors:
                self.show(value, as_json=verb == "json")
                if verb == "form" and self.is_json:
                    self.root.errors = ["The form cannot hold this value as it is, so it stays as JSON."]
            return self.root
        for each in self.root.walk():
            if verb == "add" and each.name == name and each.shape.entry:
                each.add_entry()
                return each.children[-1]
            if verb == "remove" and any(child.name == name for child in each.children) and each.shape.entry:
                each.children = [child for child in each.children if child.name != name]
                return each
        return None

    @cached_property
    def changes(self) -> list[diff.Change]:
        value = self.root.value()
        if not self.is_edited or value is MISSING or self.has_errors:
            return []
        return edit_of(self.item, value)

    @property
    def is_edited(self) -> bool:
        """Say whether it holds anything but the call's own arguments."""
        value = self.root.value()
        return self.is_edit and (value is MISSING or self.has_errors or not same(value, self.original))

    @property
    def steps(self) -> list[Step]:
        if self.is_edit:
            found = _steps(self.root.value())
        else:
            found = {}
        return [Step(name, _step_label(step), step["status"] != _OFF) for name, step in found.items()]

    def _apply_steps(self, data: QueryDict) -> None:
        """Only a box that was changed changes its step, so a status typed into the editor stands."""
        was = set(data.getlist("step_was"))
        now = set(data.getlist("step"))
        if not self.is_edit or was == now:
            return
        value = copy.deepcopy(self.root.value())
        original = _steps(self.original)
        for name, step in _steps(value).items():
            if name in was ^ now:
                proposed = original.get(name, {}).get("status", _OFF)
                if name in was:
                    step["status"] = _OFF
                elif proposed == _OFF:
                    step["status"] = _ON
                else:
                    step["status"] = proposed
        if not self.has_errors:
            self.show(value, as_json=self.is_json)


def _format_errors(shape: Shape, value: Any, original: Any, *path: str) -> Iterator[tuple[str, str]]:
    """Give the dotted path and the error of each text that is not in its format. What the agent proposed may stay."""
    if isinstance(value, str) and shape.format and value != original and not shape.format.accepts(value):
        yield ".".join(path), shape.format.error
    for key, each in as_dict(value).items():
        if key in shape.properties:
            yield from _format_errors(shape.properties[key], each, as_dict(original).get(key), *path, key)
    if isinstance(value, list) and shape.entry:
        for position, each in enumerate(value):
            if not (isinstance(original, list) and each in original):
                yield from _format_errors(shape.entry, each, MISSING, *path, str(position))


def _steps(arguments: Any) -> dict[str, dict[str, Any]]:
    """Give the entries of each list of steps with a status, by a name for their checkbox."""
    found: dict[str, dict[str, Any]] = {}
    for position, (key, value) in enumerate(as_dict(arguments).items()):
        entries = as_dicts(value)
        statuses = [entry.get("status") for entry in entries]
        if entries == value and all(isinstance(status, str) for status in statuses):
            switches = all(status in (_ON, _OFF) for status in statuses)
            if switches or "step" in key.lower():  # A list of orders has statuses too.
                found |= {f"{position}-{number}": entry for number, entry in enumerate(entries)}
    if len(found) <= _MOST_STEPS:
        return found
    return {}


def _step_label(step: dict[str, Any]) -> str:
    named = (as_text(step.get(key)) for key in ("description", "title", "name"))
    return next(filter(None, named), readable({key: value for key, value in step.items() if key != "status"}))
