"""The query parameters of each list."""

from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, QuerySet
from django_filters import rest_framework as filters

from approvals.core.calls import CallStatus
from approvals.core.findings import Code, Level
from approvals.models import BatchStatus, Item, RunStatus, ThreadStatus
from approvals.models.fields import choices

_FLAGS = {"": None, "true": True, "1": True, "false": False, "0": False}


class _FlagField(forms.Field):
    def to_python(self, value: Any) -> bool | None:
        # The stock field reads a typo as "do not filter".
        if (word := (value or "").lower()) not in _FLAGS:
            raise forms.ValidationError("Use true or false.", "invalid")
        return _FLAGS[word]


class Flag(filters.BooleanFilter):
    field_class = _FlagField

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, widget=forms.TextInput, **kwargs)


class ThreadFilter(filters.FilterSet):
    agent = filters.CharFilter("agent__slug")
    status = filters.ChoiceFilter(choices=ThreadStatus.choices)
    needs_attention = Flag()
    external_id = filters.CharFilter(strip=False)
    on_behalf_of = filters.CharFilter()
    job = filters.CharFilter("request__job")
    rule = filters.CharFilter(method="by_rule", help_text="Threads with an item that has the rule of this name.")

    def by_rule(self, threads: QuerySet[Any], name: str, rule: str) -> QuerySet[Any]:
        return threads.filter(Exists(Item.objects.filter(batch__thread=OuterRef("pk"), rule=rule)))


class ByThread(filters.FilterSet):
    thread = filters.UUIDFilter("thread")


class BatchFilter(ByThread):
    status = filters.ChoiceFilter(choices=BatchStatus.choices)


class ToolCallFilter(ByThread):
    status = filters.ChoiceFilter(choices=choices(CallStatus))


class RunFilter(ByThread):
    status = filters.ChoiceFilter(choices=RunStatus.choices)


class FindingFilter(ByThread):
    code = filters.ChoiceFilter(choices=choices(Code))
    level = filters.ChoiceFilter(choices=choices(Level))
    resolved = Flag(method="by_resolution")

    def by_resolution(self, findings: QuerySet[Any], name: str, resolved: bool) -> QuerySet[Any]:
        return findings.filter(resolved_at__isnull=not resolved)
