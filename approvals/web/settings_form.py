"""Saving only what a person changed in a form, whatever has happened to the record since they opened it."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar
from uuid import uuid4

from django import forms
from django.core import signing
from django.http import QueryDict
from django.utils.html import format_html

from approvals.access import Actor
from approvals.accounts import idempotency
from approvals.core.values import digest, storable

_BASELINE = "baseline"


class SettingsForm(forms.BaseForm):
    """A form that carries a baseline: a digest of what each field showed when it was opened.

    A posted field that still matches the baseline takes the record's current value. One that both this person and
    someone else have changed is an error. So a form that comes back has accounted for every change, and its new
    baseline is the current record. Django's `show_hidden_initial` cannot tell a missing baseline from an empty one.

    The view locks the record before it reads it, saves `changes`, and calls `note_saved`, all in one transaction.
    The template prints `baseline_input`.
    """

    instance: Any
    actor: Actor | None = None  # This actor posts the form. One of secret fields alone needs none.
    # Fields that never show their value, each with the column that it replaces when it is filled in.
    secret_fields: ClassVar[Mapping[str, str]] = {}

    def __init__(self, *arguments: Any, actor: Actor | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.actor = actor or self.actor
        self.is_new = self.instance._state.adding
        self._stored_secrets = {name: getattr(self.instance, column) for name, column in self.secret_fields.items()}
        self._record = f"{self.instance._meta.label} {self.instance.pk}"
        self._untouched: set[str] = set()
        self._posted: dict[str, str] = {}
        if not self.is_new:
            for field in self.fields.values():
                # After Back or a reload, a browser would put old values into a form that has a new baseline.
                field.widget.attrs.setdefault("autocomplete", "off")

    def baseline_input(self) -> str:
        if self.is_new:
            return ""
        signed = signing.dumps([uuid4().hex, self._current_digests()], salt=self._record, compress=True)
        return format_html('<input type="hidden" name="{}" value="{}">', _BASELINE, signed)

    @property
    def changes(self) -> dict[str, Any]:
        """Give the cleaned values that are to be saved. For a new record, that is all of them."""
        return {name: value for name, value in self.cleaned_data.items() if name not in self._untouched}

    def note_saved(self) -> None:
        """If this same form is sent again, only what was changed in it after this save counts."""
        if self.actor and (key := self.data.get(_BASELINE)):
            idempotency.keep(actor=self.actor, route=self._record, key=key, answer=self._posted)

    def full_clean(self) -> None:
        if not self.is_bound or self.is_new:
            return super().full_clean()
        baseline = self._baseline()
        conflicts = self._merge(baseline)
        super().full_clean()
        if conflicts:
            if baseline:
                changed = "has changed"
            else:
                changed = "may have changed"
            self.add_error(None, f"Nothing was saved, because this record {changed} since the form was opened.")
        for name in conflicts:
            self.add_error(name, self._conflict_message(name))
        return None

    def _baseline(self) -> dict[str, str]:
        """Give what the form showed, or nothing if the post has none that belongs to this record.

        Then every difference is a conflict.
        """
        signed = self.data.get(_BASELINE, "")
        try:
            _, opened = signing.loads(signed, salt=self._record)
        except signing.BadSignature:
            return {}
        saved = self.actor and idempotency.recall(actor=self.actor, route=self._record, key=signed)
        return {**opened, **(saved or {})}

    def _merge(self, baseline: dict[str, str]) -> list[str]:
        """Put the current values into the fields that were left alone, and return the names of those in conflict."""
        conflicts: dict[str, str] = {}  # These are by column, so that a password's two boxes get one message.
        data = QueryDict(mutable=True)
        data.update(self.data)
        for name, current in self._current_digests().items():
            if name in self.secret_fields:
                if self[name].data and baseline.get(name) != current:
                    conflicts.setdefault(self.secret_fields[name], name)
                continue
            posted = self._posted[name] = digest(self._texts(name, self[name].data))
            never_shown = baseline and name not in baseline
            if never_shown or posted in (baseline.get(name), current):
                self._untouched.add(name)
                data.setlist(name, self._current_texts(name))
            elif baseline.get(name) != current:
                conflicts[name] = name
        self.data = data
        return list(conflicts.values())

    def _current_digests(self) -> dict[str, str]:
        return {
            name: digest(self._stored_secrets[name] if name in self.secret_fields else self._current_texts(name))
            for name, field in self.fields.items()
            if not field.disabled
        }

    def _current_texts(self, name: str) -> list[str]:
        return self._texts(name, self.fields[name].prepare_value(self[name].initial))

    def _texts(self, name: str, value: Any) -> list[str]:
        """Give a value as a list of texts, the same before and after a trip through a browser."""
        if isinstance(self.fields[name].widget, forms.Textarea):
            line_break = "\n"
        else:
            line_break = ""
        if isinstance(value, list):
            values = value
        else:
            values = ["" if value is None else value]
        return sorted(re.sub(r"\r\n?|\n", line_break, storable(str(each))).strip() for each in values)

    def _conflict_message(self, name: str) -> str:
        if name in self.secret_fields:
            return "Another value was saved here meanwhile. To replace it, enter yours again and save."
        field = self.fields[name]
        texts = self._current_texts(name)
        labels = {str(value): str(label) for value, label in getattr(field, "choices", ())}
        if isinstance(field, forms.BooleanField):
            if self[name].initial:
                current = "on"
            else:
                current = "off"
        else:
            current = ", ".join(f"“{labels.get(text, text)}”" for text in texts if text) or "empty"
        return f"This is now {current}. Save again to replace that with what is shown here."
