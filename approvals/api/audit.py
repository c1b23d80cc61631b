"""The audit trail: filtered, paged, and exported."""

import csv
import io
import re
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.db.models.functions import Length
from django.http import StreamingHttpResponse
from django_filters import rest_framework as filters
from django_filters.fields import IsoDateTimeField
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request

from approvals import audit
from approvals.access import Actor
from approvals.common.background import in_database
from approvals.common.errors import ApplicationError
from approvals.core.values import Json, dumps, readable, storable
from approvals.models import ActorKind, Agent, AuditEntry

from .base import ReadView
from .filters import ByThread, Flag
from .serializers import Resource

_PAGE_ENTRIES = 500
_PAGE_BYTES = 1_000_000

_FIELDS = ("id", "at", "actor", "actor_kind", "token", "action", "agent", "thread")
_COLUMNS = (*_FIELDS, "vote", "tool", "arguments", "reason", "data", "by", "status", "arguments_differ")
# What a spreadsheet would run as a formula, or turn into a number or a date.
_NOT_TEXT = re.compile(r"[\s'=+@\uff1d\uff0b\uff0d\uff20-]|[\d.(][\d\s.,:/%()eE+-]*\Z")
_INSIDE_TEXT = r'([^"\\]|\\.)*'  # It matches what stands between the quotes of a JSON string.


class _MomentField(IsoDateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        moment: datetime | None = super().to_python(value)
        try:
            return moment and moment.astimezone(UTC)
        except OverflowError:
            raise ValidationError("This time is out of range.", "invalid") from None


class _Moment(filters.IsoDateTimeFilter):
    field_class = _MomentField


class AuditFilter(ByThread):
    actor = filters.CharFilter(
        method="by_actor", help_text="A user's name, `rule:NAME` or `console`. With `calls`, whoever decided the call."
    )
    actor_kind = filters.ChoiceFilter(choices=ActorKind.choices)
    token = filters.CharFilter(help_text="A token's id.")
    action = filters.CharFilter(method="by_action", help_text="Such as `item.voted`, or `item` for all of its kind.")
    agent = filters.CharFilter(method="by_agent", help_text="The agent's slug now, or at the time.")
    tool = filters.CharFilter(method="by_tool", help_text="The name of a tool that the entry is about.")
    rule = filters.CharFilter(help_text="The name of the rule that the item had.")
    calls = Flag(method="by_call", help_text="Only one entry for each decided call: its latest `call.ended`.")
    since = _Moment("at", "gte", label="Since", help_text="At or after this time.")
    until = _Moment("at", "lt", label="Until", help_text="Before this time.")

    def by_actor(self, entries: QuerySet[AuditEntry], name: str, actor: str) -> QuerySet[AuditEntry]:
        if not self.form.cleaned_data.get("calls"):
            return entries.filter(actor=actor)
        # The names come last in the entry but for its status, so nothing in a call's arguments can pass for one.
        own = re.escape(dumps(actor)[:-1]) + f'(, through {_INSIDE_TEXT})?"'
        names = rf'"by":\[("{_INSIDE_TEXT}",)*{own}(,"{_INSIDE_TEXT}")*\]'
        return entries.filter(data__iregex=rf'{names},"status":"\w+"(,"confirmed_by":"?\w+"?)?\}}$')

    def by_action(self, entries: QuerySet[AuditEntry], name: str, action: str) -> QuerySet[AuditEntry]:
        if "." in action:
            return entries.filter(action=action)
        return entries.filter(action__startswith=f"{action}.")

    def by_agent(self, entries: QuerySet[AuditEntry], name: str, slug: str) -> QuerySet[AuditEntry]:
        """A former slug counts only for the time in which it was this agent's."""
        matching = Q(agent=slug)
        if agent := Agent.objects.filter(slug=slug).only("created_at", "former_slugs").first():
            since = agent.created_at
            for former, until in agent.former_slugs:
                matching |= Q(agent=former, at__range=(since, since := datetime.fromisoformat(until)))
        return entries.filter(matching)

    def by_tool(self, entries: QuerySet[AuditEntry], name: str, tool: str) -> QuerySet[AuditEntry]:
        return entries.filter(data__contains=dumps({"tool": tool})[1:-1])

    def by_call(self, entries: QuerySet[AuditEntry], name: str, calls: bool) -> QuerySet[AuditEntry]:
        if calls:
            return entries.filter(action="call.ended", latest_of_call__isnull=False)
        return entries


class EntrySerializer(Resource):
    data = serializers.SerializerMethodField()  # type: ignore[assignment]

    class Meta:
        model = AuditEntry
        ref_name = "AuditEntry"
        fields = (*_FIELDS, "data", "erased_at")

    def get_data(self, entry: AuditEntry) -> Json:
        return audit.data_for(self.reader, entry)


def _cell(text: str | None) -> str:
    text = storable(text or "")
    if _NOT_TEXT.match(text):
        return f"'{text}"
    return text


def _csv_row(entry: Json) -> list[str]:
    data = entry["data"]
    if "arguments" in data:
        arguments = readable(data["arguments"])
    else:
        arguments = ""
    cells = [*(entry[name] for name in _FIELDS), data.get("action"), data.get("tool"), arguments, data.get("reason")]
    ending = [", ".join(data.get("by", ())), data.get("status"), "yes" if data.get("arguments_differ") else ""]
    return [*map(_cell, cells), readable(data), *map(_cell, ending)]


def _csv(rows: Iterable[Iterable[str]]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


@dataclass(frozen=True)
class _Format:
    content_type: str
    opening: str
    write: Callable[[Iterable[Json]], str]


_FORMATS = {
    "jsonl": _Format("application/jsonl", "", lambda entries: "".join(f"{dumps(entry)}\n" for entry in entries)),
    # Without the byte order mark, Excel does not read it as UTF-8.
    "csv": _Format("text/csv; charset=utf-8", "\ufeff" + _csv([_COLUMNS]), lambda page: _csv(map(_csv_row, page))),
}


def _page(reader: Actor, entries: QuerySet[AuditEntry], after: UUID, form: _Format) -> tuple[UUID, str] | None:
    """The id of the next page's last entry, and its text. One entry can hold a whole batch, so size counts too."""
    sizes = dict(entries.filter(pk__gt=after).order_by("pk").values_list("pk", Length("data"))[:_PAGE_ENTRIES])
    ids = [pk for pk, before in zip(sizes, accumulate(sizes.values(), initial=0), strict=False) if before < _PAGE_BYTES]
    page = AuditEntry.objects.filter(pk__in=ids).order_by("pk")
    if not ids:
        return None
    shown: Any = EntrySerializer(list(page), many=True, context={"actor": reader}).data
    return ids[-1], form.write(shown)


async def _stream(reader: Actor, entries: QuerySet[AuditEntry], form: _Format) -> AsyncIterator[str]:
    yield form.opening
    after = UUID(int=0)
    while page := await in_database(_page, reader, entries, after, form):
        after, text = page
        yield text


class AuditView(ReadView):
    """The entries of the threads that you can read. Admins and auditors also see those that belong to no thread."""

    queryset = AuditEntry.objects.all()
    serializer_class = EntrySerializer
    filterset_class = AuditFilter

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # An export answers `format=csv` and `Accept: text/csv` itself, and its errors are JSON like any other.
        return super().perform_content_negotiation(request, force or self.action == "export")

    @extend_schema(
        parameters=[OpenApiParameter("type", str, enum=list(_FORMATS), default="jsonl")],
        responses={(200, form.content_type.partition(";")[0]): OpenApiTypes.STR for form in _FORMATS.values()},
        filters=True,
    )
    @action(detail=False, pagination_class=None, renderer_classes=[JSONRenderer])
    def export(self, request: Request) -> StreamingHttpResponse:
        """Every entry that matches, oldest first, as one download."""
        if "type" in request.query_params:
            parameter = "type"
        else:
            parameter = "format"
        name = request.query_params.get(parameter, "jsonl").lower()
        if name not in _FORMATS:
            raise ApplicationError("invalid_choice", f"Use {' or '.join(_FORMATS)}.", parameter)
        # Ending at the newest entry of this moment, so that a busy console cannot keep a slow reader for ever.
        newest = AuditEntry.objects.order_by("pk").values_list("pk", flat=True).last() or UUID(int=0)
        entries = self.filter_queryset(self.get_queryset()).filter(pk__lte=newest)
        headers = {"Content-Disposition": f'attachment; filename="audit.{name}"', "X-Accel-Buffering": "no"}
        form = _FORMATS[name]
        lines = _stream(self.actor, entries, form)
        return StreamingHttpResponse(lines, content_type=form.content_type, headers=headers)
