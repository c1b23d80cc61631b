"""Revealing masked values on a thread's page. They are in this one answer, and in no later drawing of the page."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string

from approvals.access import Actor
from approvals.models import ToolCall
from approvals.review import revealing

from ..base import view
from ..display import values
from .answering import visible_item
from .cards import other_sources
from .views import current


@view("POST")
def item(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    found = visible_item(actor, pk)
    revealed = revealing.reveal_item(actor=actor, item=found)
    return current(request, actor, found.batch.thread_id, revealed=_drawn(revealed, found.arguments_text))


@view("POST")
def call(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    found = get_object_or_404(ToolCall.objects.filter(actor.rights.visible("thread__")), pk=pk)
    revealed = revealing.reveal_call(actor=actor, call=found)
    return current(request, actor, found.thread_id, revealed=_drawn(revealed, found.arguments_text))


def _drawn(revealed: revealing.Revealed, proposed: str | None) -> str:
    context = {
        "revealed": revealed,
        "arguments": proposed and values.arguments(proposed),
        "other_sources": other_sources(revealed.argument_sources),
    }
    return render_to_string("web/thread/revealed.html", context)
