"""A thread's recorded events."""

import re
from collections.abc import AsyncIterator
from uuid import UUID

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404

from approvals import access
from approvals.access import Actor
from approvals.common.background import in_database
from approvals.core.values import as_dict, as_text, dumps, parsed
from approvals.models import Event, Run
from approvals.presenting.presenter import Presenter

from ..base import number_in, render, view
from .views import visible_thread

_PAGE_SIZE = 100
_SHOWN_CHARACTERS = 20_000


def _shown(events: list[Event]) -> list[dict[str, object]]:
    return [
        {
            "event": event,
            "type": as_text(as_dict(parsed(event.data)).get("type"))[:60],
            "text": event.data[:_SHOWN_CHARACTERS],
            "left_out": max(len(event.data) - _SHOWN_CHARACTERS, 0),
        }
        for event in events
    ]


def _after(run_id: UUID, sequence: int) -> list[Event]:
    return list(Event.objects.filter(run=run_id, sequence__gt=sequence).order_by("sequence")[:_PAGE_SIZE])


def _lines_after(actor: Actor, found: Run, sequence: int) -> tuple[int, str] | None:
    """Give the next page's last sequence number, and its text. Reading a long event's data takes a query of its own."""
    events = _after(found.pk, sequence)
    rows = ({"sequence": each.sequence, "at": each.at.isoformat(), "data": each.data} for each in events)
    if events and access.may_read_raw(actor, found.thread):
        return (events[-1].sequence, "".join(f"{dumps(row)}\n" for row in rows))
    return None


@view("GET")
def cited(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    """Give the events behind a finding or a piece of evidence."""
    thread = visible_thread(actor, pk)
    sequences = sorted(set(map(int, re.findall("[0-9]{1,15}", request.GET.get("show", "")))))[:_PAGE_SIZE]
    events = list(thread.events.filter(sequence__in=sequences).order_by("sequence"))
    access.require_raw_reader(actor, thread)
    runs = dict(thread.runs.filter(pk__in={event.run_id for event in events}).values_list("pk", "number"))
    shown = [{**entry, "run": runs[event.run_id]} for entry, event in zip(_shown(events), events, strict=True)]
    context = {"thread": thread, "events": shown, "pruned": len(sequences) - len(events)}
    return render(request, "web/thread/events.html", context)


@view("GET")
def run(request: HttpRequest, actor: Actor, pk: UUID, number: int) -> HttpResponse:
    thread = visible_thread(actor, pk)
    found = get_object_or_404(Run, thread=thread, number=number)
    events = _after(found.pk, number_in(request, "after") or 0)
    access.require_raw_reader(actor, thread)
    context = {
        "thread": thread,
        "run": Presenter().shown(found),
        "has_later": thread.runs.filter(number__gt=number).exists(),
        "events": _shown(events),
        "next_page": len(events) == _PAGE_SIZE and events[-1].sequence,
    }
    return render(request, "web/thread/events.html", context)


@view("GET")
def download(request: HttpRequest, actor: Actor, pk: UUID, number: int) -> StreamingHttpResponse:
    """Give the events as JSON Lines. An event is a string, as it was received, because it may not be JSON."""
    thread = visible_thread(actor, pk)
    access.require_raw_reader(actor, thread)
    found = get_object_or_404(thread.runs.all(), number=number)

    async def lines() -> AsyncIterator[str]:
        sequence = 0
        while page := await in_database(_lines_after, actor, found, sequence):
            sequence, text = page
            yield text

    headers = {"Content-Disposition": f'attachment; filename="run-{found.pk}.jsonl"'}
    return StreamingHttpResponse(lines(), content_type="application/jsonl", headers=headers)
